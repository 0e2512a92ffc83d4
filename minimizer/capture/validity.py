"""Finds what is the script's fault although TVM's type checker lets it through."""

import re
from collections.abc import Iterator

from minimizer.capture.faults import ScriptAtFault
from oracles.verdict import Failure
from program.case import Case
from program.estimate import VALUES_ONLY, estimate_call
from program.evaluator import Evaluation, evaluate
from program.operators import registry
from program.operators.spec import Undefined
from program.script import Phase
from program.types import tensors

# A reference also refuses what the documentation leaves open, and TVM may not crash on that.
_ILL_TYPED = re.compile(
    r"differ|mismatch|not match|another (shape|rank)|wrong rank|mixed|divide the|broadcast"
)
_BAD_VALUES = re.compile(r"out of range|division by zero|divisor")
_BEYOND_THE_REFERENCE = re.compile(r"no reference|too large to evaluate")


def refusals(case: Case, evaluation: Evaluation) -> Iterator[str]:
    """Why the references give no result for each call that they refuse."""
    nodes = case.program.nodes
    for call in (nodes[index] for index in case.program.calls if nodes[index].name in evaluation.undefined):
        spec = registry()[call.name]
        if spec.knows(call.attrs) and all(arg in evaluation.values for arg in call.args):
            try:
                estimate_call(
                    spec, tuple(evaluation.values[arg] for arg in call.args), call.attrs, VALUES_ONLY
                )
            except Undefined as reason:
                types = (tensor for arg in call.args for tensor in tensors(nodes[arg].type))
                operands = " and ".join(f"{tensor.dtype} {tensor.shape}" for tensor in types)
                if not _BEYOND_THE_REFERENCE.search(str(reason)):
                    yield f"{call.name} of {operands} has no defined result: {reason}"


def require_valid(original: Case, reduced: Case, failure: Failure) -> None:
    """Raises `ScriptAtFault` if the failure needs an ill-typed call, or a run on invalid values."""
    needed = evaluate(reduced, VALUES_ONLY).undefined.intersection(reduced.program.operators)
    has_run = failure.outcome.phase in (Phase.RUN, Phase.EXIT)
    is_static = all(tensor.is_static for node in original.program.nodes for tensor in tensors(node.type))
    for refusal in refusals(original, evaluate(original, VALUES_ONLY)) if needed else ():
        operator, reason = refusal.partition(" ")[0], refusal.partition(": ")[2]
        # Without a run, the sizes of dynamic dimensions are our own stand-ins.
        if operator in needed and _ILL_TYPED.search(reason) and (has_run or is_static):
            raise ScriptAtFault(f"The program is ill-typed. {refusal}.", "Correct the operands of that call.")
        if operator in needed and _BAD_VALUES.search(reason) and has_run:
            raise ScriptAtFault(f"{refusal}.", "Keep the values that reach that call within its domain.")
