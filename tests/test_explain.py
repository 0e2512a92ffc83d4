"""`tests/logs` holds real output of TVM 0.19, and of 0.27 where the name has `relax` or `ipython`.

Paths are replaced and long native frames are cut. Messages that need other builds or hardware are typed in.
"""

import textwrap
from pathlib import Path

import pytest

from oracles.diagnosis import diagnose
from tests.commands import assert_refused, run

LOGS = Path(__file__).parent / "logs"

REAL = {
    "cuda_not_built": ("environment", "USE_CUDA"),
    "blas_not_built": ("environment", "USE_BLAS"),
    "no_tvm": ("environment", "IDE", "sys.executable"),
    "no_compiler": ("environment", "aarch64-linux-gnu-g++", "PATH"),
    "hybrid_script_on_python_314": ("environment", "ast.Num", "3.13"),
    "no_file": ("environment", "weights.npz"),
    "no_package": ("environment", "pip install onnxx"),
    "nvcc_architecture": ("environment", "-arch"),
    "error_in_handler": ("environment", "USE_CUDA", "only follows"),
    "relax_no_relay": ("environment", "0.20"),
    "relax_numpy_scalars": ("environment", "numpy<2.6"),
    "relax_no_tir": ("environment", "tirx"),
    "relax_vulkan_not_built": ("environment", "USE_VULKAN"),
    "relax_no_cuda_runtime": ("environment", "driver", "USE_CUDA"),
    "wrong_device": ("script", "opencl", "cpu"),
    "relax_wrong_device": ("script", "opencl", "cpu"),
    "kernel_shape": ("script", "a.shape[0]"),
    "kernel_dtype": ("script", "float32"),
    "kernel_count": ("script", "should be 2"),
    "graph_input_shape": ("script", "(3, 5)", "(4, 5)"),
    "vm_input_dtype": ("script", 'astype("float32")'),
    "relax_input_dtype": ("script", "float32", "float64"),
    "ill_typed_build": ("script", "[4, 5]", "[3, 7]"),
    "ill_typed_vm": ("script", "float32", "int32"),
    "ill_typed_convolution": ("script", "(4, 5, 3, 3)", "(4, 3, 3, 3)"),
    "ill_typed_reshape": ("script", "(4,5)", "(3,3)"),
    "relax_ill_typed": ("script", "int64(5)", "int64(7)"),
    "free_variable": ("script", "Var(x", "free_vars"),
    "unknown_operator_in_text": ("script", "does not parse", "addd"),
    "graph_with_if": ("script", "control flow", "vm"),
    "unbound_gpu_loop": ("script", "threadIdx.x"),
    "vectorized_reduction": ("script", "Cannot vectorize"),
    "missing_index": ("script", "2 index"),
    "syntax_error": ("script", "not valid Python"),
    "undefined_name": ("script", "typo", "nme"),
    "schedule_before_compute": ("script", "register_compute"),
    "wrong_keyword": ("script", "axes"),
    "pass_without_module": ("script", "from_expr"),
    "vm_level_0": ("tvm", "ToANormalForm"),
    "no_shape_function": ("tvm", "shape function for sin"),
    "invalid_llvm": ("tvm", "invalid LLVM IR"),
    "pass_spoils_types": ("tvm", "while a pass"),
    "pass_frees_variable": ("tvm", "free variables"),
    "strategy_asserts": ("tvm", "conv2d_transpose_strategy_cpu"),
    "relax_lowering": ("tvm", "bitwise_and"),
    "segfault_with_c_stack": ("tvm", "Segmentation fault"),
    "segfault": ("tvm", "Segmentation fault"),
    "vm_input_shape": ("unknown", "Either an input"),
    "ill_typed_in_sequence": ("unknown", "float32", "int32", "InferType"),
    "custom_pass_attribute": ("unknown", "custom pass", "in rewrite"),
    "custom_pass_name": ("unknown", "custom pass", "in rewrite"),
    "custom_mutator": ("unknown", "custom pass", "in visit_call"),
    "comparison": ("unknown", "comparison"),
    "bare_assert": ("unknown", "not known"),
}
OTHER_PRINTERS = {
    "pytest_long": ("script", "[4, 5]", "[3, 7]"),
    "pytest_short": ("script", "rellu"),
    "pytest_custom_pass": ("unknown", "custom pass", "in rewrite"),
    "ipython": ("script", "a.shape[0]"),
}


def log(name):
    return (LOGS / f"{name}.txt").read_text()


def assert_diagnosed(text, fault, *words):
    diagnosis = diagnose(text)
    assert diagnosis.fault == fault, diagnosis
    for word in words:
        assert word in str(diagnosis)


def mailed(text):
    lines = (
        textwrap.wrap(line.strip(), 66, break_long_words=False, break_on_hyphens=False) or [""]
        for line in text.splitlines()
    )
    quoted = "".join(f"> > {piece}\n" for pieces in lines for piece in pieces)
    return f"On Monday, someone wrote:\n> Any idea?\n{quoted}"


