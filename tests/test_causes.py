"""Which failures count as one fault, and which programs are kept from it."""

from dataclasses import replace

import numpy as np
import pytest

from fuzzer.detours import Detour, step_around
from fuzzer.reducing import Reduced, Suspect, reduce
from generators.aim import Aim
from harness.client import Worker, WorkerSettings
from harness.outcome import Outcome, Status
from minimizer.absorbing import without_steps
from minimizer.culprit import failing_pass
from minimizer.examiner import Examiner
from minimizer.investigation import Investigation
from oracles.cause import Cause, Workaround
from oracles.duplicates import explains
from oracles.signature import Signature, sign
from oracles.trigger import Trigger, dataflow
from program.case import OPT_LEVELS, Config, Step
from program.choices import Choices
from program.editing import Editor
from tests.building import Builder, chain
from tests.campaigns import FAULTY_COS, planted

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
        (wrong("exp", culprit="FoldConstant"), wrong("exp", culprit="DynamicToStatic")),
        (
            wrong("sort", "bfloat16"),
            replace(wrong("exp", "bfloat16"), signature=Signature("crash", "SIGABRT")),
        ),
    ],
)
def test_one_cause(known, new):
    assert explains(known, new)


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
        (wrong("exp", culprit="FoldConstant"), wrong("exp", culprit="SimplifyExpr")),
        (
            wrong("sort", "bfloat16"),
            replace(wrong("exp", "bfloat16"), signature=Signature("crash", "SIGFPE")),
        ),
        (wrong("abs", culprit="SimplifyExpr"), wrong("exp", culprit="SimplifyExpr")),
        # It was met on the AOT executor, and the others have not been tried yet.
        (wrong("abs", **AOT), wrong("exp", executor="aot")),
    ],
)
def test_two_causes(known, new):
    assert not explains(known, new)


