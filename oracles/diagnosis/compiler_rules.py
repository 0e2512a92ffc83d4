"""Failures that are TVM's, and those for which a log cannot tell. In each table the first match counts."""

import re

from oracles.diagnosis.failure import Failure
from oracles.diagnosis.rule import Rule
from oracles.diagnosis.script_rules import KERNEL_ARGUMENT, TYPE_ERROR

_REPORT = "Run `minimize` on the script to get a small reproducer and a report."
_CHECK_TYPES = (
    "Run relay.transform.InferType() on the module as it was written. If that fails, mend the program. "
    "If it passes, the fault is in a pass: run `minimize` on the script."
)


def _in_custom_code(failure: Failure) -> bool:
    return failure.called_back() and not failure.raised_by_tvm()


def _shows_tvm(failure: Failure) -> bool:
    return bool(re.search(r"libtvm|tvm::|/tvm/|TVM|llvm::|dmlc::", failure.text))


def _in_pass(failure: Failure) -> bool:
    return not failure.outside_passes() and "/frontend/" not in failure.text


INVALID_SOURCE_RULES = [
    Rule(
        r"(\S+) rejects the generated source:.*?error: (.{1,80})",
        "TVM's code generation wrote a kernel that {1} rejects: {2}",
        _REPORT,
    ),
    Rule(
        r"(OpenCL) build error.*?error: (.{1,200}?)(?: <kernel>| \^| \d+ errors? gen|$)"
        r"|(NVRTC|Compilation error).*?\(\d+\): error: ((?:identifier|no (?:operator|suitable|instance)"
        r"|more than one|class|expression must) .{1,200}?)(?: \w+\S*\(\d+\):| \d+ errors? det|$)",
        "TVM's code generation wrote a kernel that the device's compiler rejects ({1}): {2}",
        f"Read the kernel with lib.imported_modules[0].get_source(). {_REPORT}",
    ),
]

DOUBTFUL_RULES = [
    Rule(
        r"NVRTC_SUCCESS \(\d+ vs|NVRTC_ERROR_\w+|NVRTC compilation failed",
        "NVRTC could not compile the kernel, and its log does not show whether the setup or the source is "
        "wrong. {error}",
        "First check that the CUDA toolkit, the driver and the target's architecture (-arch) match. If they "
        "do, read the generated source: if it is invalid, the fault is TVM's.",
    ),
    Rule(
        r"CUDA_ERROR_INVALID_PTX|OpenCL build error|CL_BUILD_PROGRAM_FAILURE|Compilation error:",
        "The driver or an outside compiler rejected the generated code. {error}",
        "Check that the toolkit, the driver and the target's architecture match, then that the schedule "
        "stays within the device's shared memory, then the generated source.",
    ),
    Rule(
        r"LAUNCH_OUT_OF_RESOURCES|CUDALaunch Error: CUDA_ERROR_INVALID_VALUE|CL_INVALID_WORK_\w+_SIZE",
        "The kernel asks for more threads or registers than the device has. {error}",
        "Use fewer threads in a block, and a target that describes the device. If TVM chose the schedule for "
        "that target, the fault is TVM's.",
    ),
    Rule(
        r"out of memory|OUT_OF_MEMORY|bad_alloc|^\w*MemoryError|^Killed",
        "Memory ran out, or the process was killed. The machine may be too small, or TVM may run away.",
        "Try smaller shapes. If a small program does the same, run `minimize` on it.",
    ),
    Rule(
        r"^Illegal instruction|\bSIGILL\b|Fatal Python error: Illegal",
        "The processor met an instruction that it lacks, or a trap in generated code.",
        'Try the plain target "llvm", with no -mcpu or -mattr. If that fails too, run `minimize`.',
    ),
    Rule(
        r"^AssertionError: .*(?:Not equal to tolerance|Arrays are not|Mismatched elements)",
        "The script's comparison failed. A log cannot tell whether TVM or the expected values are wrong.",
        f"Check the reference and the tolerance. {_REPORT}",
        lambda failure: not failure.called_back(),
    ),
    Rule(
        "",
        "Code that is not TVM's own, such as a custom pass, failed while TVM ran it, in {place}. {error}",
        "Run `minimize` on the script to find the smallest program on which that code fails.",
        _in_custom_code,
    ),
    Rule(
        r"Memory verification failed",
        "A loop of a GPU kernel is bound to no thread. Relax leaves that to the pipeline that it is given.",
        f"Build with relax.get_default_pipeline(target). If the script does, the fault is TVM's. {_REPORT}",
        lambda failure: "/relax/" in failure.text,
    ),
    Rule(
        KERNEL_ARGUMENT,
        "A kernel got an array that it was not built for. Either an input differs from what the program "
        "declares, or TVM made a wrong intermediate: {1}",
        f"Compare the inputs with the parameters. If they agree, the fault is TVM's. {_REPORT}",
        Failure.outside_passes,
    ),
    Rule(
        TYPE_ERROR,
        "The type checker failed, and the log does not show whether a pass or an importer ran first: {1}",
        _CHECK_TYPES,
        lambda failure: not _in_pass(failure),
    ),
    Rule(
        r"^DiagnosticError",
        "TVM refused the program, and the log does not show who made it so. {error}",
        f"The reason is printed before the traceback. {_CHECK_TYPES}",
        lambda failure: (
            not _in_pass(failure)
            and not re.search(r"registered gradient|astext\(", failure.headline + failure.text)
        ),
    ),
]