def prefixed(margin):
    return lambda text: "".join(margin + line for line in text.splitlines(keepends=True))


PASTINGS = {
    "as printed": str,
    "mailed": mailed,
    "windows": lambda text: "\ufeff" + text.replace("/", "\\").replace("\n", "\r\n"),
    "coloured": lambda text: "".join(f"\x1b[1;31m{line}\x1b[0m\n" for line in text.splitlines()),
    "ci": prefixed("2024-03-05T09:41:07.1234567Z "),
    "journal": prefixed("Mar  5 09:41:07 builder python[812]: "),
    "indented": prefixed("    "),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "after chatter": lambda text: "Warning: Device API cuda is not enabled\nloading the model\n" + text,
}


@pytest.mark.parametrize("pasting", PASTINGS)
@pytest.mark.parametrize("name", REAL)
def test_real_logs(name, pasting):
    assert_diagnosed(PASTINGS[pasting](log(name)), *REAL[name])


@pytest.mark.parametrize("pasting", ["as printed", "windows", "ci"])
@pytest.mark.parametrize("name", OTHER_PRINTERS)
def test_pytest_and_ipython(name, pasting):
    assert_diagnosed(PASTINGS[pasting](log(name)), *OTHER_PRINTERS[name])


def traceback(error, *places):
    frames = "".join(
        f'  File "{file}", line 7, in {function}\n    step()\n'
        for file, function in (place.split(":") for place in ("/home/me/tvm/model.py:<module>", *places))
    )
    return f"Traceback (most recent call last):\n{frames}{error}\n"


TVM = "/home/me/tvm/python/tvm"
IMPORT = (f"{TVM}/__init__.py:<module>", f"{TVM}/_ffi/base.py:_load_lib")
CALL = f"{TVM}/_ffi/_ctypes/packed_func.py:__call__"
BUILD = (f"{TVM}/relay/build_module.py:build", CALL)
LOWERING = (*BUILD, f"{TVM}/topi/x86/conv2d.py:schedule")
NVRTC = "Check failed: compile_res == NVRTC_SUCCESS (6 vs. 0) : "


def old_error(message, function="TVMFuncCall"):
    return (
        "tvm._ffi.base.TVMError: Traceback (most recent call last):\n"
        f"  [bt] (0) /home/me/tvm/build/libtvm.so({function}+0x61) [0x7f01]\n"
        f'  File "/home/me/tvm/src/somewhere.cc", line 12\nTVMError: {message}'
    )


@pytest.mark.parametrize(
    ("error", "places", "fault", "word"),
    [
        (
            "RuntimeError: Cannot find the files.\nList of candidates:\n/lib/libtvm.so",
            IMPORT,
            "environment",
            "TVM_LIBRARY_PATH",
        ),
        (
            "OSError: libLLVM.so.22: cannot open shared object file: No such",
            IMPORT,
            "environment",
            "libLLVM.so.22",
        ),
        ("OSError: libcuda.so.1: cannot open shared object file: No such", IMPORT, "environment", "driver"),
        ("OSError: /lib/libtvm.so: undefined symbol: _ZN4llvm3Foo", IMPORT, "environment", "another version"),
        (
            "OSError: libstdc++.so.6: version `GLIBCXX_3.4.30' not found",
            IMPORT,
            "environment",
            "GLIBCXX_3.4.30",
        ),
        (
            "AttributeError: module 'tvm.ir._ffi_api' has no attribute 'X'",
            IMPORT,
            "environment",
            "do not match",
        ),
        ("AttributeError: module 'numpy' has no attribute 'bool'.", LOWERING, "environment", "numpy<"),
        ("AttributeError: module 'numpy' has no attribute 'onez'", (), "script", "onez"),
        ("ImportError: cannot import name 'te' from 'tvm' (/env/tvm/__init__.py)", (), "environment", "PyPI"),
        ("ModuleNotFoundError: No module named 'PIL'", (), "environment", "pillow"),
        (
            old_error("Check failed: bf != nullptr: Target llvm is not enabled"),
            BUILD,
            "environment",
            "USE_LLVM",
        ),
        (
            old_error("Check failed: allow_missing: Device API gpu is not enabled."),
            [CALL],
            "environment",
            "USE_CUDA",
        ),
        (
            "ValueError: Cannot find global function tvm.contrib.cudnn.conv.forward",
            LOWERING,
            "environment",
            "USE_CUDNN",
        ),
        (old_error("CUDA: no CUDA-capable device is detected"), [CALL], "environment", "nvidia-smi"),
        (old_error("Assert fail: (dev_type == 2), device_type need to be 2"), [CALL], "script", "cuda"),
        (
            old_error("Assert fail: (8 == n), Argument arg0.shape[0] has an unsatisfied constraint"),
            [CALL],
            "script",
            "arg0.shape[0]",
        ),
        (
            old_error(NVRTC),
            BUILD,
            "unknown",
            "architecture",
        ),
        (
            old_error(NVRTC + 'k.cu(9): error: identifier "half5" is undefined'),
            BUILD,
            "tvm",
            "half5",
        ),
        (
            old_error(NVRTC + 'k.cu(1): catastrophic error: cannot open source file "cuda_fp16.h"'),
            BUILD,
            "environment",
            "cuda_fp16.h",
        ),
        (
            old_error("OpenCL build error for device=0x1 <kernel>:2:5: error: unknown type name 'bool4'"),
            [CALL],
            "tvm",
            "bool4",
        ),
        ("NameError: name 'cfg' is not defined", LOWERING, "tvm", "conv2d.py"),
        ("TypeError: pack() got an unexpected keyword argument 'lanes'", LOWERING, "tvm", "conv2d.py"),
        ("AttributeError: module 'tvm.topi.x86' has no attribute 'pack'", LOWERING, "tvm", "conv2d.py"),
        (old_error("Cannot vectorize on CommReduce"), (*LOWERING, CALL), "tvm", "conv2d.py"),
        (old_error("Memory verification failed with the following errors:"), BUILD, "tvm", "Memory"),
        (
            old_error(
                "data types int64 and int32 do not match",
                "tvm::relay::transform::FunctionPassNode::operator()",
            ),
            BUILD,
            "tvm",
            "int64",
        ),
        (
            "NameError: name 'axis' is not defined",
            [f"{TVM}/relay/frontend/onnx.py:convert"],
            "unknown",
            "axis",
        ),
        (
            "AttributeError: 'Tuple' object has no attribute 'op'",
            ["/srv/vendor.py:rewrite"],
            "unknown",
            "'op'",
        ),
        ("ValueError: something new", (), "unknown", "not known"),
    ],
)
@pytest.mark.parametrize("pasting", ["as printed", "mailed"])
def test_the_stack_decides(error, places, fault, word, pasting):
    assert_diagnosed(PASTINGS[pasting](traceback(error, *places)), fault, word)


