"""Tells TVM's faults from what a schedule, a device or its tools may rightly refuse."""

import re

from harness.outcome import Outcome, Status
from oracles.tvm_text import parse_error
from program.case import Config
from program.schedules import pass_options
from program.script import Phase
from program.targets import PYOPENCL, option_of

_DEVICE_LIMIT = re.compile(
    r"Beyond the limits of the device|CL_INVALID_WORK_(GROUP|ITEM)_SIZE|CL_OUT_OF_(RESOURCES|HOST_MEMORY)"
    r"|precision floating point not supported by OpenCL"
)
# Our stand-in for the OpenCL runtime has no textures.
_NO_TEXTURES = re.compile(r"does not support allocate data space with specified memory scope|AllocNd")
_POCL_GAVE_UP = re.compile(r" in built_by_pocl$|(llvmopencl|pocl)\S*: .*Assertion|^LLVM ERROR", re.M)
# Each of these says what is wrong with the schedule.
_REFUSED_SCHEDULE = re.compile(
    r"ScheduleError|InstantiationError|Invalid [Ss]chedule|Cannot prefetch on trivial loop"
    r"|Failed to vectorize loop|Cannot unroll non-constant loop|Cannot insert syncs inside condition"
    r"|Can only handle constant size stack allocation|Bind have a unmet assertion|All states are invalid"
    r"|Cannot convert type \w+x\d+ to|do not yet support vector types"
)
# Under a tuner, a kernel for which nothing valid was drawn is left with a schedule that binds no threads.
_UNTUNED = re.compile(r"Memory verification failed|Cannot compile for GPU targets if no tuned schedule")


def is_mistake_in_moves(config: Config, outcome: Outcome) -> bool:
    """TE's primitives check their arguments in C++, so an error of Python's among the moves is our own."""
    if config.schedule is None or outcome.status is not Status.ERROR:
        return False
    error = parse_error(outcome.log)
    return not error.check_file and any(frame.function == "moves" for frame in error.python)


def is_excused(config: Config, outcome: Outcome) -> bool:
    """Whether a run that ended badly says nothing against TVM."""
    is_on_pocl = PYOPENCL in config.tools and outcome.phase in (Phase.RUN, Phase.EXIT)
    if outcome.status is Status.SIGNAL:
        # The machines of a cluster need not have the instructions of the one that was asked.
        lacks_instruction = outcome.signal == "SIGILL" and bool(option_of(config.target, "mcpu"))
        return lacks_instruction or (is_on_pocl and _POCL_GAVE_UP.search(outcome.log) is not None)
    if outcome.status in (Status.TIMEOUT, Status.MEMORY):
        # The time of a schedule that unrolls or recomputes is the schedule's own doing, and PoCL
        # compiles while it runs.
        return config.schedule is not None or is_on_pocl
    if outcome.status is not Status.ERROR or not (config.schedule or config.target != "llvm"):
        return False
    error = parse_error(outcome.log)
    text = f"{error.type}: {error.message}"
    if _DEVICE_LIMIT.search(text) or (is_on_pocl and _NO_TEXTURES.search(text)):
        return True
    if config.schedule is None:
        return False
    if is_mistake_in_moves(config, outcome):
        return True
    return bool(_REFUSED_SCHEDULE.search(text) or (pass_options(config.schedule) and _UNTUNED.search(text)))
