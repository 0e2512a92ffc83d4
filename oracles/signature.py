"""Names the cause of a failure, with nothing in the name that a rebuild of TVM would change."""

import collections
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import PurePosixPath

from harness.outcome import Outcome, Status
from oracles.tvm_text import Error, functions_in, heap_complaint, last_words, parse_error
from program.operators import registry
from program.script import Phase
from program.serial import storable


class FailureKind(StrEnum):
    MISMATCH = "mismatch"
    CRASH = "crash"
    ERROR = "error"
    HANG = "hang"
    MEMORY = "memory"
    UNSUPPORTED = "unsupported"
    ACCEPTS_INVALID = "accepts-invalid"
    INVALID_CODE = "invalid-code"


# Containers, visitors and expression builders notice faults that lie in their callers.
_GO_BETWEEN = re.compile(
    r"tvm::(runtime::(?!vm::|GraphExecutor)|ffi::|prim::|detail::|transform::|te::(compute|Tensor|ComputeOp)\b)"
    r"|tvm::[^:]+$|tvm::(\w+::)?(?P<class>\w+)::(?P=class)$|tvm::(tir::(make_\w+|Make\w+)|arith::TryConstFold)$"
    r"|.*::(Expr|Stmt|StmtExpr|MixedMode|Type|Node|Pattern)(Functor|Visitor|Mutator)\b"
    r"|.*::(Function|Module|PrimFunc)PassNode|llvm::(report_fatal|llvm_unreachable)"
)
_GO_BETWEEN_FILE = re.compile(
    r"/tvm/(_ffi|runtime|ir|tirx?|te(?!/hybrid))/|/tvm_ffi/|/tvm/topi/(utils|broadcast|math)\.py"
)
_GO_BETWEEN_SOURCE = re.compile(
    r"/include/tvm/(?!topi/)|/src/(node|ir|tirx?/ir|tirx?/op)/|/src/runtime/\w+\.cc|/const_fold\.h|/src/te/tensor"
)
_REFUSAL = re.compile(
    r"(not|n't) (yet |currently |be )?(support|implemented)|unsupported(?! operand)"
    r"|only (supports?|applies|accepts)"
    r"|cannot find ShapeFunc|Do not have a default for|datatype should be float",
    re.I,
)
_CONDITION = re.compile(r"Check failed: (.*?)(?: is false| \([^()]* vs\. .*?\) ?:|: |$):?(.*)", re.S)
_PLAIN_WORD = re.compile(r"(?!bool\b)[A-Za-z#'-]+[,.:!]?|#\w+")
_TYPE_CHECKER = re.compile(r"TypeSolver|TypeInferencer|InferType")
_RELAX_CHECKS = re.compile(r"/src/relax/(op/|ir/block_builder|analysis/(well_formed|\w*_analysis))")
_NULL_CHECK = re.compile(r"Check failed: \(\w+( != nullptr)?\) is false|.*Downcast from IncompleteType")
_UNPACKING = re.compile("(too many|not enough)(?= values to unpack)")
_IN_A_RELATION = "in a type relation"
_TYPE_IS_LOST = re.compile(
    r"\bgiven (one is )?(R\.(Any|Object)|relax\.(Any|Object)(Type|StructInfo))\b"
    r"|op must contains a function type"
)
_REJECTED = re.compile(r"(\S+) rejects the generated source:.*?error(?: #\S+)?: ([^\n]*)", re.S)
_QUOTED = re.compile(
    r""" ?(?:\(aka [^)]*\)|\(vector of [^)]*\)|'[^']*'|"[^"]*"|\u2018[^\u2019]*\u2019)|; did you mean.*"""
)
_NO_VECTOR_TYPE = re.compile(
    r"(undeclared identifier|unknown type name|function|identifier)"
    r" \W(u?(char|short|int|long)|float|half|double|bool)\d+\W"
)
_UNPRINTABLE_DIAGNOSTIC = (
    "The source maps are not populated"  # raised in place of a type error in the prelude
)
_UNLOWERED = "an operator has no legalization"
# Each operator that lacks one of these says so in a place of its own.
_GAPS = {
    "an operator has no schedule for the target": re.compile(
        r"schedule not registered for|Memory verification failed|No valid .* implementations for"
    ),
    _UNLOWERED: re.compile(r"CodeGenVM\w* cannot emit this Relax operator"),
    "the target lacks a dtype": re.compile(r"Cannot convert type [a-z]+\d* to \w+ type"),
    "the target lacks an intrinsic": re.compile(r"Unresolved call (ir\.)?Op\("),
}
_LEADING_WORDS = 12


