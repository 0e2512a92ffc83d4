"""Says in one line what fails, and how."""

import re
import textwrap
from collections.abc import Iterator

from oracles.signature import FailureKind
from oracles.trigger import ANY_OPERATOR
from oracles.tvm_text import (
    heap_complaint,
    last_words,
    parse_error,
    with_short_operators,
    without_local_paths,
)
from oracles.verdict import Failure
from program.case import Case, Config, Schedule
from program.flaws import flaw
from program.gradients import differentiates
from program.ir import Kind, Node, Program
from program.operators import registry
from program.operators.relax.deriving import PREFIX
from program.schedules import TE
from program.script import Phase
from program.targets import LLVM
from program.types import FunctionType, TensorType, TupleType, Type, tensors

_LONGEST_GIST = 110
_PROSE = re.compile(r"(?<![^\s'`])[A-Za-z]{2,}:? [A-Za-z]{2,}\b")
_CASTS = ("cast", "relax.astype")
_CONTROL = {
    Kind.REF_NEW: "a reference",
    Kind.MATCH: "a match",
    Kind.IF: "a branch",
    Kind.APPLY: "a function call",
    Kind.LET: "a let",
}
_DATA = {Kind.TUPLE: "a tuple", Kind.ITEM: "a tuple", Kind.CONST: "a constant"}


def subject(program: Program) -> str:
    """What the program is, such as `clip on uint64`."""
    calls = [program.nodes[index] for index in program.calls if program.nodes[index].name != ANY_OPERATOR]
    kinds = {node.kind for node in program.nodes}
    if calls:
        around = next((f", with {name}," for kind, name in _CONTROL.items() if kind in kinds), "")
        return _operation(program, calls) + around
    sources = (node for node in program.nodes if node.kind in (Kind.VAR, Kind.CONST))
    types = [tensor for node in sources for tensor in tensors(node.type)]
    odd = next((tensor.dtype for tensor in types if tensor.dtype != "float32"), "")
    construct = next((name for kind, name in (_CONTROL | _DATA).items() if kind in kinds), "")
    if any(_holds_function(node.type) for node in program.nodes):
        return "a tuple that holds a function"
    if construct in (_CONTROL[Kind.APPLY], _CONTROL[Kind.LET]) and (use := _use_of_functions(program)):
        return use
    if any(0 in tensor.shape for tensor in types):
        return f"{construct} with an empty tensor" if construct else "an empty tensor"
    if any(node.int64_sizes for node in program.nodes):
        return f"{construct or 'a tensor'} with int64 sizes"
    if construct:
        return f"{construct} of {odd}" if odd and construct in _DATA.values() else construct
    return f"a tensor of {odd}" if odd else "the simplest program"


def _use_of_functions(program: Program) -> str:
    """The rarest thing that the program does with a function, where it does more than call a plain one."""
    nodes = program.nodes[:-1]
    if of_prelude := next((node.name for node in nodes if node.kind is Kind.PRELUDE), ""):
        return f"the prelude's {of_prelude}"
    types = [node.type for node in nodes if isinstance(node.type, FunctionType)]
    callees = {node.args[0] for node in nodes if node.kind is Kind.APPLY}
    globals_ = {
        index: node.name
        for index, node in enumerate(nodes)
        if node.kind is Kind.GLOBAL and node.name in program.functions
    }
    uses = {
        "an algebraic data type": bool(program.definitions),
        "a generic function": any(each.variables for each in types),
        "a recursive function": any(
            index in program.needed_by(program.functions[name]) for index, name in globals_.items()
        ),
        "a function that returns a function": any(isinstance(each.result, FunctionType) for each in types),
        "a function that takes a function": any(
            isinstance(param, FunctionType) for each in types for param in each.params
        ),
        "a global function as a value": not callees.issuperset(globals_),
        "a call of a global function": bool(globals_),
    }
    return next((words for words, applies in uses.items() if applies), "")


def _holds_function(type_: Type | None) -> bool:
    return isinstance(type_, TupleType) and any(isinstance(field, FunctionType) for field in type_.fields)


