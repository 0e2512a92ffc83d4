"""Checks that a TVM works at all, so that a broken one is one message and not a thousand findings."""

from __future__ import annotations

import numpy as np

from harness.client import BrokenToolchain, Worker
from harness.outcome import Status
from program.case import EXECUTORS, Case, Config
from program.ir import Kind, Node, Program
from program.types import TensorType

_INPUT = np.array([1, 2], "float32")
SIMPLEST_CASE = Case(
    Program(
        (
            Node(Kind.VAR, name="x", type=TensorType.of(_INPUT)),
            Node(Kind.CALL, (0, 0), "add", type=TensorType.of(_INPUT)),
            Node(Kind.FUNCTION, (0, 1)),
        ),
        {"main": 2},
    ),
    {"x": _INPUT},
)


def problem_with(worker: Worker, case: Case, config: Config) -> str:
    """Why the case does not get through the config, or nothing."""
    outcome = worker.run(case, config)
    return "" if outcome.status is Status.OK else outcome.complaint


def executor_problems(worker: Worker) -> dict[str, str]:
    """Why each executor that cannot add two vectors cannot. Raises `BrokenToolchain` if none can."""
    if "llvm" not in worker.build.targets:
        raise BrokenToolchain(f"{worker.build} was built without LLVM. Rebuild it with USE_LLVM=ON.")
    problems = {}
    for executor in EXECUTORS:
        outcome = worker.run(SIMPLEST_CASE, Config(executor))
        if outcome.status in (Status.TIMEOUT, Status.MEMORY):
            raise BrokenToolchain(f"Even adding two vectors passes the limit that --{outcome.status} sets.")
        if outcome.status is not Status.OK:
            problems[executor] = outcome.complaint
        elif not np.array_equal(outcome.result, _INPUT + _INPUT):
            problems[executor] = f"[1, 2] + [1, 2] gives {outcome.result}"
    if len(problems) == len(EXECUTORS):
        raise BrokenToolchain(f"{worker.build} cannot even add two vectors: {problems[EXECUTORS[0]]}")
    return problems
