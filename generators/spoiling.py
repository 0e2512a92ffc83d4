"""Makes a single call ill-typed, to see that TVM refuses it."""

import contextlib
from dataclasses import replace

import numpy as np

from generators.programs import Vocabulary, draw_program
from program.case import Case
from program.choices import Choices
from program.editing import Editor
from program.flaws import flaw
from program.ir import Kind
from program.operators.spec import Undefined
from program.types import TensorType

_TRIES = 60


def draw_flawed(choices: Choices, vocabulary: Vocabulary) -> Case:
    """Raises `Undefined` if these operators give no flaw that is sure."""
    for _ in range(_TRIES):
        with contextlib.suppress(Undefined):
            case = draw_program(choices, replace(vocabulary, max_calls=1, graph_only=True))
            for spoil in choices.shuffled((_move_axis, _change_operand)):
                if len(case.program.calls) == 1 and flaw((spoiled := spoil(choices, case)).program):
                    return spoiled
    raise Undefined("no sure flaw was found")


def _move_axis(choices: Choices, case: Case) -> Case:
    editor, index = Editor(case), case.program.calls[0]
    attrs = dict(editor.nodes[index].attrs)
    for name in {"axis", "axes"} & attrs.keys():
        axis = choices.integer(7, 9) * choices.pick((1, -1))
        attrs[name] = (*attrs[name][:-1], axis) if isinstance(attrs[name], tuple) else axis
    editor.change(index, attrs=attrs)
    return editor.finish()


def _change_operand(choices: Choices, case: Case) -> Case:
    editor = Editor(case)
    sources = [
        (index, node.type) for index, node in enumerate(editor.nodes) if node.kind in (Kind.VAR, Kind.CONST)
    ]
    index, type_ = choices.pick(sources or [(0, None)])
    if not isinstance(type_, TensorType):
        return case
    shape, dtype = [size or 1 for size in type_.shape], type_.dtype
    if shape and choices.chance(0.85):
        shape[choices.integer(0, len(shape) - 1)] += choices.integer(1, 2)
    else:
        dtype = "int32" if dtype == "float32" else "float32"
    editor.redirect(index, editor.add_value(np.ones(shape, dtype), constant=False))
    return editor.finish()
