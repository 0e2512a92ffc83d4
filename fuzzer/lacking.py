"""Tells what an older or pared-down TVM does not have from what it gets wrong."""

import contextlib
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from generators.programs import Vocabulary, draw_program
from harness.client import Build, Worker
from harness.outcome import Outcome, Status
from oracles.tvm_text import GOT_TENSOR, parse_error
from program.choices import Choices
from program.dialect import script_for
from program.operators import operators_of
from program.operators.spec import Undefined
from program.script import Phase
from program.types import DTYPES

UNREGISTERED = "it is not registered"
_DRAWS = 4  # some calls of an operator may need a keyword that came later than the operator
_NO_OPTION = re.compile(r"Invalid config option '[^']+'")
_NO_HYBRID = re.compile(r"hybrid scripts, which this TVM can parse only on Python [\w. ]+")
_NO_BINDING = re.compile(r"module 'tvm[\w.]*\.(_ffi_api|_make)' has no attribute '\w+'")
_NO_SPELLING = re.compile(
    r"module '(tvm[\w.]*)' has no attribute '\w+'|cannot import name '\w+' from 'tvm[\w.]*'"
    r"|No module named 'tvm[\w.]+'|[\w.<>]+\(\) (got an unexpected keyword argument '\w+'|takes .* given)"
)
_TRY_EACH = """
import linecache

result = []
for source in {sources!r}:
    linecache.cache["<repro>"] = 0, None, source.splitlines(True), "<repro>"  # TVMScript reads its own source
    try:
        exec(compile(source, "<repro>", "exec"), dict(globals()))
        result.append("")
    except Exception as error:
        result.append(str(error).strip().rpartition("\\n")[2].strip() or type(error).__name__)
"""
# In older builds, the transposed convolutions have `I` and `O` the other way round.
_SAME_KERNEL_AXES = """
import inspect
default = inspect.signature(relay.nn.{}).parameters["kernel_layout"].default
assert default.startswith("I"), "its kernel_layout swaps I and O"
"""


def lack_shown_by(outcome: Outcome, build: Build) -> str:
    """The function, keyword or option that a script of ours asked for and this TVM has never had."""
    if outcome.status is not Status.ERROR:
        return ""
    error = parse_error(outcome.log)
    if build.mistakes_scalars and re.search(GOT_TENSOR, error.message):
        return f"scalars of NumPy {build.numpy}, which it takes for tensors. Install `numpy<2.6` beside it"
    found = _NO_OPTION.search(error.message) or _NO_HYBRID.search(error.message)
    # Where TVM misses something that it asks for itself, that is a fault.
    if not error.native and error.python:
        is_ours = error.python[0].file == "<repro>"
        found = found or (_NO_SPELLING if is_ours else _NO_BINDING).match(error.message)
    return found[0] if found else ""


def operator_problems(worker: Worker, vocabulary: Vocabulary, spared: Collection[str] = ()) -> dict[str, str]:
    """Why each operator cannot be called here, of those that cannot.

    Motifs and constructs bring operators from beyond the vocabulary, so all must be registered.
    """
    known = {*worker.build.operators, *spared}
    absent = {name: UNREGISTERED for name in operators_of(vocabulary.dialect) if name not in known}
    problems = {name: "" for name in vocabulary.operators if name not in (*absent, *spared)}
    for attempt in range(_DRAWS):
        sources = {name: source for name in problems if (source := _one_call(name, attempt, vocabulary))}
        problems |= try_each(worker, sources)
        problems = {name: problem for name, problem in problems.items() if problem}
    return absent | problems


def try_each(worker: Worker, sources: Mapping[str, str], preamble: str = "") -> dict[str, str]:
    """What each source raises, or "", all in one fork. It gives no answers at all if that fork dies."""
    if not sources:
        return {}
    sections = [(Phase.SETUP, preamble), (Phase.CONSTRUCT, _TRY_EACH.format(sources=[*sources.values()]))]
    outcome = worker.execute(sections)
    return dict(zip(sources, outcome.result, strict=True)) if outcome.status is Status.OK else {}


def _one_call(name: str, attempt: int, vocabulary: Vocabulary) -> str:
    alone = replace(vocabulary, operators=(name,), dtypes=DTYPES, max_calls=1, graph_only=False, skipped=())
    with contextlib.suppress(Undefined):
        case = draw_program(Choices.seeded(name, attempt), alone)
        is_transposed = re.fullmatch(r"q?nn\.(conv\dd_transpose)", name)
        check = [_SAME_KERNEL_AXES.format(is_transposed[1])] if is_transposed else []
        return "\n".join([*script_for(case, inline_everything=True).module.lines, *check])
    return ""
