"""Finds out how far each target can be taken with the TVM under test, on this machine."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harness.client import Worker
from harness.outcome import Status
from harness.self_test import SIMPLEST_CASE
from program.case import Config
from program.operators.spec import literal
from program.script import Phase
from program.targets import CLANG, LLVM, PYOPENCL, SANITIZERS, Device, is_foreign, kind_of, option_of

_FEATURES = 'result = " ".join(map(str, tvm.target.codegen.llvm_get_cpu_features(tvm.target.Target({}))))'
_INSTRUCTIONS = re.compile(r"avx|amx|fma|f16c|sse4|xop|gfni")
_INSTALL_CLANG = "install clang (`apt-get install clang`)"
_INSTALL_POCL = (
    "install PoCL (`apt-get install pocl-opencl-icd`), and pyopencl for the Python under test "
    "(`pip install pyopencl`)"
)
_INSTALL_SANITIZERS = "install a C++ compiler with its sanitizers (`apt-get install g++`)"


@dataclass(frozen=True)
class Support:
    """Each text says what stands in the way, and what to do about it. It is empty where nothing does."""

    device: Device
    cannot_build: str = ""
    cannot_check: str | None = None  # None where there is no source for another compiler to check
    cannot_run: str = ""


def support(worker: Worker, target: str) -> Support:
    if problem := build_problem(worker, target):
        return Support(Device(target), problem, None, problem)
    kind = kind_of(target)
    if kind == "opencl":
        return _opencl(worker, target)
    if kind == "c":
        problem = _remedy(worker, Config(target=target, tools=(SANITIZERS,)), _INSTALL_SANITIZERS)
        return Support(Device(target, not problem, (SANITIZERS,) * (not problem)), "", problem, problem)
    problem = host_problem(worker, target) or _problem(worker, Config(target=target))
    return Support(Device(target, not problem), cannot_run=problem)


def build_problem(worker: Worker, target: str) -> str:
    outcome = worker.run(SIMPLEST_CASE, Config(target=target, runs=False))
    if outcome.status is Status.OK:
        # TVM goes on with a generic processor.
        unknown = re.search(r"(`-mcpu=\S+`) is not valid", outcome.log)
        return f"its LLVM does not know {unknown[1]}; check the spelling" if unknown else ""
    kind = kind_of(target)
    if f"target.build.{kind}" in outcome.log or (kind == "cuda" and kind not in worker.build.targets):
        return f"this TVM does not generate {kind}; name a build with USE_{kind.upper()}=ON with --python"
    if outcome.status is Status.SIGNAL and is_foreign(target):
        triple = option_of(target, "mtriple")
        return f"its LLVM has no back end for {triple}; name a TVM with a full LLVM with --python"
    return f"it cannot add two vectors: {outcome.complaint}"


def host_problem(worker: Worker, target: str) -> str:
    """Why this processor cannot run code for an LLVM target."""
    if is_foreign(target):
        return "it is for another kind of processor"
    if kind_of(target) != LLVM or target == LLVM:
        return ""
    features = worker.execute([(Phase.SETUP, _FEATURES.format(literal(target)))]).result
    if features is None:
        return "this TVM cannot say which instructions it needs"
    present = {_spelled(flag) for flag in Path("/proc/cpuinfo").read_text().split()}
    lacking = sorted(f for f in features.split() if _INSTRUCTIONS.match(f) and _spelled(f) not in present)
    return f"this processor lacks {', '.join(lacking[:4])}" if lacking else ""


def _spelled(feature: str) -> str:
    return re.sub(r"[-_.]", "", feature)


def _opencl(worker: Worker, target: str) -> Support:
    checked = Config(target=target, runs=False, tools=(CLANG,))
    cannot_check = _remedy(worker, checked, _INSTALL_CLANG)
    tools: tuple[str, ...] = (CLANG,) * (not cannot_check)
    running = Config(target=target, tools=tools)
    if not _problem(worker, running):  # TVM has a runtime of its own, and a device for it
        return Support(Device(target, True, tools), "", cannot_check)
    cannot_run = _remedy(worker, replace(running, tools=(*tools, PYOPENCL)), _INSTALL_POCL)
    device = Device(target, not cannot_run, tools + (PYOPENCL,) * (not cannot_run))
    return Support(device, "", cannot_check, cannot_run)


def _remedy(worker: Worker, config: Config, remedy: str) -> str:
    problem = _problem(worker, config)
    return problem and f"{remedy}. Now: {problem}"


def _problem(worker: Worker, config: Config) -> str:
    outcome = worker.run(SIMPLEST_CASE, config)
    if outcome.status is not Status.OK:
        return outcome.complaint
    given = SIMPLEST_CASE.inputs["x"]
    is_right = not config.runs or np.array_equal(outcome.result, given + given)
    return "" if is_right else f"[1, 2] + [1, 2] gives {outcome.result}"
