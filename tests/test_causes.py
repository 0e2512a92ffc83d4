"""Which failures count as one fault, and which programs are kept from it."""

from dataclasses import replace

import pytest

from fuzzer.detours import Detour, step_around
from fuzzer.reducing import Reduced, Suspect, reduce
from generators.aim import Aim
from oracles.cause import Cause
from oracles.signature import Signature, sign
from oracles.trigger import Trigger
from program.case import OPT_LEVELS, Config
from program.choices import Choices
from tests.building import chain

IMAGE = [[[[1, 2], [3, 4]]]]


def wrong(step, dtype="float32", levels=OPT_LEVELS, executor="graph", **fields):
    trigger = Trigger.of(chain(IMAGE, dtype, step), tuple((executor, level) for level in levels))
    return Cause(Signature("mismatch", "values"), trigger, **fields)


def resize(**attrs):
    return "image.resize2d", {"size": (4, 4), **attrs}


NEAREST, CORNERS = (
    resize(method="nearest_neighbor", size=(2, 2)),
    resize(coordinate_transformation_mode="align_corners"),
)
AOT = {"executor": "aot", "struck": ("aot",), "spared": ("debug", "graph")}
COMPILED = {"struck": ("graph", "vm"), "spared": ("debug",)}


@pytest.mark.parametrize(
    ("known", "new"),
    [
        (wrong(NEAREST, "int32", loses_precision=True), wrong(resize(), "float64", loses_precision=True)),
        (wrong("argmax", "uint32"), wrong("argmin", "bool")),
        (wrong("abs", **AOT), wrong("exp", **AOT)),
        (wrong("exp", "bfloat16", **COMPILED), wrong("mean", "bfloat16", culprit="tir.BF16", **COMPILED)),
        (wrong("abs", culprit="PrintAndParse"), wrong("exp", culprit="AnnotateSpans")),
        (wrong("exp"), wrong("exp", "float16")),
    ],
)
def test_one_cause(known, new):
    assert known.explains(new)


@pytest.mark.parametrize(
    ("known", "new"),
    [
        (wrong(NEAREST), wrong(CORNERS)),
        (wrong(NEAREST, "int32", loses_precision=True), wrong(NEAREST)),
        (wrong("exp", "bfloat16"), wrong("exp")),
        (
            replace(wrong("copy", culprit="PrintAndParse"), signature=Signature("error", "DiagnosticError")),
            wrong("exp", culprit="PrintAndParse"),
        ),
        (wrong("exp", levels=[1]), wrong("exp", levels=[3])),
        (wrong("abs", culprit="SimplifyExpr"), wrong("exp", culprit="SimplifyExpr")),
        # It was met on the AOT executor, and the others have not been tried yet.
        (wrong("abs", **AOT), wrong("exp", executor="aot")),
    ],
)
def test_two_causes(known, new):
    assert not known.explains(new)


def test_a_fault_that_needs_an_export_is_not_the_operator_s_own():
    plain = wrong("exp")
    assert not plain.explains(
        replace(plain, trigger=replace(plain.trigger, configs=(), extras=("exported",)))
    )


def test_a_trigger_is_not_trusted_on_a_call_that_sets_what_its_own_left_unset():
    def sum_of(**attrs):
        return chain(IMAGE, "float32", ("sum", attrs))

    detour = Detour("found", Signature("error"), Trigger.of(sum_of(), (("graph", 2),)), None)
    always = Choices(lambda lowest, _: lowest)
    assert step_around(sum_of(keepdims=True), Config(), [detour], always) is None
    assert step_around(sum_of(axis=(0,)), Config(), [detour], always)
    detour.forms += (("axis",),)
    assert step_around(sum_of(axis=(0,)), Config(), [detour], always) is None


def test_a_kernel_of_the_wrong_type_is_one_fault_wherever_it_shows():
    def mistyped(step, aspect, culprit=None):
        return replace(wrong(step, "float16", culprit=culprit), signature=Signature("mismatch", aspect))

    built = mistyped("exp", "dtype")
    used = Cause(Signature("error", "TypeError"), Trigger.of(chain(IMAGE, "float16", "exp", "abs"), ()))
    assert built.explains(mistyped("exp", "type", "FoldConstant"))
    assert mistyped("exp", "type", "LegalizeOps").explains(built)
    assert used.explains(built)
    assert not mistyped("exp", "type", "LegalizeOps").explains(mistyped("abs", "dtype"))


def needing(step, signature, config):
    case = chain(IMAGE, "float32", step, config=config)
    return Cause(signature, Trigger.of(case, (), config.extras))


def test_a_fault_of_a_target_is_not_one_that_its_program_meets_under_another_config():
    known = replace(wrong("exp"), signature=Signature("error", "no kernel", "lower.cc"))
    source = needing("exp", Signature("invalid-code", "no such type", "clang"), Config(target="opencl"))
    assert not known.explains(replace(source, companions=(known.signature,)))


def test_one_failure_under_one_tir_option_is_one_fault():
    planned, signature = (
        Config("aot", options=(("tir.usmp.enable", True),)),
        Signature("error", "Assert fail"),
    )
    assert needing("exp", signature, planned).explains(needing("abs", signature, planned))


def test_a_failure_that_a_workaround_causes_is_no_finding(worker):
    case = chain([1], "bfloat16", "negative", config=Config(disabled=("tir.BF16ComputeLegalize",)))
    signature = sign(worker.run(case, case.config))
    assert signature.kind == "error"
    assert reduce(worker, Suspect(case, signature), Aim(), (), {}, None) == Reduced()