def _operation(program: Program, calls: list[Node]) -> str:
    names = list(dict.fromkeys(_described(call) if len(calls) <= 2 else call.name for call in calls))
    text = " → ".join(names) if len(names) <= 4 else f"{len(calls)} calls ({', '.join(names[:3])}, …)"
    text = f"{text} ({len(calls)} calls)" if len(calls) > len(names) == 1 else text
    types = [tensor for node in program.nodes[:-1] for tensor in tensors(node.type)]
    is_wide = any(node.int64_sizes for node in program.nodes)
    dtypes = list(dict.fromkeys(dtype for call in calls for dtype in _data_dtypes(program, call, is_wide)))
    if len(calls) == 1 and calls[0].name in _CASTS and len(dtypes) == 2:
        text += f" from {dtypes[0]} to {dtypes[1]}"
    elif unusual := [dtype for dtype in dtypes if dtype != "float32"]:
        *others, last = unusual[:3]
        text += f" on {', '.join(others)} and {last}" if others else f" on {last}"
    if is_wide:
        return f"{text} with int64 sizes"
    data = [tensor for call in calls for tensor in _operands(program, call)[_data_position(call) :][:1]]
    if (
        len(calls) == 1
        and data
        and not data[0].shape
        and all(t.is_static for t in _operands(program, calls[0]))
    ):
        return f"{text} of a scalar"
    if any(0 in tensor.shape for tensor in types):
        return f"{text} with an empty tensor"
    is_elementwise = len(calls) == 1 and bool((spec := registry().get(calls[0].name)) and spec.elementwise)
    if not all(tensor.is_static for tensor in types):
        has_scalar = is_elementwise and any(not tensor.shape for tensor in _operands(program, calls[0]))
        return f"{text} with a dynamic shape{' and a scalar' * has_scalar}"
    if is_elementwise and any(program.nodes[arg].kind is Kind.CONST for arg in calls[0].args):
        return f"{text} with a constant operand"
    # Where nothing else is particular, it is the shape.
    return (
        f"{text} of shape {data[0].shape}"
        if text == calls[0].name and data and len(data[0].shape) > 1
        else text
    )


def _operands(program: Program, call: Node) -> list[TensorType]:
    return [tensor for arg in call.args for tensor in tensors(program.nodes[arg].type)]


def _data_position(call: Node) -> int:
    return spec.data if (spec := registry().get(call.name)) else 0


def _data_dtypes(program: Program, call: Node, has_int64_sizes: bool) -> list[str]:
    """The dtypes of the main operand and of the result, and of any other operand where that is odd."""
    operands = [tensor.dtype for tensor in _operands(program, call)]
    main = operands[_data_position(call) :][:1]
    results = [tensor.dtype for tensor in tensors(call.type)]
    has_wide_indices = call.name.startswith(PREFIX) or has_int64_sizes
    usual = ("int32", "bool", *["int64"] * has_wide_indices)  # of indices and tests
    return main + [d for d in (*operands, *results) if d not in usual or call.name in _CASTS]


def _described(call: Node) -> str:
    """The operator with the optional attributes that reduction could not drop."""
    defaults = spec.defaults if (spec := registry().get(call.name)) and call.attrs_type is None else {}
    kept = {name: value for name, value in call.attrs.items() if name in defaults and "dtype" not in name}
    shown = [f"{name}={value}" if isinstance(value, str) else name for name, value in kept.items()]
    shown.sort(key=lambda text: "=" not in text)
    return f"{call.name}({', '.join(shown[:3])})" if shown else call.name


def complaint(failure: Failure) -> str:
    """The gist of an error message, on one line."""
    log = failure.outcome.log
    error = parse_error(log)
    message = (
        error.message if failure.signature.kind != FailureKind.CRASH and error.python else last_words(log)
    )
    if rejected := re.search(
        r"Assert fail: .*\.(shape|ndim|dtype|strides)\b\S* (is expected|has an)", message
    ):
        return f"a kernel gets an argument with the wrong {rejected[1].replace('ndim', 'rank')}"
    explained = re.match(r"Check failed: .*?(?: is false| vs\. .*?\) ?): *(\S.*)", message, re.S)
    if explained and not _PROSE.search(explained[1].partition("\n")[0]):  # only code follows
        message, explained = message.partition(" is false")[0].partition(" : ")[0], None
    gist = " ".join(without_local_paths(explained[1] if explained else message).split()).rstrip(": ")
    gist = with_short_operators(gist).replace(": :", "::")  # TVM takes `std` for the error's type
    gist = re.sub(r":? # from tvm\.script .*", "", gist)  # a whole function follows
    gist = re.sub(r"\?\d{9,}\?|0x[\da-f]{9,}", "?", gist)  # addresses
    gist = re.sub(r" with the following errors(?=:)|(?<=[a-z])! .*", "", gist)
    gist = re.sub(r"(?<=[a-z)'])(?<! vs)\.( .*|$)| is false$", "", gist)
    if error.python and error.type not in ("InternalError", "TVMError", "DiagnosticError"):
        gist = f"{error.type}: {gist.removeprefix(f'{error.type}: ') or error.python[0].code}"
    if len(gist) > _LONGEST_GIST:
        gist = re.sub(r"(?<=.{30})[,;] [a-zA-Z ]{8}.*", "", gist)
    return textwrap.shorten(gist, _LONGEST_GIST, placeholder=" …")