@storable
@dataclass(frozen=True)
class Signature:
    kind: str  # a `FailureKind`
    check: str = ""  # the failed condition or the start of the message, without what varies between runs
    site: str = ""  # the innermost file or function that is no go-between
    early_phase: str = ""  # set when the module never got past the type checker

    @property
    def names_cause(self) -> bool:
        """False when many causes share it, so that only the reduced program tells them apart."""
        return self.kind in ("error", "unsupported", "crash", "invalid-code") and bool(self.site)

    @property
    def is_left_unlowered(self) -> bool:
        """Relax passes over any call that it knows too little about, and says so only when it emits code.

        So another pipeline, or a program with a mistake in it, fails in the same words for another reason.
        """
        return self.check == _UNLOWERED

    @property
    def is_untyped_operand(self) -> bool:
        """Whether an operator's type relation tripped over an operand whose type was not known yet."""
        return self.check.endswith(_IN_A_RELATION)


def sign(outcome: Outcome) -> Signature | None:
    """The signature of a crash, error, hang or runaway allocation, and None for any other outcome."""
    early = outcome.phase if outcome.phase in (Phase.SETUP, Phase.CONSTRUCT, Phase.CHECK) else ""
    match outcome.status:
        case Status.ERROR:
            return _sign_error(parse_error(outcome.log), outcome.log, early)
        case Status.SIGNAL:
            check = f"{outcome.signal} {stable_text(last_words(outcome.log))}".strip()
            # A kernel has no name, and memory that it corrupts can bring down anything later.
            in_kernel = outcome.phase in (Phase.RUN, Phase.EXIT) and check == outcome.signal
            in_kernel |= bool(heap_complaint(outcome.log))
            if check == "SIGSEGV" and not early and _is_in_relation(outcome.stack):
                check += f" {_IN_A_RELATION}"
            return Signature(FailureKind.CRASH, check, "" if in_kernel else _crash_site(outcome.stack), early)
        case Status.TIMEOUT:
            return Signature(FailureKind.HANG, early_phase=early)
        case Status.MEMORY:
            return Signature(FailureKind.MEMORY, early_phase=early)
    return None


def _sign_error(error: Error, log: str, early: str) -> Signature:
    if not error.python:  # LLVM leaves by `exit` after a fatal error
        return Signature(FailureKind.ERROR, stable_text(last_words(log)), "", early)
    if rejected := _REJECTED.match(error.message):
        return Signature(FailureKind.INVALID_CODE, _diagnosis(rejected[2]), rejected[1], early)
    if _TYPE_IS_LOST.search(error.message) and not early:  # whichever user of the value notices
        return Signature(FailureKind.ERROR, "a value has lost its type", "type_analysis.cc")
    if gap := next((name for name, words in _GAPS.items() if words.search(error.message)), None):
        return Signature(FailureKind.UNSUPPORTED, gap, "target", early)
    refused = error.type in ("NotImplementedError", "OpNotImplemented") or _REFUSAL.search(
        error.message[:300]
    )
    kind = FailureKind.UNSUPPORTED if refused else FailureKind.ERROR
    # Where a pass spoiled the types, the checker's complaint depends on the program around the damage.
    if error.type == "DiagnosticError" and not early:
        if any("relay::Parse" in frame for frame in error.native[:2]):  # each syntax error is its own fault
            first = re.split(r"[`(\n]", error.message)[0]
            return Signature(FailureKind.ERROR, f"{error.type}: {stable_text(first)}", "parser")
        return Signature(FailureKind.ERROR, error.type)
    if error.message.startswith(_UNPRINTABLE_DIAGNOSTIC) and not early:
        return Signature(FailureKind.ERROR, "DiagnosticError")
    if not early and _is_in_relation(error.native) and _NULL_CHECK.match(error.message.strip()):
        return Signature(FailureKind.ERROR, f"no type {_IN_A_RELATION}")
    words = _UNPACKING.sub("the wrong number of", stable_text(error.message))  # one assumption about a rank
    words = re.sub(r"\[(?:idx|j|k)\]", "[i]", words)  # one check, in several loops of a file
    return Signature(kind, f"{error.type}: {words}".strip(), _error_site(error), early)


