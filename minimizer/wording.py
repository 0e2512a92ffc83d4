"""A report's prose: what was expected, what was seen, and how to avoid it."""

import re
import textwrap

import numpy as np

from oracles.cause import Workaround
from oracles.signature import FailureKind
from oracles.tvm_text import (
    functions_in,
    heap_complaint,
    last_words,
    parse_error,
    with_short_operators,
    without_local_paths,
)
from oracles.values import Difference
from oracles.verdict import Failure
from program.case import Case
from program.flaws import flaw
from program.gradients import differentiates
from program.operators.spec import literal
from program.script import Phase

_FRAMES_SHOWN = 5
_DISPATCH = re.compile(
    r"PackedFunc|Functor|(Pass|PassNode|SequentialNode)::operator|::ExprMutator::|runtime::Optional$|::$"
)
_ENTRY_POINT = re.compile(
    r"/tvm/(_ffi/|runtime/|driver/|autotvm/|ir/(transform|container)|contrib/graph_executor"
    r"|relay/(build_module|backend/|op/op\.py)|relax/(vm_build|\S*pipeline|utils|block_builder)|tirx/build)"
)


def expected_behavior(case: Case, failure: Failure) -> str:
    difference = failure.difference
    if case.config.ill_typed:
        return f"TVM should refuse the module with a type error, since {flaw(case.program)}."
    if difference is None:
        if failure.signature.early_phase:
            return "TVM should accept the module, or refuse it with a type error."
        if failure.signature.kind == FailureKind.INVALID_CODE:
            return "The module passes type inference, so TVM should generate valid source for it."
        goal = "compile and run" if case.config.executor else "get through the passes"
        return f"The module passes type inference, so it should {goal}."
    source = "the documented meaning of the operators, computed with NumPy"
    if difference.aspect == "type":
        source = "of the type that the module had before"
    elif case.config.twice and difference.path[:1] == (0,):
        return f"The input should stay as it was:\n\n```\n{_shown(difference, difference.expected)}\n```"
    elif differentiates(case.config) and difference.path[:1] == (1,):
        source = "the slope of the sum of the outputs, computed by finite differences (0 where not computed)"
    elif failure.by_baseline:
        source = f"what {case.configs[1]} gives"
    return f"The result should be {source}:\n\n```\n{_shown(difference, difference.expected)}\n```"


def actual_behavior(failure: Failure, timeout: float, memory: int) -> tuple[str, str]:
    """A sentence, and the output that goes with it."""
    outcome, difference = failure.outcome, failure.difference
    if difference:
        return f"There is no error, but {_discrepancy(difference)}:", _shown(difference, difference.actual)
    when = {Phase.RUN: "while running", Phase.EXIT: "at exit", Phase.COMPILE: "while compiling"}
    during = when.get(outcome.phase, "")  # type: ignore[call-overload]
    match failure.signature.kind:
        case FailureKind.ACCEPTS_INVALID:
            return "It passes type inference and is built, with no error.", ""
        case FailureKind.INVALID_CODE:
            lines = parse_error(outcome.log).message.splitlines()[1:13]
            shown = without_local_paths("\n".join(line[:400] for line in lines))
            return f"TVM generates source that {failure.signature.site} rejects:", shown
        case FailureKind.CRASH:
            sentence = f"The process dies of {outcome.signal} {during}"
        case FailureKind.HANG:
            sentence = f"TVM is still busy after {timeout:g} s {during}"
        case FailureKind.MEMORY:
            sentence = f"The process grows past {memory >> 20} MiB {during}"
        case _:
            return f"TVM raises an error {during}".strip() + ":", _error_text(outcome.log)
    frames = _frames(outcome.stack)
    lines = [
        heap_complaint(outcome.log),
        last_words(outcome.log),
        *(["Native stack, innermost first:", *frames] if frames else []),
    ]
    return sentence.strip() + ".", without_local_paths("\n".join(filter(None, lines)))


def _discrepancy(difference: Difference) -> str:
    if difference.wrong is None:
        return "the result is"
    wrong, errors = difference.wrong, difference.errors
    text = "the result is wrong" if wrong.size == 1 else f"{wrong.sum()} of {wrong.size} elements are wrong"
    worst, allowed = errors.max(), difference.radius.flat[errors.argmax()]
    if allowed and np.isfinite(worst):
        text += f", by as much as {worst:.2g} where {allowed:.2g} is allowed for rounding"
    return text


def workaround_text(workaround: Workaround) -> str:
    name, passes = (
        ("disabled_pass", workaround.disabled)
        if workaround.disabled
        else ("required_pass", workaround.required)
    )
    return f"Add `{name}={literal(passes)}` to the `PassContext`."


def _shown(difference: Difference, value: object) -> str:
    array = getattr(value, "array", value)
    if isinstance(array, str):
        return array
    if not isinstance(array, np.ndarray):
        return f"a tuple of {len(array)}" if isinstance(array, tuple) else "no tensor"
    if difference.aspect == "structure":
        return "a tensor"
    if difference.aspect != "values":
        return f"{difference.aspect} {getattr(array, difference.aspect)}"
    array = array.astype(np.float32) if array.dtype.name == "bfloat16" else array
    flat = array.ravel() if array.ndim > 2 else array
    text = np.array2string(flat, threshold=64, separator=", ", max_line_width=100, floatmode="unique")
    return f"{text}  (flattened)" if array.ndim > 2 and array.size > 1 else text


def _frames(native: tuple[str, ...]) -> list[str]:
    names = (functions_in(frame) for frame in native)
    telling = (next((name for name in found if not _DISPATCH.search(name)), "") for found in names)
    return [f"  {name}" for name in list(dict.fromkeys(filter(None, telling)))[:_FRAMES_SHOWN]]


def _error_text(log: str) -> str:
    error = parse_error(log)
    if not error.python:
        return without_local_paths("\n".join(log.strip().splitlines()[-12:]))
    message = with_short_operators(error.message)
    message = "\n".join(textwrap.shorten(line, 400) for line in message.splitlines()[:12])
    lines = [f"{error.type}: {message}"]
    if error.check_file:
        lines.append(f'  raised in "{error.check_file}"')
    in_tvm = [
        frame for frame in error.python if "/tvm/" in frame.file and not _ENTRY_POINT.search(frame.file)
    ]
    if (innermost := error.python[0]).file == "<repro>" and innermost.function != "<module>":
        lines.append(f"  raised in the script's own {innermost.function}")
    stack = [*_frames(error.native), *(f'  "{f.file}", {f.function}: {f.code}' for f in in_tvm[:3])]
    return without_local_paths("\n".join([*lines, *(["Stack, innermost first:", *stack] if stack else [])]))
