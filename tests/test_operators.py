"""Holds every spec of a Relay operator against real TVM."""

import contextlib
from dataclasses import replace

import pytest

from generators.programs import Vocabulary, draw_program
from harness.outcome import Status
from oracles.values import Reference, differences
from program.case import Config
from program.choices import Choices
from program.editing import Editor
from program.estimate import leaves
from program.evaluator import evaluate, plain
from program.operators import operators_of
from program.operators.quantized_levels import QNN_LOWERING
from program.operators.spec import Undefined
from program.script import Script
from tests.known_faults import explanation

# The debug executor runs the fewest passes. The disabled one fails LLVM's verifier on any float `let`.
PLAINEST = Config(
    "debug", 0, target="llvm -opt-level=0", disabled=("tir.CommonSubexprElimTIR",), required=QNN_LOWERING
)
# On a CPU this operator exists only as what `Legalize` makes of it, and the debug executor never runs that.
OWN_CONFIGS = {"nn.conv2d_backward_weight": replace(PLAINEST, executor="graph", required=("Legalize",))}

every_operator = pytest.mark.parametrize("name", operators_of())


def single_calls(name, count):
    cases = []
    for index in range(count):
        with contextlib.suppress(Undefined):
            cases.append(draw_program(Choices.seeded(name, index), Vocabulary((name,), max_calls=1)))
    assert len(cases) == count, "its draws are too rarely defined"
    return cases


def lifted(worker, case):
    script = Script(case)
    outcome = worker.execute(script.typed_module(), script.arrays.large, lift="all")
    assert outcome.status is Status.OK, "\n".join([*script.module.lines, outcome.log[-1500:]])
    return replace(case, program=outcome.module)


def last_call(case):
    return case.program.nodes[case.program.calls[-1]]


@every_operator
def test_tvm_builds_the_call_that_the_spec_describes_and_it_can_be_printed_both_ways(worker, name):
    for case in single_calls(name, 3):
        typed = lifted(worker, case)
        assert typed.program.operators == case.program.operators
        assert last_call(typed).type == last_call(case).type
        # The reference must read TVM's own attributes as it reads the drawn ones, defaults included.
        again = evaluate(typed)
        assert again.is_defined, last_call(typed).attrs
        assert not list(differences(evaluate(case).result, plain(again.result)))
    editor = Editor(typed)
    editor.change(typed.program.calls[-1], attrs_type=None)
    assert last_call(lifted(worker, typed)).attrs == last_call(typed).attrs
    assert last_call(lifted(worker, editor.finish())).attrs == last_call(typed).attrs


@pytest.mark.parametrize("name", [name for name, spec in operators_of().items() if spec.defaults])
def test_defaults_are_those_of_the_python_api(worker, name):
    defaults = operators_of()[name].defaults
    for case in single_calls(name, 2):
        call = last_call(case)

        def built_with(attrs, case=case):
            editor = Editor(case)
            editor.change(case.program.calls[-1], attrs=attrs)
            script = Script(editor.finish())
            outcome = worker.execute(script.typed_module()[:-1], script.arrays.large, lift="all")
            return replace(case, program=outcome.module) if outcome.module else None

        required = {key: value for key, value in call.attrs.items() if key not in defaults}
        implicit, explicit = built_with(required), built_with(defaults | required)
        assert implicit, "the Python API has no default for an attribute that the reference has one for"
        assert last_call(implicit).attrs == last_call(explicit).attrs


@every_operator
@pytest.mark.parametrize("enough", [1, pytest.param(2, marks=pytest.mark.thorough)])
def test_reference_agrees_with_tvm(worker, name, enough):
    agreed, config = 0, OWN_CONFIGS.get(name, PLAINEST)
    for tried, case in enumerate(single_calls(name, 16)):
        if agreed == enough or (agreed and tried >= 6):
            break
        outcome = worker.run(case, config)
        reference = Reference(case)
        assert all(leaf.is_known for leaf in leaves(reference.evaluation().result))
        if outcome.status is Status.OK and not reference.compare(config, outcome.result):
            agreed += 1
        else:
            source = "\n".join(text for _, text in Script(case).sections(config))
            assert explanation(case), f"{source}\n{outcome.log[-1000:]}\n{outcome.result}"
    assert agreed, "no draw shows that the reference is right"
