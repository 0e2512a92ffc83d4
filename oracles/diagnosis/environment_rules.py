"""Failures that go away once something is installed, rebuilt or configured. The first match counts."""

import re

from oracles.diagnosis.failure import Failure
from oracles.diagnosis.rule import Rule
from oracles.tvm_text import GOT_TENSOR

_REBUILD = "Turn on {1:option} in config.cmake and rebuild TVM, or use a build or a target that is available."
_SAME_BUILD = (
    "Rebuild TVM in a clean folder, and make PYTHONPATH, TVM_LIBRARY_PATH and LD_LIBRARY_PATH name that one "
    "build and the libraries that it was linked with."
)
_OLD_AST = (
    "This TVM needs `ast.Num` and its kin, which Python 3.14 removed. Its hybrid scripts, such as the shape "
    "functions, then take every literal for None.",
    "Use Python 3.13 or earlier, or an environment of relayfuzz's, which puts them back: `--python relay`, "
    "or `relayfuzz toolchain create NAME --with WHEEL`.",
)
_WHICH_PYTHON = "`python -c 'import sys, tvm; print(sys.executable, tvm.__file__)'`"
_CONTRIB = "cudnn|cublaslt|cublas|cblas|mkl|dnnl|miopen|rocblas|thrust|nnpack|cutlass|curand|random|sort|mps"
_CODEGENS = "dnnl|tensorrt|cutlass|arm_compute_lib|clml|bnns|mrvl|vitis_ai|cmsisnn"
_COMPILERS = r"nvcc|ptxas|cc|c\+\+|(?:[\w.-]+-)?(?:gcc|g\+\+|clang|clang\+\+)(?:-\d+)?|ld\.lld|xcrun"