def _diagnosis(complaint: str) -> str:
    """A device compiler's first complaint, without the names and types that are the program's."""
    if _NO_VECTOR_TYPE.search(complaint):
        return "a vector type that does not exist"
    if re.search(r"\bv(load|store)\d", complaint):
        return "a load or store of a width that does not exist"
    return re.sub(r"\d+", "", _QUOTED.sub("", complaint)).strip()


def _error_site(error: Error) -> str:
    if "Assert fail" in error.message:  # any kernel checks its arguments this way, whatever spoiled them
        return ""
    if "bad_alloc" in error.message:  # whoever allocates notices a size that something else got wrong
        return ""
    if _RELAX_CHECKS.search(error.check_file):  # they notice what any pass has spoiled
        return ""
    if error.check_file and not _GO_BETWEEN_SOURCE.search(error.check_file):
        return PurePosixPath(error.check_file).name
    return next(iter(_suspects(error.native)), "") or _python_site(error)


def stable_text(message: str) -> str:
    return " ".join(stable_parts(message)).strip()


def stable_parts(message: str) -> tuple[str, str]:
    """A check's condition, and the message up to the first word that depends on the program."""
    condition = ""
    if found := _CONDITION.match(message.strip()):
        condition, message = found[1], found[2]
    words = []
    for word in message.split()[:_LEADING_WORDS]:
        if not _PLAIN_WORD.fullmatch(word):
            break
        words.append(word)
    if words[:2] == ["Downcast", "from"]:  # the class that follows is the program's
        del words[2:]
    if words and words[-1] in registry():
        words.pop()
    return condition, " ".join(words)


def _suspects(frames: Iterable[str]) -> list[str]:
    named = (next((n for n in functions_in(frame) if not _GO_BETWEEN.match(n)), "") for frame in frames)
    return [name for name in named if name]


def _is_in_relation(frames: Iterable[str]) -> bool:
    return next(iter(_suspects(frames)), "").endswith("Rel")


def _crash_site(stack: tuple[str, ...]) -> str:
    suspects = _suspects(stack)
    # A pass that hands the type checker half-typed calls brings down one operator's relation after another.
    checking = [place for place, name in enumerate(suspects) if _TYPE_CHECKER.search(name)]
    if checking and _is_in_relation(stack) and suspects[checking[-1] + 1 :]:
        return suspects[checking[-1] + 1]
    repeated = [name for name, count in collections.Counter(suspects).items() if count > 6]
    # A stack overflows at any point of the recursion.
    return min(repeated) if repeated and len(set(suspects[:12])) < 6 else next(iter(suspects), "")


def _python_site(error: Error) -> str:
    for frame in error.python:
        ours = frame.file == "<repro>" or frame.function == "<module>" or "harness/worker" in frame.file
        if not ours and not _GO_BETWEEN_FILE.search(frame.file):
            # A user's pass is in their file at first, and in the reproducer's own later.
            in_tvm = "/tvm/" in frame.file
            return f"{PurePosixPath(frame.file).name}:{frame.function}" if in_tvm else ""
        if ours:
            break
    return ""