def test_a_fault_that_needs_an_export_is_not_the_operator_s_own():
    plain = wrong("exp")
    assert not explains(
        plain, replace(plain, trigger=replace(plain.trigger, configs=(), extras=("exported",)))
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
    assert explains(built, mistyped("exp", "type", "FoldConstant"))
    assert explains(mistyped("exp", "type", "LegalizeOps"), built)
    assert explains(used, built)
    assert explains(replace(used, culprit="DispatchSortScan"), built)
    assert not explains(mistyped("exp", "type", "LegalizeOps"), mistyped("abs", "dtype"))


def needing(step, signature, config):
    case = chain(IMAGE, "float32", step, config=config)
    return Cause(signature, Trigger.of(case, (), config.extras))


def test_a_fault_of_a_target_is_not_one_that_its_program_meets_under_another_config():
    known = replace(wrong("exp"), signature=Signature("error", "no kernel", "lower.cc"))
    source = needing("exp", Signature("invalid-code", "no such type", "clang"), Config(target="opencl"))
    assert not explains(known, replace(source, companions=(known.signature,)))


@pytest.mark.parametrize(
    ("culprit", "is_one"),
    [("QnnCanonicalize", True), ("Legalize", False), ("QnnLegalize", False), (None, False)],
)
def test_a_target_matters_only_to_a_pass_that_has_code_for_it(culprit, is_one):
    spoiled = Signature("error", "DiagnosticError")
    known, new = (
        replace(needing("exp", spoiled, Config(target=target)), culprit=culprit)
        for target in ("metal", "llvm")
    )
    assert explains(known, new) == is_one


def test_types_that_int64_sizes_spoil_are_one_fault_of_the_operator():
    def spoiled(culprit, *traits):
        trigger = Trigger((("call", "family=argmax", *traits),), (), (), (culprit,))
        return Cause(Signature("error", "DiagnosticError"), trigger, culprit)

    assert explains(spoiled("FuseOps", "int64 sizes"), spoiled("FoldConstant", "int64 sizes"))
    assert not explains(spoiled("FuseOps", "int64 sizes"), spoiled("FoldConstant"))


@pytest.mark.parametrize(("tries", "blamed"), [(1, "tir.StorageRewrite"), (4, None)])
def test_no_tir_pass_is_blamed_for_what_comes_and_goes(worker, monkeypatch, tries, blamed):
    monkeypatch.setattr(
        "minimizer.culprit.blame", lambda *_: ("tir.StorageRewrite", Workaround(("tir.StorageRewrite",)))
    )
    case, examiner = chain([1], "uint32", "sign", config=Config()), Examiner([worker])
    examiner.tries = tries
    investigation = Investigation(case, examiner.examine(case), examiner)
    investigation.blame()
    assert investigation.culprit == blamed
    assert (investigation.workaround is None) == (blamed is None)


def test_programs_that_fail_in_each_other_s_ways_are_one_fault():
    size, memory = Signature("error", "Assert fail:"), Signature("error", "by zero", "vm.cc")
    known = replace(needing("exp", size, Config(twice=True)), companions=(memory,))
    new = needing("exp", memory, Config())
    assert explains(known, replace(new, companions=(size,)))
    assert not explains(known, new)


def test_passes_that_fail_alike_on_any_program_are_one_fault():
    def broken(culprit, check):
        return Cause(Signature("error", check), Trigger((), (), (), (culprit, "Sequential")), culprit)

    assert explains(broken("DivToMul", "TVMError: Function"), broken("Conv2dToSparse2", "TVMError: Function"))
    assert not explains(broken("DivToMul", "DiagnosticError"), broken("Conv2dToSparse2", "DiagnosticError"))


def test_an_option_of_a_pass_that_no_operator_matters_to_is_one_fault():
    def failing(signature, construct, *options):
        return Cause(signature, Trigger(((construct,),), (), (), ("Mix", *options)), "Mix")

    crash, retyped = Signature("crash", "SIGSEGV", "Mix"), Signature("mismatch", "type")
    assert explains(failing(crash, "if", "relay.Mix.keep"), failing(retyped, "let", "relay.Mix.keep"))
    assert not explains(failing(crash, "if", "relay.Mix.keep"), failing(retyped, "let"))


def test_faults_of_two_graph_passes_are_not_their_target_s():
    def under_avx(step, culprit):
        case = chain(IMAGE, "int8", step, config=Config(target="llvm -mcpu=core-avx2"))
        return Cause(Signature("mismatch", "values"), Trigger.of(case, (), case.config.extras), culprit)

    assert explains(under_avx("abs", None), under_avx("negative", None))
    assert not explains(under_avx("abs", "Legalize"), under_avx("negative", "QnnLegalize"))


def test_a_wrong_gradient_is_the_fault_of_the_kernel_that_computes_it():
    def of(name, culprit=None):
        trigger = Trigger((("call", f"family={name}", f"op={name}"),), (), ())
        return Cause(Signature("mismatch", "values"), trigger, culprit)

    assert explains(of("nn.max_pool2d", "FirstOrderGradient"), of("nn.max_pool2d_grad"))
    assert not explains(of("nn.avg_pool2d", "FirstOrderGradient"), of("nn.max_pool2d_grad"))


@pytest.mark.parametrize(("culprit", "is_one"), [("MergeComposite", True), ("AlterOpLayout", False)])
def test_an_untyped_operand_is_one_fault_whether_a_relation_trips_or_gives_up(culprit, is_one):
    tripped = replace(
        wrong("abs", culprit=culprit), signature=Signature("error", "no type in a type relation")
    )
    gave_up = replace(wrong("exp", culprit=culprit), signature=Signature("error", "DiagnosticError"))
    assert explains(tripped, gave_up) == is_one


def test_a_wrong_shape_that_crashes_another_executor_is_one_fault():
    shape, crash = Signature("mismatch", "shape"), Signature("crash", "SIGABRT")
    known = replace(wrong("squeeze", levels=[1, 2], executor="vm"), signature=shape)
    new = replace(wrong("squeeze", levels=[0], executor="debug"), signature=crash)
    assert explains(known, replace(new, companions=(shape,)))
    assert not explains(known, new)


def test_one_failure_under_one_tir_option_is_one_fault():
    planned, signature = (
        Config("aot", options=(("tir.usmp.enable", True),)),
        Signature("error", "Assert fail"),
    )
    assert explains(needing("exp", signature, planned), needing("abs", signature, planned))


def test_a_failure_that_a_workaround_causes_is_no_finding(worker):
    case = chain([1], "bfloat16", "negative", config=Config(disabled=("tir.BF16ComputeLegalize",)))
    signature = sign(worker.run(case, case.config))
    assert signature.kind == "error"
    assert reduce(worker, Suspect(case, signature), Aim(), (), {}, None) == Reduced()


def test_an_attribute_that_a_family_lacks_is_one_missing_feature():
    def transposed(rank, **attrs):
        nodes = (("call", "family=nn.conv_transpose", f"op=nn.conv{rank}d_transpose", *attrs),)
        signature = Signature("unsupported", f"refusal {rank} {attrs}", f"strategy{rank}")
        return Cause(signature, Trigger(nodes, (), (("graph", 2),)))

    assert explains(transposed(1, dilation=2), transposed(3, dilation=2))
    assert not explains(transposed(1, dilation=2), transposed(3, groups=2))


def test_wrong_values_that_need_bfloat16_are_one_fault_unless_a_graph_pass_is_to_blame():
    assert explains(wrong("sort", "bfloat16"), wrong("mean", "bfloat16"))
    assert not explains(wrong("sort", "float16"), wrong("mean", "float16"))
    assert not explains(wrong("sort", "bfloat16"), wrong("mean", "bfloat16", culprit="SimplifyExpr"))


def call_on_ones(name, shapes, config, **attrs):
    builder = Builder()
    operands = [builder.input(np.ones(shape)) for shape in shapes]
    return builder.case(builder.call(name, *operands, **attrs), config=config)


def test_type_relations_that_one_pass_hands_untyped_operands_are_one_fault(worker):
    def untyped(name, *shapes, **attrs):
        matched = f'relay.dataflow_pattern.is_op("{name}")(None)'
        step = Step("MergeComposite", f'relay.transform.MergeComposite([("toy", {matched})])')
        case = call_on_ones(name, shapes, Config(None, steps=(step,)), **attrs)
        return Cause(sign(worker.run(case, case.config)), Trigger.of(case, ()), "MergeComposite")

    error = untyped("searchsorted", (1,), (1,))
    crash = untyped("vision.roi_pool", (2, 1, 2, 2), (1, 5), pooled_size=(1, 1), spatial_scale=1.0)
    assert (error.signature.kind, crash.signature.kind) == ("error", "crash")
    assert explains(error, crash)
    assert explains(error, replace(error, culprit="DynamicToStatic"))
    assert not explains(crash, replace(error, culprit="DynamicToStatic"))


def reduced(worker, case):
    signature = Examiner([worker]).examine(case).signature
    return reduce(worker, Suspect(case, signature), Aim(), (), {}, None).new.report


def test_an_error_that_llvm_raises_too_is_not_the_target_s(worker):
    config = Config(target="opencl -device=mali", runs=False)
    report = reduced(worker, call_on_ones("nn.dense", [(1, 1, 1), (1, 1)], config))
    assert (report.target, report.operators) == ("llvm", ("nn.dense",))


def test_a_pass_that_only_writes_a_failing_program_is_not_blamed(worker):
    builder = Builder()
    # What the pass makes of the second output is undefined, so the program must be cut down first.
    outputs = (
        builder.call("acos", builder.input([0.5])),
        builder.call("cast", builder.call("abs", builder.input([1e6])), dtype="int32"),
    )
    step = Step("ToMixedPrecision", "relay.transform.ToMixedPrecision()")
    report = reduced(worker, builder.case(*outputs, config=Config(steps=(step,))))
    assert report.title.startswith("acos on float16 ")


def test_an_operator_that_is_rewritten_into_a_faulty_one_is_not_blamed(tmp_path):
    builder = Builder()
    scale, zero = builder.input(0.5, constant=True), builder.input(0, "int32", constant=True)
    case = builder.case(builder.call("qnn.quantize", builder.input([3, 4]), scale, zero))
    python = planted(tmp_path, FAULTY_COS.format(fault="", factor=" * 2").replace("cos", "round"))
    with Worker(WorkerSettings(python=str(python))) as worker:
        assert reduced(worker, case).operators == ("round",)


@pytest.mark.thorough
def test_the_one_wrong_element_is_kept_wherever_it_lies(worker):
    case = chain([[3], [2], [3], [2], [3], [0], [3]], "uint32", ("argmax", {"axis": (1,)}))
    signature = Examiner([worker]).examine(case).signature
    found = reduce(worker, Suspect(case, signature), Aim(), (), {}, None).new
    assert [array.ravel().tolist() for array in found.case.inputs.values()] == [[0]]


def test_crashes_of_one_pass_are_one_fault_where_the_stack_has_no_names():
    def crash(step, culprit, site=""):
        return replace(wrong(step, culprit=culprit), signature=Signature("crash", "SIGSEGV", site))

    assert explains(crash("exp", "FuseTIR"), crash("abs", "FuseTIR"))
    assert not explains(crash("exp", "FuseTIR"), crash("abs", "ConvertLayout"))
    assert not explains(crash("exp", "FuseTIR", "Fuse"), crash("abs", "FuseTIR", "Split"))


def test_the_dtypes_that_one_source_file_refuses_are_one_missing_feature():
    def refused(step, words, site):
        return replace(wrong(step, "int16"), signature=Signature("unsupported", words, site))

    known = refused("sort", "Unsupported input", "sort.cc")
    assert explains(known, refused("argsort", "Unsupported output", "sort.cc"))
    assert not explains(known, refused("abs", "Only floats", "unary.cc"))


@pytest.mark.parametrize(
    "complaint",
    [
        "ValueError: Argument 0 type mismatch: expected R.Tensor((1,)), given R.Any",
        "TypeError: Reshape requires the input data to be Tensor. However, the given one is relax.AnyType",
    ],
)
def test_a_lost_type_is_one_fault_whichever_user_notices(complaint):
    log = f'Traceback (most recent call last):\n  File "<repro>", line 1, in <module>\n{complaint}\n'
    assert sign(Outcome(Status.ERROR, "compile", log)).check == "a value has lost its type"


def test_a_pass_that_only_runs_a_failing_kernel_is_not_blamed(worker):
    builder = Builder()
    folded = builder.call("sort", builder.input([2, 1], "uint32", constant=True))
    # Without the pass, this call fails first.
    other = builder.call("sign", builder.input([1], "uint32"))
    step = Step("FoldScaleAxis", "relay.transform.FoldScaleAxis()")
    report = reduced(worker, builder.case(other, folded, config=Config(None, 3, steps=(step,))))
    assert (report.culprit, report.operators) == (None, ("sort",))


def test_the_type_checker_blames_the_last_pass_that_changed_the_module():
    ended = [("FuseOps", True), ("LambdaLift", True), ("InferType", True), ("DeadCodeElimination", False)]
    trace = [event for name, changed in ended for event in ((name, None), (name, changed))]
    checking = Outcome(Status.ERROR, passes=(*trace, ("LabelOps", None), ("InferType", None)))
    assert failing_pass(checking) == "LambdaLift"
    assert failing_pass(replace(checking, passes=(*trace, ("LowerTE", None)))) is None


def test_too_many_and_too_few_dimensions_break_one_assumption(worker):
    cases = (call_on_ones("nn.dense", [shape, (1, 1)], Config()) for shape in [(1,), (1, 1, 1)])
    low, high = (sign(worker.run(case, case.config)) for case in cases)
    assert low == high


def test_a_fault_that_needs_int64_sizes_is_not_looked_for_without_them():
    plain = chain([1], "float32", "abs", "argmax")
    editor = Editor(plain)
    editor.change(plain.program.params[0], int64_sizes=("shape",))
    wide = editor.finish()
    assert Trigger.of(wide, ()).find(dataflow(wide.program))
    assert not Trigger.of(wide, ()).find(dataflow(plain.program))


def test_errors_of_one_operator_on_one_kind_of_dtype_are_one_fault():
    def error(dtype, site):
        return replace(wrong("abs", dtype), signature=Signature("error", site, site))

    assert explains(error("uint32", "parser.py"), error("int64", "stmt.cc"))
    assert not explains(error("float64", "parser.py"), error("int64", "stmt.cc"))
    positions = Trigger((("call", "family=abs", "in bfloat16", "out int64"),), (), ())
    assert not explains(error("int64", "stmt.cc"), replace(error("bfloat16", "op.cc"), trigger=positions))


def test_a_program_that_two_executors_fail_on_for_want_of_one_pass_is_one_fault():
    graph, vm = Signature("error", "one argument", "graph.cc"), Signature("error", "no input", "vm.cc")
    known = replace(wrong("abs", workaround=Workaround(required=("FoldConstant",))), signature=graph)
    new = replace(known, signature=vm, culprit="ManifestAlloc", companions=(graph,))
    assert explains(known, new)
    assert not explains(known, replace(new, workaround=Workaround(disabled=("FuseOps",))))


def test_a_crash_that_comes_in_another_place_each_time_is_still_reduced(worker):
    # The signal stands in for the place: it depends on the size of the program.
    kill = 'os.kill(os.getpid(), (11, 6, 7)[mod.astext().count("%") % 3])'
    source = f'"exp(" in mod.astext() and {kill} or mod'
    config = Config(None, steps=(Step("Corrupt", source, is_pass=False),))
    case = chain([1], "float32", "abs", "exp", "tanh", "sin", config=config)
    found = reduce(worker, Suspect(case, Signature("crash", "SIGILL", "elsewhere")), Aim(), (), {}, None)
    assert found.new.report.operators == ("exp",)


def test_a_corrupt_heap_is_called_so_and_its_overrun_stays_large(worker):
    abort = '(os.write(2, b"corrupted size vs. prev_size\\n"), os.abort())'
    step = Step("Overrun", f'"exp(" in mod.astext() and {abort} or mod', is_pass=False)
    case = chain(np.ones((3, 5)), "float32", "abs", "exp", config=Config(None, steps=(step,)))
    found = reduce(worker, Suspect(case, sign(worker.run(case, case.config))), Aim(), (), {}, None).new
    assert found.report.title == "Overrun: exp of shape (3, 5) corrupts the heap"
    assert "corrupted size vs. prev_size" in found.report.output
    assert "may only be lucky" in found.report.notes[0]


@pytest.mark.parametrize(
    ("fault", "steps_left"), [("len(mod.functions) > 1", 1), ("'tvmgen' in str(mod)", 2)]
)
def test_a_name_that_tvm_gives_is_not_passed_off_as_the_program_s_own(worker, fault, steps_left):
    adding = 'relay.transform.InferType()(tvm.IRModule({"main": mod["main"], "tvmgen_toy_0": mod["main"]}))'
    steps = (Step("Add", adding, is_pass=False), Step("Fail", f"1 / 0 if {fault} else mod", is_pass=False))
    case, examiner = chain([1], "float32", "abs", config=Config(None, steps=steps)), Examiner([worker])
    examiner.signature = examiner.examine(case).signature
    assert len(without_steps(case, examiner).config.steps) == steps_left


def test_a_norm_that_ignores_center_and_scale_is_one_fault():
    def norm(attribute):
        trigger = Trigger((("call", "family=nn.layer_norm", attribute),), (), (("graph", 2),))
        return Cause(Signature("mismatch", "values"), trigger)

    assert explains(norm("center"), norm("scale"))
    assert not explains(norm("center"), norm("axis"))


def test_the_layouts_of_data_and_kernel_are_one_peculiarity():
    def convolution(signature, *traits):
        return Cause(signature, Trigger((("call", "family=nn.conv", *traits),), (), (("graph", 2),)))

    known = convolution(Signature("mismatch", "values"), "data_layout=NWC")
    assert explains(known, convolution(known.signature, "kernel_layout=WIO"))
    assert explains(known, convolution(Signature("error", "by zero", "f"), "kernel_layout=WIO", "dilation"))
    assert not explains(known, convolution(known.signature, "out_layout=NWC"))
    dynamic = convolution(Signature("error", "no axis", "f"), "kernel_layout=WIO", "in dynamic")
    assert not explains(known, dynamic)
    ill_typed = convolution(Signature("error", "DiagnosticError"), "data_layout=NWC")
    assert not explains(known, replace(ill_typed, culprit="FlattenAtrousConv"))


def test_one_complaint_of_passes_about_one_operator_is_one_fault():
    def complaint(check, culprit, *steps):
        trigger = Trigger.of(chain(IMAGE, "float32", *steps), ())
        return Cause(Signature("error", check), trigger, culprit)

    for check, is_one in (("TVMError: ranks differ", True), ("DiagnosticError", False)):
        known, new = complaint(check, "BatchingOps", "exp", "abs"), complaint(check, "Combine", "exp", "tanh")
        assert explains(known, new) == is_one


def test_what_executors_make_of_one_spoiled_program_is_one_fault():
    graph, vm = Signature("error", "not set", "graph.cc"), Signature("error", "no device", "vm.cc")
    known = Cause(graph, Trigger((), (), (("graph", 1),)), "FuseOps", Workaround(("FuseOps",)))
    new = replace(known, signature=vm, trigger=Trigger((), (), (("vm", 1),)))
    assert not explains(known, new)
    assert explains(known, replace(new, companions=(graph,)))


def test_an_empty_constant_that_cannot_be_loaded_is_one_fault_however_it_was_saved():
    builder = Builder()
    case = builder.case(builder.input(np.ones((2, 0)), constant=True))
    parsed, exported = (
        Cause(Signature("error", "Invalid file format", site), Trigger.of(case, (), [way]))
        for site, way in (("parser", "PrintAndParse"), ("loader", "exported"))
    )
    assert explains(parsed, exported)
    assert explains(parsed, replace(exported, signature=replace(exported.signature, site="")))


def test_a_candidate_gets_less_time_than_a_hang(worker, monkeypatch):
    assert worker.build
    limits, run = [], worker.run
    monkeypatch.setattr(
        worker, "run", lambda *given, **options: limits.append(options) or run(*given, **options)
    )
    case = chain([1, 2], "uint32", "abs", "sign", config=Config(runs=False))
    examiner = Examiner([worker])
    examiner.signature = examiner.examine(case).signature
    assert examiner.still_fail([case]) != [None]
    assert limits[0]["timeout"] is None
    assert 3 <= limits[1]["timeout"] < worker.settings.timeout


def test_calls_after_a_chain_that_a_pass_spoils_make_no_new_fault():
    def failing(words, *steps, culprit="Layout"):
        trigger = Trigger.of(chain(IMAGE, "float32", *steps), (), (culprit,))
        return Cause(Signature("error", words, f"{words}.cc"), trigger, culprit)

    spoiled = failing("a", "nn.max_pool2d", "squeeze")
    assert explains(spoiled, failing("b", "nn.max_pool2d", "squeeze", "mean"))
    assert not explains(spoiled, failing("b", "nn.max_pool2d", "transpose", "mean"))
    assert not explains(spoiled, failing("b", "nn.max_pool2d", "squeeze", "mean", culprit="Other"))
