"""The gradient of a program by finite differences, as Relay's automatic differentiation lays it out."""

from dataclasses import replace
from typing import Any

import numpy as np

from program.case import Case, Config, Step
from program.estimate import VALUES_ONLY, Estimate, leaves
from program.evaluator import Evaluation, evaluate
from program.ir import Kind, Node
from program.types import float_limits, is_float

FIRST_ORDER = Step.builtin("FirstOrderGradient")
HIGHER_ORDER = Step(
    "gradient", 'tvm.IRModule.from_expr(relay.transform.gradient(mod["main"]))', is_pass=False
)

_STEP = 1e-6
_MOST_ELEMENTS = 12  # of one input; each costs two evaluations
_SMOOTH = 1e-3  # how far the slopes on the two sides of a point may differ


def differentiates(config: Config) -> bool:
    return FIRST_ORDER in config.steps or HIGHER_ORDER in config.steps


def gradients(case: Case, evaluation: Evaluation) -> tuple[Any, ...]:
    """For each input, the slope of the sum of all outputs. It is unknown wherever any call has a kink."""
    found = {name: _unknown(value) for name, value in case.inputs.items()}
    values = [leaf for leaf in leaves(tuple(evaluation.values.values())) if isinstance(leaf, Estimate)]
    epsilons = [float(float_limits(leaf.array.dtype).eps) for leaf in values if is_float(leaf.array.dtype)]
    if (
        not epsilons
        or not all(leaf.is_known for leaf in values)
        or _passes_through_integers(case, evaluation)
    ):
        return tuple(found.values())
    wide = _in_float64(case)
    centre = _probe(wide)
    for name, value in wide.inputs.items():
        if isinstance(value, np.ndarray) and is_float(value.dtype):
            for position in np.random.default_rng(0).permutation(value.size)[:_MOST_ELEMENTS]:
                slope, scale = _slope(wide, name, int(position), centre)
                found[name].array.flat[position] = slope
                # The backward pass multiplies and cancels terms of that scale, in an order of its own.
                found[name].radius.flat[position] = max(max(epsilons) ** 0.5, 100 * _STEP) * scale
    return tuple(found.values())


def _unknown(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_unknown, value))
    return Estimate(np.zeros(value.shape, value.dtype), np.full(value.shape, np.inf))


def _passes_through_integers(case: Case, evaluation: Evaluation) -> bool:
    """Relay lets a gradient pass straight through a cast to integers, where the true slope is zero."""

    def holds_floats(index: int) -> bool:
        fields = leaves(evaluation.values.get(index, ()))
        return any(isinstance(leaf, Estimate) and is_float(leaf.array.dtype) for leaf in fields)

    calls = ((index, case.program.nodes[index]) for index in case.program.calls)
    return any(
        "cast" in call.name and holds_floats(call.args[0]) and not holds_floats(i) for i, call in calls
    )


def _in_float64(case: Case) -> Case:
    def widen(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value.astype("float64") if is_float(value.dtype) else value
        return "float64" if value in ("float32", "float16", "bfloat16") else value

    def widen_node(node: Node) -> Node:
        attrs = {name: widen(value) for name, value in node.attrs.items()}
        return replace(node, attrs=attrs, value=widen(node.value) if node.kind is Kind.CONST else None)

    program = replace(case.program, nodes=tuple(map(widen_node, case.program.nodes)))
    return Case(program, {name: widen(value) for name, value in case.inputs.items()})


def _probe(case: Case) -> np.ndarray:
    """The sum of the outputs, and then every element of every call."""
    evaluation = evaluate(case, VALUES_ONLY)
    if not evaluation.is_defined:
        return np.array([np.nan])
    total = sum(leaf.array.sum() for leaf in leaves(evaluation.result) if is_float(leaf.array.dtype))
    calls = leaves(tuple(evaluation.values.get(index, ()) for index in case.program.calls))
    return np.concatenate([[total], *(leaf.array.astype("float64").ravel() for leaf in calls)])


def _slope(case: Case, name: str, position: int, centre: np.ndarray) -> tuple[float, float]:
    """The slope along one element, and the size of what it is made of."""
    sides = []
    for step in (_STEP, -_STEP):
        moved = case.inputs[name].copy()
        moved.flat[position] += step
        probed = _probe(replace(case, inputs={**case.inputs, name: moved}))
        if probed.shape != centre.shape:
            return 0, np.inf
        sides.append((probed - centre) / step)
    right, left = sides
    with np.errstate(all="ignore"):
        if not (np.abs(right - left) <= _SMOOTH * np.maximum(np.abs(right), 1)).all():
            return 0, np.inf
    # The differences themselves lose digits to the largest value.
    noise = np.abs(centre).max() * 1e-5
    return (right[0] + left[0]) / 2, float(
        max(1, np.abs(right).sum(), noise) + abs(right[0] - left[0]) / _SMOOTH
    )
