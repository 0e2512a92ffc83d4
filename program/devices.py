"""What a config's target, tools and schedule add to its script, and which of them go together."""

from dataclasses import replace
from typing import Any

from program import schedules
from program.case import Config
from program.ir import RELAX, RELAY
from program.recipes import with_helpers
from program.targets import CLANG, LLVM, NVRTC, PYOPENCL, SANITIZERS, is_foreign, is_gpu, kind_of

BUILDERS = ("graph", "vm", "fused")  # the executors that can build for another machine
_CHECKS = {CLANG: ("opencl", "check_opencl"), NVRTC: ("cuda", "check_cuda")}
_REGISTER = {RELAY: "tvm.register_func", RELAX: "tvm.register_global_func"}


def definitions(config: Config, dialect: str) -> list[str]:
    """The lines that must come before the build."""
    if config.executor is None:
        return []
    set_up = [_hook(tool, dialect) for tool in _CHECKS if tool in config.tools]
    set_up += ["run_opencl_on_pocl()"] * (PYOPENCL in config.tools)
    set_up += ["forbid_fast_math()"] * (NVRTC in config.tools and config.runs)
    blocks = [with_helpers("\n".join(set_up), kind_of(config.target))] if set_up else []
    if SANITIZERS in config.tools:
        blocks.append(with_helpers("", "sanitizers", also_for="sanitized" if config.runs else "compile_c"))
    if config.schedule:
        blocks.append(schedules.definitions(config.schedule, config.target))
    return [f"\n{block}\n\n" for block in blocks if block]


def checking(tool: str, dialect: str) -> str:
    """Source after which every build has its device code checked by the tool."""
    return "import tvm\n" + with_helpers(_hook(tool, dialect), _CHECKS[tool][0])


def _hook(tool: str, dialect: str) -> str:
    kind, check = _CHECKS[tool]
    return f'{_REGISTER[dialect]}("tvm_callback_{kind}_postproc", {check}, override=True)'


def pass_options(config: Config) -> dict[str, Any]:
    options = schedules.pass_options(config.schedule) if config.schedule and config.executor else {}
    # C has no vector types, and TVM's own uses of this target turn them off too.
    return options | ({"tir.disable_vectorize": True} if SANITIZERS in config.tools else {})


def scopes(config: Config) -> list[str]:
    scope = schedules.scope(config.schedule) if config.schedule and config.executor else ""
    return [scope] if scope else []


def is_workable(config: Config) -> bool:
    """Whether the executor can build for the target under the schedule, and run if it is to."""
    if config.executor is None:
        return True
    if config.schedule and not schedules.suits(config.schedule, config.target):
        return False
    if kind_of(config.target) == "c":
        return config.executor == "graph" and (SANITIZERS in config.tools or not config.runs)
    is_elsewhere = is_gpu(config.target) or is_foreign(config.target)
    if is_elsewhere or config.schedule:
        return config.executor in BUILDERS and not (config.runs and is_foreign(config.target))
    return True


def retargeted(config: Config, target: str) -> Config:
    """The config for another target, with the tools that still apply."""
    return replace(config, target=target, tools=config.tools * (kind_of(target) == kind_of(config.target)))


def plain(config: Config) -> Config:
    """The config for `llvm`, with the default schedule."""
    return replace(retargeted(config, LLVM), schedule=None)


def controls(config: Config) -> dict[str, Config]:
    """The configs that tell whether a fault is particular to the target or the schedule, by their wording."""
    found = {}
    if config.executor and config.target != LLVM:
        found["with the target `llvm`" + " and the default schedule" * bool(config.schedule)] = plain(config)
    if config.executor and config.schedule:
        found["with the default schedule"] = replace(config, schedule=None)
    return found


def requirements(config: Config) -> tuple[str, ...]:
    """What its script needs besides TVM and NumPy."""
    names = {CLANG: ("clang",), PYOPENCL: ("pyopencl", "pocl"), SANITIZERS: ("c++",), NVRTC: ("NVRTC",)}
    return tuple(name for tool in config.tools for name in names[tool])
