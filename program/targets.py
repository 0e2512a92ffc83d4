"""What a target's name says about it, and the targets that a campaign visits when it is given none."""

import platform
import re
from collections.abc import Iterator
from dataclasses import dataclass

LLVM = "llvm"
CLANG, PYOPENCL, SANITIZERS, NVRTC = "clang", "pyopencl", "sanitizers", "NVRTC"
CHECKERS = {
    "opencl": CLANG,
    "cuda": NVRTC,
}  # by the kind of target: the tool that compiles its source with no device
# Each has the instructions of those before it.
X86_VARIANTS = ("llvm -mcpu=core-avx2", "llvm -mcpu=skylake-avx512", "llvm -mcpu=cascadelake")
AARCH64 = "llvm -mtriple=aarch64-linux-gnu"
RISCV = "llvm -mtriple=riscv64-linux-gnu -mabi=lp64d -mattr=+m,+a,+f,+d,+c"
BUILT_BY_DEFAULT = {  # with their weights
    AARCH64: 1,
    f"{AARCH64} -device=arm_cpu -mattr=+neon": 2,
    f"{AARCH64} -device=arm_cpu -mattr=+neon,+v8.2a,+dotprod": 2,
    RISCV: 1,
    "c": 3,
    "opencl": 4,
    "opencl -device=mali": 2,
    "opencl -device=adreno": 1,
    "metal": 1,
}
_GPU_KINDS = ("opencl", "cuda", "metal", "vulkan", "rocm", "nvptx", "webgpu")


@dataclass(frozen=True)
class Device:
    """A target, and how far it can be taken on this machine."""

    target: str
    runs: bool = False
    tools: tuple[str, ...] = ()  # as in `Config`
    weight: int = 1


def kind_of(target: str) -> str:
    found = re.search(r'"kind": ?"(\w+)"|^\s*([\w/-]+)', target)
    return (found[1] or found[2]) if found else ""


def is_gpu(target: str) -> bool:
    return kind_of(target) in _GPU_KINDS


def option_of(target: str, name: str) -> str:
    found = re.search(rf'(?:-{name}=|"{name}": ?")([^\s"]+)', target)
    return found[1] if found else ""


def as_data(target: str) -> object:
    """Current TVM takes a dictionary where older ones take `llvm -mcpu=core-avx2`."""
    kind, *words = target.split()
    if not words or kind.startswith("{"):
        return target
    options: dict[str, object] = {"kind": kind}
    for name, _, value in (word.lstrip("-").partition("=") for word in words):
        is_list = name in ("mattr", "keys", "libs")
        options[name] = value.split(",") if is_list else int(value) if value.isdigit() else value or True
    return options


def is_foreign(target: str) -> bool:
    """Whether it is for another kind of processor than this machine's."""
    triple = option_of(target, "mtriple")
    return bool(triple) and not triple.replace("arm64", "aarch64").startswith(platform.machine())


def traits(target: str) -> frozenset[str]:
    """What sets it apart from `llvm`. A fault of one target is expected on all that have its traits."""
    if target in X86_VARIANTS:
        return frozenset(each.split()[1] for each in X86_VARIANTS[: X86_VARIANTS.index(target) + 1])
    return frozenset(word for each in target.split() for word in _split_attributes(each)) - {LLVM}


def _split_attributes(word: str) -> list[str]:
    name, _, values = word.partition("=")
    return [f"{name}={value}" for value in values.split(",")] if name == "-mattr" else [word]


def plainer_targets(target: str) -> Iterator[str]:
    """`llvm`, and then others with some of its traits, plainest first."""
    yield from (LLVM, kind_of(target))
    if target in X86_VARIANTS:
        yield from X86_VARIANTS
    elif not target.startswith("{"):
        yield from (each for each in BUILT_BY_DEFAULT if traits(each) < traits(target))
        yield re.sub(r" -(device|keys)=\S+", "", target)


def tensor_intrinsics(target: str) -> str:
    """The modules of `tvm.tir.tensor_intrin` that MetaSchedule may ask for, as source."""
    if kind_of(target) == "cuda":
        return '"cuda"'
    if kind_of(target) != LLVM or target in (LLVM, X86_VARIANTS[0]) or "riscv" in target:
        return ""
    return '"arm_cpu"' if re.search("aarch64|arm", target) else '"x86"'
