"""Mistakes in the script. The first match counts.

TVM's own faults raise most of these messages too, so a rule also asks the stack who made the call.
"""

import re

from oracles.diagnosis.failure import Failure
from oracles.diagnosis.rule import Rule

TYPE_ERROR = (
    r"(Incompatible broadcast type .{1,200}?\) and \w+\(.{1,200}?\w\)(?=[ ;]|$))"
    r"|(data types \w+ and \w+ do not match)"
    r"|In particular (`[^`]+` does not match `[^`]+`)"
    r"|(unable to unify: `[^`]+` and `[^`]+`)"
    r"|(tensor type `[^`]+` has \d+ dimensions, while `[^`]+` has \d+ dimensions)"
    r"|(relay\.concatenate requires all tensors .*)|(the function is provided too \w+ arguments[^;]*)"
)
KERNEL_ARGUMENT = (
    r"(?<![\w.])([\w.]+\.(?:shape\[\d+\]|ndim|dtype) (?:has an unsat|is expected|on argument).*)"
)

_CHECK_TYPES = (
    "Mend the operands with a reshape or a cast. If the module passes relay.transform.InferType() as it was "
    "written, a pass has spoiled it and the fault is TVM's."
)
_USE_VM = 'Use the vm: relay.vm.compile, or create_executor("vm", ...).'
_CHECK_NAME = "Check the spelling, and that the script was written for this version of TVM."
_CHECK_CALL = "Compare the call with the function's signature in this version of TVM."


def _own_kernel(failure: Failure) -> bool:
    """The script passed the arrays itself. An executor also passes those that TVM allocated."""
    executor = r"fused_|VirtualMachine|Interpreter::|Graph(Runtime|Executor)|/(vm|graph_\w+|interpreter)\.py"
    return failure.outside_passes() and not re.search(executor, failure.text)


def _placed_by_script(failure: Failure) -> bool:
    """The vm moves arrays between devices by itself."""
    return failure.outside_passes() and "VirtualMachine" not in failure.text


def _in_type_relation(failure: Failure) -> bool:
    """A relation that refuses gives a reason. One that merely trips, or lacks a feature, is at fault."""
    tripped = re.search(r"Downcast|nullptr|Divide by zero|[Ss]upport|implement|Index|: ?$", failure.message)
    return not tripped and "TypeSolver::Solve" in failure.text and failure.first_type_check()


def _in_relax_builder(failure: Failure) -> bool:
    """Relax checks each call as the script adds it."""
    by_tvm = not failure.outside_passes() or failure.compiling() or "/frontend/" in failure.text
    lacking = re.search(r"support(s|ed)?\b", failure.message)
    return not (by_tvm or lacking) and "tvm::relax::Infer" in failure.text


def _own_text(failure: Failure) -> bool:
    """Text that TVM's printer has just written must parse."""
    return failure.outside_passes() and not re.search(r"astext\(|AsText|\(str\(|ImportFromStd", failure.text)


def _misspelt_attribute(failure: Failure) -> bool:
    # In a function, the object may be a node that a rewrite did not expect.
    at_top = failure.place.endswith("<module>")
    return failure.raised_by_script() and (at_top or "Did you mean" in failure.message)


