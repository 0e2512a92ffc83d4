"""Finds out how far each target can be taken with the TVM under test, on this machine."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harness.client import Worker
from harness.outcome import Outcome, Status
from harness.self_test import SIMPLEST_CASE, simplest_case
from program.case import Config
from program.devices import BUILDERS
from program.dialect import DIALECTS
from program.ir import RELAY
from program.operators.spec import literal
from program.script import Phase
from program.targets import (
    CHECKERS,
    CLANG,
    LLVM,
    NVRTC,
    PYOPENCL,
    SANITIZERS,
    Device,
    as_data,
    is_foreign,
    is_gpu,
    kind_of,
    option_of,
)

_FEATURES = 'result = " ".join(map(str, tvm.target.codegen.llvm_get_cpu_features(tvm.target.Target({}))))'
_INSTRUCTIONS = re.compile(r"avx|amx|fma|f16c|sse4|xop|gfni")
REMEDIES = {
    CLANG: "install clang (`apt-get install clang`)",
    PYOPENCL: "install PoCL (`apt-get install pocl-opencl-icd`), and pyopencl for the Python under test "
    "(`pip install pyopencl`)",
    SANITIZERS: "install a C++ compiler with its sanitizers (`apt-get install g++`)",
    NVRTC: "install NVRTC for the Python under test "
    "(`pip install nvidia-cuda-nvrtc nvidia-cuda-cccl nvidia-cuda-runtime cuda-bindings`)",
}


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
    if is_gpu(target):
        return _gpu(worker, target)
    if kind_of(target) == "c":
        problem = _remedy(worker, Config(target=target, tools=(SANITIZERS,)))
        return Support(Device(target, not problem, (SANITIZERS,) * (not problem)), "", problem, problem)
    problem = host_problem(worker, target) or _problem(worker, Config(target=target))
    return Support(Device(target, not problem), cannot_run=problem)


def build_problem(worker: Worker, target: str) -> str:
    outcome = _add_vectors(worker, Config(target=target, runs=False))
    if outcome.status is Status.OK:
        # TVM goes on with a generic processor.
        unknown = re.search(r"(`-mcpu=\S+`) is not valid", outcome.log)
        return f"its LLVM does not know {unknown[1]}; check the spelling" if unknown else ""
    kind = kind_of(target)
    if f"target.build.{kind}" in outcome.log or (kind == "cuda" and kind not in worker.build.targets):
        return f"this TVM does not generate {kind}; use --python relax, or a build with USE_{kind.upper()}=ON"
    if outcome.status is Status.SIGNAL and is_foreign(target):
        triple = option_of(target, "mtriple")
        return f"its LLVM has no back end for {triple}; use --python relax, or a TVM with a full LLVM"
    return f"it cannot add two vectors: {outcome.complaint}"


def host_problem(worker: Worker, target: str) -> str:
    """Why this processor cannot run code for an LLVM target."""
    if is_foreign(target):
        return "it is for another kind of processor"
    if kind_of(target) != LLVM or target == LLVM:
        return ""
    features = worker.execute([(Phase.SETUP, _FEATURES.format(literal(as_data(target))))]).result
    if features is None:
        return "this TVM cannot say which instructions it needs"
    present = {_spelled(flag) for flag in Path("/proc/cpuinfo").read_text().split()}
    lacking = sorted(f for f in features.split() if _INSTRUCTIONS.match(f) and _spelled(f) not in present)
    return f"this processor lacks {', '.join(lacking[:4])}" if lacking else ""


def _spelled(feature: str) -> str:
    return re.sub(r"[-_.]", "", feature)


def checker_for(worker: Worker, kind: str) -> str | None:
    """A TVM with Relay that generates CUDA also compiles it as it builds."""
    return None if kind == "cuda" and worker.build.dialect == RELAY else CHECKERS.get(kind)


def _gpu(worker: Worker, target: str) -> Support:
    checker, cannot_check = checker_for(worker, kind_of(target)), None
    tools: tuple[str, ...] = ()
    if checker:
        cannot_check = _remedy(worker, Config(target=target, runs=False, tools=(checker,)))
        tools = (checker,) * (not cannot_check)
    # TVM's own runtime comes first.
    cannot_run = _problem(worker, Config(target=target, tools=tools))
    if cannot_run and kind_of(target) == "opencl" and worker.build.dialect == RELAY:
        cannot_run = _remedy(worker, Config(target=target, tools=(*tools, PYOPENCL)))
        tools += (PYOPENCL,) * (not cannot_run)
    elif cannot_run:
        cannot_run = f"it needs a device, its driver, and a TVM with its runtime. Now: {cannot_run}"
    return Support(Device(target, not cannot_run, tools), "", cannot_check, cannot_run)


def _remedy(worker: Worker, config: Config) -> str:
    """It blames the last of the config's tools."""
    problem = _problem(worker, config)
    return problem and f"{REMEDIES[config.tools[-1]]}. Now: {problem}"


def _add_vectors(worker: Worker, config: Config) -> Outcome:
    dialect = DIALECTS[worker.build.dialect]
    executor = next(name for name in BUILDERS if name in dialect.executors)
    return worker.run(simplest_case(dialect.name), replace(config, executor=executor))


def _problem(worker: Worker, config: Config) -> str:
    outcome = _add_vectors(worker, config)
    if outcome.status is not Status.OK:
        return outcome.complaint
    given = SIMPLEST_CASE.inputs["x"]
    is_right = not config.runs or np.array_equal(outcome.result, given + given)
    return "" if is_right else f"[1, 2] + [1, 2] gives {outcome.result}"