TVM_RULES = [
    Rule(
        r"LLVM module verification failed with the following errors:? ?(.{0,200})",
        "TVM's code generation wrote invalid LLVM IR: {1}",
        _REPORT,
    ),
    Rule(
        r"cannot find ShapeFunc for ([\w.]+)",
        "TVM has no shape function for {1}, so it cannot compile it with a dynamic dimension.",
        f"Make the operand's shape static, or register a shape function. {_REPORT}",
    ),
    Rule(
        r"Calls out of a let block are not supported",
        "The vm does not work at opt_level 0, where TVM skips a pass that it needs.",
        'Add required_pass=["ToANormalForm"] to the PassContext, or raise the level.',
    ),
    Rule(TYPE_ERROR, "The program became ill-typed while a pass was at work: {1}", _REPORT),
    Rule(
        r"^(?:\w*NotImplemented\w*|OpAttributeUnImplemented)|does not have a registered gradient",
        "TVM lacks a feature that the program needs. {error}",
        f"Rewrite that part with other operators, or ask for the feature. {_REPORT}",
        lambda failure: not failure.frames or not failure.raised_by_script(),
    ),
    Rule(
        "",
        "The process crashed inside TVM. {error}",
        _REPORT,
        lambda failure: failure.crashed and _shows_tvm(failure),
    ),
    Rule(
        r"^(?!KeyboardInterrupt)",
        "TVM's own Python code failed while it worked on the program, in {place}. {error}",
        _REPORT,
        lambda failure: failure.called_back() and failure.raised_by_tvm(),
    ),
    Rule(
        r"^(?!KeyboardInterrupt)",
        "TVM failed an internal check on a program that it had accepted. {error}",
        _REPORT,
        lambda failure: (
            failure.compiling()
            and bool(re.search(r"tvm::|libtvm|\.(cc|h)\b", failure.text))
            and not failure.raised_by_script()
        ),
    ),
    Rule(
        r"^InternalError|Check failed: ",
        "One of TVM's internal checks failed. {error}",
        _REPORT,
        lambda failure: _shows_tvm(failure) and not (failure.frames and failure.direct()),
    ),
]

LAST_RESORT_RULES = [
    Rule(
        "",
        "The process crashed, and the log does not show where. {error}",
        f"Run it with `python -X faulthandler` to see the place. {_REPORT}",
        lambda failure: failure.crashed,
    ),
    Rule("", "The cause of this error is not known. {error}", _REPORT),
]
