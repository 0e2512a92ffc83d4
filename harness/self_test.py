"""Checks that a TVM works at all, so that a broken one is one message and not a thousand findings."""

from collections.abc import Collection

import numpy as np

from harness.client import BrokenToolchain, Worker
from harness.outcome import Status
from program.case import Case, Config
from program.dialect import DIALECTS
from program.ir import RELAY, Kind, Node, Program
from program.types import TensorType

_INPUT = np.array([1, 2], "float32")


def simplest_case(dialect: str) -> Case:
    nodes = (
        Node(Kind.VAR, name="x", type=TensorType.of(_INPUT)),
        Node(Kind.CALL, (0, 0), DIALECTS[dialect].plain_operators["add"], type=TensorType.of(_INPUT)),
        Node(Kind.FUNCTION, (0, 1)),
    )
    return Case(Program(nodes, {"main": 2}, dialect=dialect), {"x": _INPUT})


SIMPLEST_CASE = simplest_case(RELAY)


def problem_with(worker: Worker, case: Case, config: Config) -> str:
    """Why the case does not get through the config, or nothing."""
    outcome = worker.run(case, config)
    return "" if outcome.status is Status.OK else outcome.complaint


def executor_problems(worker: Worker, only: Collection[str] = ()) -> dict[str, str]:
    """Why each executor that cannot add two vectors cannot. Raises `BrokenToolchain` if none can.

    The dialect's first executor is tried even where `only` leaves it out.
    """
    if "llvm" not in worker.build.targets:
        raise BrokenToolchain(f"{worker.build} was built without LLVM. Rebuild it with USE_LLVM=ON.")
    first, *others = DIALECTS[worker.build.dialect].executors
    problems, executors = {}, [first, *(name for name in others if name in only or not only)]
    for executor in executors:
        outcome = worker.run(simplest_case(worker.build.dialect), Config(executor))
        if outcome.status in (Status.TIMEOUT, Status.MEMORY):
            raise BrokenToolchain(f"Even adding two vectors passes the limit that --{outcome.status} sets.")
        if outcome.status is not Status.OK:
            problems[executor] = outcome.complaint
        elif not np.array_equal(outcome.result, _INPUT + _INPUT):
            problems[executor] = f"[1, 2] + [1, 2] gives {outcome.result}"
    if len(problems) == len(executors):
        raise BrokenToolchain(f"{worker.build} cannot even add two vectors: {problems[first]}")
    return problems