SCRIPT_RULES = [
    Rule(
        r"^(?:Syntax|Indentation|Tab)Error",
        "The script is not valid Python. {error}",
        "Mend the line that the traceback shows.",
        Failure.direct,
    ),
    Rule(
        r"^(?:Name|UnboundLocal)Error",
        "A typo or a missing import in {place}. {error}",
        "Correct the name, or import or define it first.",
        Failure.raised_by_script,
    ),
    Rule(
        r"^AttributeError: '?module\b|^ImportError: cannot import name|No module named '?tvm\.",
        "The script uses a name that does not exist. {error}",
        f"{_CHECK_NAME} A submodule needs an import of its own.",
        Failure.raised_by_script,
    ),
    Rule(
        r"^AttributeError: .* has no attribute",
        "The script uses an attribute that does not exist. {error}",
        _CHECK_NAME,
        _misspelt_attribute,
    ),
    Rule(
        r"^TypeError: .*(?:unexpected keyword|positional arg|multiple values|keyword-only|not callable)",
        "A call in {place} has the wrong arguments. {error}",
        _CHECK_CALL,
        Failure.raised_by_script,
    ),
    Rule(
        r"^TypeError: (?:unsupported operand|can only concatenate|.* is not (?:subscriptable|iterable))",
        "The script misuses a Python value. {error}",
        "Mend the line that the traceback shows.",
        _misspelt_attribute,
    ),
    Rule(
        r"Don't know how to (?:handle|convert) type <class '([\w.]+)'>",
        "The script passes TVM a {1}, which it does not take.",
        "Wrap an array in tvm.nd.array for a kernel, and in relay.const for a Relay operator.",
        Failure.direct,
    ),
    Rule(
        r"error while converting .* unknown (?:data ?|d)?type `?(\w+)|Target kind \"(\S+)\" is not defined"
        r"|Cannot recognize '(\S+)'\. Cand|Invalid config option '(\S+)'|unknown execution strategy: (\w+)",
        "TVM knows no dtype, target, option or executor called `{1}`.",
        _CHECK_NAME,
        lambda failure: failure.outside_passes() and "PassNode" not in failure.text,
    ),
    Rule(
        r"In function transform\.RunPass\(.*error while converting argument 1",
        "A pass was applied to something that is no IRModule.",
        "Wrap a function or an expression in tvm.IRModule.from_expr.",
        Failure.outside_passes,
    ),
    Rule(
        r"In function ([\w.]+)\(.*error while converting argument (\d+)",
        "Argument {2} of {1}, counted from 0, has the wrong type.",
        f"{_CHECK_CALL} A number needs relay.const to be an operand.",
        Failure.direct,
    ),
    Rule(
        r"\.device_type has an unsatisfied constraint: \(?1 ==|device_type need to be 1\b"
        r"|\.device_type on argument .* expected cpu\b",
        "The kernel was built for cpu, but was called with arrays on another device, such as cuda or opencl.",
        "Create the arrays and the executor on tvm.cpu(), or build for their device.",
        _placed_by_script,
    ),
    Rule(
        r"\.device_type has an unsatisfied constraint: \(?(\d+) ==|device_type need to be (\d+)"
        r"|Assert fail: \(?(?:dev_type == (\d+)|(\d+) == ).*\.device_type has an unsatisfied"
        r"|\.device_type on argument .* expected (\w+)",
        "The kernel was built for {1:device}, but was called with arrays on another device, most likely cpu, "
        "which is the default.",
        "Create the arrays and the executor on {1:device}, as in tvm.nd.array(data, device).",
        _placed_by_script,
    ),
    Rule(
        KERNEL_ARGUMENT,
        "An array has not the shape or dtype that the kernel was built for: {1}",
        "Pass the arrays in the order given to tvm.build, with the shapes and dtypes of the placeholders. "
        "NumPy's default is float64.",
        _own_kernel,
    ),
    Rule(
        r"fused_\w+\.p\d+\.dtype is expected to be (b?float\d+)",
        "An input is not of the dtype {1} that the program declares.",
        'Convert it with .astype("{1}"). NumPy\'s default is float64.',
        Failure.outside_passes,
    ),
    Rule(
        r"(num_args should be \d+|Expected \d+ arguments? when calling.*|Expect arg\[\d+\] to be \w+)",
        "The kernel was called with the wrong number or kind of arguments: {1}.",
        "Pass one tvm.nd.array for each tensor given to tvm.build, outputs included.",
        _own_kernel,
    ),
    Rule(
        r"array shape do not match the shape of NDArray (\(.*?\)) vs (\(.*?\))",
        "An array of shape {1} was given where {2} is needed.",
        "Reshape the input, or build the program for its shape.",
        Failure.outside_passes,
    ),
    Rule(
        r"\((\d+) vs\. (\d+)\) ?: TVMArrayCopyFrom\w+: ",
        "An input of {1} bytes was given where {2} are needed, or the reverse.",
        "Give it the shape and dtype that the program declares.",
        lambda failure: "set_input" in failure.text and failure.direct(),
    ),
    Rule(
        r"Could not find '.*' in graph's inputs|Input has not been set for function|< input_nodes_\.size\(\)"
        r"|number of provided parameters doesn't match|match the number of provided parameters"
        r"|insufficient arguments, expected|duplicate argument supplied|< outputs_\.size\(\)"
        r"|Invoking function main expects",
        "The script's inputs or outputs do not match the program's, in name or in number. {error}",
        'Give one input for each of mod["main"].params that is not bound as a constant.',
        lambda failure: not failure.compiling(),
    ),
    Rule(
        r"ErrorContext\(fn=main, loc=param\[\d+\], param=(\w+),",
        "The input for `{1}` is not what the program declares. {error}",
        "Give it the shape and dtype of its annotation. NumPy's default is float64.",
        Failure.outside_passes,
    ),
    Rule(
        r"^(?:Value|Type)Error: (?:In ir\.Op\(.*?support_level=\d+\), )?(.*)",
        "The program is ill-typed: {1}",
        "Mend the operands with a reshape or a cast.",
        _in_relax_builder,
    ),
    Rule(
        r"contains free variables: (\[.*?\])(?: |$)",
        "A function uses variables that are not among its parameters: {1}",
        "List them, as in relay.Function(relay.analysis.free_vars(body), body).",
        # The same complaint about what `gradient` or a rewrite has just returned is not the script's doing.
        lambda failure: failure.direct() and not re.search(r"gradient\(|\.visit\(|rewrite\(", failure.text),
    ),
    Rule(TYPE_ERROR, "The program is ill-typed: {1}", _CHECK_TYPES, Failure.first_type_check),
    Rule(
        r"Check failed: (.*)",
        "The program is ill-typed. An operator refuses its operands or attributes: {1}",
        _CHECK_TYPES,
        _in_type_relation,
    ),
    Rule(
        r"has not populated the checked_type|Cannot find global var \"",
        "The script asks a module for what it does not hold yet. {error}",
        "Check the name, and run relay.transform.InferType() before reading a type.",
        Failure.direct,
    ),
    Rule(
        r"error: (.+?) --> (\S+)",
        "The Relay text does not parse, at {2}: {1}",
        "Mend the text. If TVM printed it, unchanged, the fault is TVM's.",
        lambda failure: _own_text(failure) and "Pass" not in failure.text and "/parser" in failure.text,
    ),
    Rule(
        r"Graph Executor only supports static graphs|Cannot allocate memory symbolic tensor shape",
        "The graph executor does not take dynamic shapes.",
        f"{_USE_VM} Or make every shape static.",
    ),
    Rule(
        r": if is not supported|Expression not found in storage map.*\bref(?:_read|_write)?\("
        r"|Graph executor does not support|Only functions supported by custom codegen"
        r"|TVM only support calls to primitive functions",
        "The graph executor does not take control flow, references or calls to other functions.",
        _USE_VM,
    ),
    Rule(
        r"FTVMCompute is not registered for op",
        "The script registers a schedule for an operator that has no compute function yet.",
        "Call register_compute before registering the schedule.",
    ),
    Rule(
        r"Memory verification failed|Did you forget to bind",
        "The schedule is for a GPU, but leaves a loop that is bound to no thread.",
        'Bind the outer loops of each stage to te.thread_axis("blockIdx.x") and "threadIdx.x".',
        Failure.by_hand,
    ),
    Rule(
        r"(Operate on iter var .*|Same axis can not appear more .*|Cannot (?:vectorize|split) on \w+"
        r"|Cannot bind \w+ to thread|Cannot find the (?:operation|axis) .*|Can only fuse iterations .*"
        r"|Cannot specify compute_at for scan updates|Invalid Schedule.*"
        r"|Cannot find the Realization point .*)|^ScheduleError: .*Error message: (.*)",
        "TVM refuses the schedule: {1}",
        "Use the axes that the last split or fuse returned, keep reductions serial or use rfactor, and list "
        "every placeholder among the arguments.",
        Failure.by_hand,
    ),
    Rule(
        r"Cannot use and / or / not operator to Expr|Need to provide \d+ index in tensor",
        "A tensor expression is malformed. {error}",
        "Give one index for each dimension, and use te.if_then_else, te.all and te.any for conditions.",
        Failure.direct,
    ),
]
