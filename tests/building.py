"""Builds small cases by hand."""

from dataclasses import replace

import numpy as np

from program.case import Config
from program.editing import Editor
from program.estimate import VALUES_ONLY, Estimate, estimate_call
from program.evaluator import plain
from program.ir import Kind, Node
from program.operators import registry
from program.types import TensorType


class Builder:
    def __init__(self):
        self.editor, self.values = Editor(), {}

    def input(self, values, dtype="float32", constant=False):
        array = np.array(values, dtype)
        index = self.editor.add_value(array, constant)
        self.values[index] = Estimate(array)
        return index

    def call(self, name, *args, **attrs):
        value = estimate_call(registry()[name], tuple(self.values[arg] for arg in args), attrs, VALUES_ONLY)
        index = self.editor.add(Node(Kind.CALL, args, name, attrs, TensorType.of(plain(value))))
        self.values[index] = value
        return index

    def case(self, *outputs, config=None):
        self.editor.set_outputs(outputs)
        return replace(self.editor.finish(), configs=(config or Config(),))


def chain(values, dtype, *steps, config=None):
    """One input through unary calls, each given as a name or as (name, attrs)."""
    builder = Builder()
    index = builder.input(values, dtype)
    for step in steps:
        name, attrs = (step, {}) if isinstance(step, str) else step
        index = builder.call(name, index, **attrs)
    return builder.case(index, config=config)