def test_a_message_without_its_traceback():
    assert_diagnosed(
        "Check failed: (bf != nullptr) is false: target.build.metal is not enabled",
        "environment",
        "USE_METAL",
    )


def test_an_abort_at_exit_only_follows():
    abort = "terminate called after throwing an instance of 'dmlc::Error'\n  what():  pool.empty()\n"
    assert_diagnosed(log("wrong_device") + abort, "script", "The abort after it only follows")
    assert_diagnosed(abort, "tvm", "pool.empty()")


HANDLING = "\nDuring handling of the above exception, another exception occurred:\n\n"


@pytest.mark.parametrize("between", [HANDLING, "falling back on llvm\n"])
@pytest.mark.parametrize("later", ["invalid_llvm", "comparison", "pass_spoils_types", "segfault"])
def test_an_error_that_the_script_got_over_hides_no_fault(between, later):
    assert_diagnosed(log("cuda_not_built") + between + log(later), *REAL[later])


def test_a_typo_in_a_handler_hides_no_fault():
    assert_diagnosed(log("invalid_llvm") + HANDLING + log("undefined_name"), "tvm", "only follows")
    assert_diagnosed(log("bare_assert") + HANDLING + log("undefined_name"), "unknown")


def test_a_failed_lookup_is_not_the_first_error():
    assert_diagnosed(traceback("KeyError: 'cache'") + HANDLING + log("no_package"), *REAL["no_package"])


@pytest.mark.parametrize("noise", ["-", ">", " ", 'File "', "a.", "0", "> \n", "-" * 30 + "\n", "error: x\n"])
def test_a_huge_log(noise):
    filler = noise * (300_000 // len(noise)) + "\n"
    assert_diagnosed(filler + log("cuda_not_built") + filler, "environment", "USE_CUDA")


def test_the_command_reads_a_file_or_standard_input(tmp_path):
    path = tmp_path / "journal d'été.txt"
    path.write_bytes(b"\xef\xbb\xbfcaf\xe9\r\n" + log("cuda_not_built").encode())
    for result in (
        run("relayfuzz", "explain", path),
        run("relayfuzz", "explain", "-", input=log("cuda_not_built")),
    ):
        assert result.returncode == 0
        assert result.stdout.startswith("environment: ")
        assert "USE_CUDA" in result.stdout


@pytest.mark.parametrize(
    ("content", "word"), [(None, "No such file"), (b" \n", "empty"), (b"\x7fELF\0\0", "binary")]
)
def test_the_command_refuses_what_is_no_log(tmp_path, content, word):
    path = tmp_path / "log"
    if content:
        path.write_bytes(content)
    assert_refused(run("relayfuzz", "explain", path), 2, word)