def title(what: str, failure: Failure, culprit: str | None, case: Case | None = None) -> str:
    signature, config = failure.signature, case.config if case else Config()
    if case and config.ill_typed:
        what = f"{case.program.operators[0]}, where {flaw(case.program)},"
    match signature.kind:
        case FailureKind.MISMATCH:
            symptom = _wrongness(config, failure)
        case FailureKind.ACCEPTS_INVALID:
            symptom = "passes type inference and is built"
        case FailureKind.INVALID_CODE:
            first = re.search(r"error(?: #\S+)?: (.*)", parse_error(failure.outcome.log).message)
            gist = textwrap.shorten(first[1] if first else signature.check, _LONGEST_GIST, placeholder=" …")
            symptom = f"gives source that {signature.site} rejects: {gist}"
        case FailureKind.CRASH:
            symptom = _crash(failure)
        case FailureKind.HANG:
            symptom = f"does not finish {'running' if failure.outcome.phase == Phase.RUN else 'compiling'}"
        case FailureKind.MEMORY:
            symptom = "runs out of memory"
        case _ if signature.check == "DiagnosticError":
            symptom = "becomes ill-typed during compilation"
        case _:
            symptom = f"fails: {complaint(failure)}"
    what += f" with {' and '.join(_option_names(config))}" * bool(config.options)
    what += f" for `{config.target}`" * (config.target != LLVM and bool(config.executor or config.targeted))
    what += f" {_scheduled(config.schedule)}" if config.schedule and config.executor else ""
    if earlier := _step_before(culprit, config):
        what = f"{what.rstrip(',')}, after {earlier},"
    what = f"{what.rstrip(',')}, exported and reloaded," if config.exported else what
    return f"{f'{culprit}: ' if culprit else ''}{what} {symptom}"


def _step_before(culprit: str | None, config: Config) -> str:
    """Reduction has shown that the culprit needs it."""
    names = [step.name for step in config.steps if step.name != "InferType"]
    return names[-2] if len(names) > 1 and names[-1] == culprit != names[-2] else ""


def _crash(failure: Failure) -> str:
    outcome, site = failure.outcome, failure.signature.site
    if heap_complaint(outcome.log):
        return "corrupts the heap"
    if site:
        return f"crashes with {outcome.signal} in {site.removeprefix('tvm::')}"
    return f"crashes with {outcome.signal}: {complaint(failure)}".removesuffix(": ")


def _scheduled(schedule: Schedule) -> str:
    if schedule.source != TE:
        return f"with a schedule from {schedule.source}"
    moves = ", ".join(dict.fromkeys(move.name for move in schedule.moves))
    return f"with a TE schedule ({moves})" if moves else "with a plain TE schedule"


def _wrongness(config: Config, failure: Failure) -> str:
    aspect, path = failure.signature.check, failure.difference.path if failure.difference else ()
    wrong = {"values": "wrong values", "structure": "a result of the wrong structure"}.get(
        aspect, f"the wrong {aspect}"
    )
    if config.twice:
        return "overwrites its input" if path[:1] == (0,) else f"gives {wrong} when it runs twice"
    if differentiates(config) and path[:1] == (1,):
        return "has a wrong gradient" if aspect == "values" else f"has a gradient of {wrong}"
    if failure.difference and failure.difference.is_lost_precision:
        return "has only the precision of float32"
    return "changes its type" if aspect == "type" else f"gives {wrong}"


def _option_names(config: Config) -> Iterator[str]:
    for name, value in config.options:
        has_fields = isinstance(value, dict) and "python" not in value  # that key holds source
        fields = {f"{name}.{field}": each for field, each in value.items()} if has_fields else {name: value}
        yield from (f"{path}=False" if each is False else path for path, each in fields.items())
