"""Motifs are mostly defined when drawn, and set off the passes that they name."""

import contextlib
from dataclasses import replace

import pytest

from generators.motifs import motifs
from generators.scope import Scope
from generators.sequences import draw_steps
from program.case import can_execute
from program.choices import Choices
from program.editing import Editor
from program.evaluator import evaluate
from program.operators.spec import Undefined
from program.script import Script
from program.types import DTYPES

DRAWS = 30
# x86 legalizes layers on bytes only for processors that have instructions for them.
TARGET = "llvm -mcpu=cascadelake"


def motif_alone(name, seed, dtypes=DTYPES):
    editor = Editor()
    scope = Scope(editor, Choices.seeded(name, seed), dtypes)
    calls = scope.add_motif(motifs()[name])
    if not calls:
        raise Undefined("it added nothing")
    operands = {arg for call in calls for arg in editor.nodes[call].args}
    operands |= {arg for operand in operands for arg in editor.nodes[operand].args}
    editor.result = scope.add_tuple([call for call in calls if call not in operands])
    editor.inputs = {param: scope.values[param].array for param in scope.params}
    return editor.finish()


def drawn_cases(name, dtypes=DTYPES):
    for seed in range(DRAWS):
        with contextlib.suppress(Undefined):
            yield motif_alone(name, seed, dtypes)


def is_changed_by(worker, case, name, seed):
    try:
        config = draw_steps(Choices.seeded(seed), case.program, name, allowed=(), executor=None)
    except Undefined:
        return False
    config = replace(config, sequential=False, target=TARGET)
    script = Script(case)
    outcome = worker.execute(script.stepwise(config), script.arrays.large, watch=True)
    # Before the steps, the module is built, typed and given its constants.
    changes = zip(config.steps, outcome.changes[3:], strict=False)
    return any(changed for step, changed in changes if step.name == name)


@pytest.mark.parametrize("name", motifs())
def test_most_draws_give_a_defined_program(name):
    cases = list(drawn_cases(name))
    assert len(cases) >= DRAWS // 2
    assert all(evaluate(case).is_defined for case in cases)
    assert motifs()[name].dynamic or all(can_execute("graph", case.program) for case in cases)


@pytest.mark.parametrize(
    ("name", "pass_name"), [(name, each) for name, motif in motifs().items() for each in motif.passes]
)
def test_a_motif_sets_off_its_passes(worker, name, pass_name):
    cases = enumerate(drawn_cases(name))
    assert any(is_changed_by(worker, case, pass_name, seed) for seed, case in cases)


def test_a_pass_with_nothing_to_do_is_not_counted(worker):
    case = next(drawn_cases("transpose_chain"))
    assert not is_changed_by(worker, case, "FoldScaleAxis", seed=0)


@pytest.mark.parametrize("dtype", ["float16", "int32"])
@pytest.mark.parametrize(
    "name", ["scale_after_layer", "parallel_dense", "constant_chain", "padded_convolution"]
)
def test_halves_and_integers_get_their_turn(name, dtype):
    assert len(list(drawn_cases(name, (dtype,)))) >= DRAWS // 5