ENVIRONMENT_RULES = [
    Rule(
        r"No module named '?tvm'?(?: |$)",
        "The interpreter that ran the script has no TVM. An IDE or a notebook often runs another "
        "interpreter than the terminal does.",
        f"Run {_WHICH_PYTHON} where TVM works, and select that interpreter in the IDE or with --python. "
        "A source build also needs its python folder in PYTHONPATH.",
    ),
    Rule(
        r"cannot import name '(?:te|topi|runtime|ir|IRModule)' from 'tvm'"
        r"|module 'tvm' has no attribute '(?:te|ir|target|IRModule|cpu|runtime|__version__)'"
        r"|No module named 'tvm\.(?:contrib|runtime|ir)'|'tvm' is not a package"
        r"|from 'tvm' \(unknown location\)|partially initialized module 'tvm'",
        "What Python imports as `tvm` is not a current Apache TVM. The PyPI package `tvm` is unrelated, and "
        "a file or a folder of that name also hides the real one. {error}",
        f"See what it is with {_WHICH_PYTHON}. Then `pip uninstall tvm` or rename the file, and install TVM.",
    ),
    Rule(
        r"cannot import name '?(relay|autotvm|auto_scheduler)'? from 'tvm'"
        r"|No module named '?tvm\.(relay|autotvm|auto_scheduler)(?:'| |$)"
        r"|module 'tvm\.te' has no attribute '(create_schedule)'"
        r"|cannot import name '(graph_executor)' from 'tvm\.contrib'",
        "This TVM has no `{1}`. TVM 0.20 removed Relay, TE schedules and their tuners. (The unrelated PyPI "
        "package `tvm` fails in the same way.)",
        "Use TVM 0.19 or older (`--python relay`), or port the script to Relax and TensorIR.",
    ),
    Rule(
        r"cannot import name 'tir' from 'tvm'|No module named 'tvm\.tir'"
        r"|module 'tvm' has no attribute 'tir'",
        "This TVM has no `tir`. Current TVM has `tvm.tirx` and `tvm.s_tir` in its place. (The unrelated PyPI "
        "package `tvm` fails in the same way.)",
        "Use the version of TVM that the script was written for, or port the script.",
    ),
    Rule(
        r"cannot import name 'relax' from 'tvm'|No module named 'tvm\.relax'",
        "This TVM is too old to have Relax.",
        "Use a current TVM, such as the `apache-tvm` wheel: `relayfuzz toolchain create relax`.",
    ),
    Rule(
        r"Cannot find (?:the files|librar(?:y|ies))\b.*tvm",
        "TVM's Python package cannot find its library, libtvm.",
        "Build TVM, and set TVM_LIBRARY_PATH to the folder that holds the library.",
    ),
    Rule(
        r"(libcuda\.so[.\d]*): cannot open shared object",
        "The NVIDIA driver's library {1} is missing.",
        "Install the driver. A container needs access to the GPU, as with `docker run --gpus all`.",
    ),
    Rule(
        r"([\w.+-]{1,80}): cannot open shared object file|Library not loaded: (\S+)",
        "The shared library {1} cannot be found.",
        "Install it, or add its folder to LD_LIBRARY_PATH.",
    ),
    Rule(
        r"version [`']((?:GLIBC|CXXABI)[\w.]+)' not found",
        "A library needs {1}, which the C or C++ runtime in use is too old to have.",
        "Update libstdc++ (conda ships its own, often older), or rebuild TVM on this system.",
    ),
    # A symbol that is missing from generated code is the code generator's doing.
    Rule(
        r"(?:libtvm\w*\.so|^ImportError: \S+): undefined symbol: (\S+)",
        "A library was built against another version of what it loads: {1} is undefined.",
        _SAME_BUILD,
    ),
    Rule(
        r"registered more than once|inconsistency in registered CommandLine options",
        "Two copies of LLVM are loaded in one process, as when TVM meets PyTorch or Numba.",
        'Rebuild TVM with USE_LLVM="llvm-config --link-static" and HIDE_PRIVATE_SYMBOLS=ON.',
    ),
    Rule(
        r"module 'numpy' has no attribute|was removed in the NumPy|numpy\.dtype size changed"
        r"|multiarray failed to import",
        "The installed NumPy does not suit this TVM or another package. {error}",
        "Install the NumPy that they were made for: often `numpy<2`, or `numpy<1.24` for an old TVM.",
        lambda failure: not failure.raised_by_script(),
    ),
    Rule(
        r"cannot import name '(?:Num|Str|NameConstant)' from 'ast'"
        r"|module 'ast' has no attribute '(?:Num|Str)'|hybrid scripts, which this TVM can parse only",
        *_OLD_AST,
    ),
    Rule(
        r"All indices are supposed to be constants|The data type should be an str|NoneType",
        *_OLD_AST,
        lambda failure: bool(re.search(r"python3\.(1[4-9]|[2-9]\d)/\S*/te/hybrid/parser\.py", failure.text)),
    ),
    Rule(
        GOT_TENSOR,
        "TOPI passes on a NumPy scalar, and TVM takes it for a tensor, as it does from NumPy 2.6 on. {error}",
        "Install `numpy<2.6` beside this TVM, or use `--python relax`.",
        lambda failure: "/tvm/topi/" in failure.text,
    ),
    # Current TVM keeps its CUDA runtime in a library of its own, and does not say when loading it failed.
    Rule(
        r"CUDA runtime is not linked into this build|Device API cuda is not enabled",
        "TVM has no CUDA runtime loaded. The NVIDIA driver or libcudart may be all that is missing.",
        "Check `nvidia-smi` and that libcudart is on LD_LIBRARY_PATH. Otherwise rebuild with USE_CUDA.",
        lambda failure: "tvm_ffi" in failure.text or "not linked" in failure.message,
    ),
    Rule(
        r"Source module cannot execute, to get executable module build TVM with '(\w+)' runtime",
        "This TVM generates device source ({1}), but was built without the runtime that runs it.",
        "Rebuild it with that runtime, such as USE_OPENCL=ON.",
    ),
    Rule(
        r"\b(?:target|codegen)\.build[._](\w+) is not enabled|(?:Device API|Target) (\w+) is not enabled"
        r"|Loader of .{0,40}?loadbinary_(\w+)\W+is not present|global function \W?target\.build\.(\w+)"
        r"|Binary was created using \{?(\w+)\}? but a loader of that name is not registered"
        r"|module 'tvm\.target\.\w+' has no attribute '(llvm)_"
        r"|^RuntimeError: (LLVM) version is not available",
        "This TVM was built without {1}.",
        _REBUILD,
    ),
    Rule(
        rf"Cannot find (?:global )?function tvm\.contrib\.({_CONTRIB})\b"
        rf"|(?:codegen tool for|Cannot find global function) rela[yx]\.ext\.({_CODEGENS})\b"
        r"|Cannot find global function tvm\.(graph_executor_debug|graph_executor|graph_runtime)\.create"
        r"|Please (?:set|compile with) (?:'\(|-D)?USE_(\w+)",
        "This TVM was built without {1}.",
        _REBUILD,
    ),
    Rule(
        r"--> \S*/(relay/std/\w+\.rly):1:1",
        "This installation of TVM lacks {1}.",
        "Copy it from TVM's source, or use a source build.",
    ),
    Rule(
        r"No module named '?(?!tvm\b)(\w+)",
        "The Python module {1} is not installed for the interpreter that ran the script.",
        "Run `python -m pip install {1:package}` with that interpreter. If the module is your own, check its "
        "spelling and PYTHONPATH.",
    ),
    Rule(
        r"^(?:Attribute|Import|ModuleNotFound|Value|OS|TVM|Internal|Runtime|Type|Syntax)Error",
        "TVM fails while it is imported, so its Python files, its library and the interpreter do not match. "
        "{error}",
        _SAME_BUILD,
        Failure.importing,
    ),
    Rule(
        rf"No such file or directory: '(?:\S*/)?({_COMPILERS})'|\b({_COMPILERS}): (?:command )?not found"
        r"|(?i:cannot find (cuda|clang))\b",
        "The compiler or toolkit {1} is not installed, or not on PATH.",
        "Install it and add its folder to PATH. An IDE may start with another PATH than the terminal.",
    ),
    Rule(
        r"Unsupported gpu architecture|invalid value for --gpu-architecture|unsupported GNU version"
        r"|no kernel image is available|CUDA_ERROR_(?:NO_BINARY_FOR_GPU|UNSUPPORTED_PTX_VERSION)"
        r"|CUDA_ERROR_INVALID_IMAGE",
        "The CUDA toolkit, the driver, the host compiler and the target's architecture do not match: {0}.",
        "Set the target's -arch to the GPU's compute capability, and use a toolkit that supports it and is "
        "no newer than the driver (compare `nvcc --version` with `nvidia-smi`).",
    ),
    Rule(
        r"(?:cannot|could not) open source file \"((?:cuda|mma|nv)[\w./]*)\"|(cuda\w*\.h): No such file",
        "The CUDA compiler cannot find the toolkit's header {1}.",
        "Install the toolkit's headers and set CUDA_PATH to its folder.",
    ),
    Rule(
        r"driver version is insufficient|no CUDA-capable device|invalid device ordinal|No OpenCL device"
        r"|CUDA_ERROR_(?:NO_DEVICE|SYSTEM_DRIVER_MISMATCH)|CL_(?:DEVICE|PLATFORM)_NOT_FOUND"
        r"|VK_ERROR_INCOMPATIBLE_DRIVER",
        "There is no usable GPU or driver: {0}.",
        "Check with `nvidia-smi` or `clinfo`, update the driver, and check the device's number and "
        "CUDA_VISIBLE_DEVICES.",
    ),
    Rule(
        r"error: \"?(Half|Double) precision floating point not supported",
        "The OpenCL device lacks {1} precision.",
        "Use float32, or another device.",
    ),
    Rule(
        r"No available targets are compatible with (?:this )?triple",
        "The LLVM in this TVM has no back end for the target's triple. {error}",
        "Check -mtriple, or set USE_LLVM to an LLVM that was built with that back end.",
    ),
    Rule(
        r"Cannot request \S+ after|Connect to \S+ failed|^(?:URLError|ConnectionRefusedError)",
        "A server, an RPC tracker or a device cannot be reached. {error}",
        "Check that it runs, and its address, port and key.",
    ),
    Rule(
        r"No space left on device|^PermissionError|Read-only file system",
        "A file cannot be written or read. {error}",
        "Free some space or mend the permissions. TVM also writes to TMPDIR and ~/.tvm.",
    ),
    Rule(
        r"^(?:FileNotFound|IO)Error: .*?No such file or directory: (.+)|^ValueError: cannot find file (.+)",
        "The file {1} does not exist.",
        "Create it or correct its path. A relative path starts at the folder where the script is run.",
        lambda failure: not failure.called_back(),
    ),
]
