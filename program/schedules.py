"""The four sources of schedules, and the Python that applies one to every kernel of a build."""

from collections.abc import Iterator
from dataclasses import dataclass

from program.case import Move, Schedule
from program.operators.spec import python_call
from program.recipes import with_helpers
from program.targets import LLVM, is_gpu, kind_of, tensor_intrinsics

TE = "TE"
_TUNERS = {"AutoTVM": "SampledConfigs", "Ansor": "SampledSketches", "MetaSchedule": "sampled_traces"}
SOURCES = (*_TUNERS, TE)
_SWITCHES = {
    "Ansor": "relay.backend.use_auto_scheduler",
    TE: "relay.backend.use_auto_scheduler",
    "MetaSchedule": "relay.backend.use_meta_schedule",
}
EVOLVE = Move("evolve")  # the one move of Ansor and MetaSchedule: their mutators get a turn


@dataclass(frozen=True)
class Primitive:
    """A function of the recipe `te` or `te_gpu`. It does nothing where it would not be legal."""

    parameters: tuple[str, ...]
    most: int = 1  # times in one schedule
    on_cpu: bool = True
    on_gpu: bool = True


# In the order in which they are applied. TE wants the dataflow settled before the loops are changed, and a
# loop must not be split once a stage is attached to it.
PRIMITIVES = {
    "cache_write": Primitive(("stage",)),
    "cache_read": Primitive(("stage", "operand")),
    "inline": Primitive(("stage",), most=3),
    "rfactor": Primitive(("stage", "loop", "factor")),
    "reduce_across_threads": Primitive(("stage", "loop", "factor"), on_cpu=False),
    "split": Primitive(("stage", "loop", "factor"), most=3),
    "split_into": Primitive(("stage", "loop", "factor")),
    "reorder": Primitive(("stage", "loop"), most=2),
    "fuse": Primitive(("stage", "loop"), most=2),
    "vectorize": Primitive(("stage", "factor")),
    "unroll": Primitive(("stage", "loop", "factor")),
    "virtual_thread": Primitive(("stage",), on_gpu=False),
    "storage_align": Primitive(("stage", "factor")),
    "compute_at": Primitive(("stage", "loop"), most=3),
    "prefetch": Primitive(("stage", "loop"), on_gpu=False),
    "parallel": Primitive(("stage",), on_gpu=False),
}


def primitives_for(target: str) -> list[str]:
    names = (name for name, each in PRIMITIVES.items() if (each.on_gpu if is_gpu(target) else each.on_cpu))
    return [name for name in names if name != "prefetch" or kind_of(target) == LLVM]  # C has no such call


def sources_for(target: str) -> tuple[str, ...]:
    """The tuners know LLVM and GPUs. AutoTVM needs only templates, and TE serves any target."""
    return SOURCES if kind_of(target) == LLVM or is_gpu(target) else ("AutoTVM", TE)


def suits(schedule: Schedule, target: str) -> bool:
    moves = {move.name for move in schedule.moves} - {EVOLVE.name}
    return schedule.source in sources_for(target) and moves <= set(primitives_for(target))


def smaller_moves(move: Move) -> Iterator[Move]:
    for place, name in enumerate(PRIMITIVES[move.name].parameters if move.values else ()):
        for value in (2, 4) if name == "factor" else (0, 1):
            yield Move(move.name, (*move.values[:place], value, *move.values[place + 1 :]))


def pass_options(schedule: Schedule) -> dict[str, bool]:
    return {_SWITCHES[schedule.source]: True} if schedule.source in _SWITCHES else {}


def scope(schedule: Schedule) -> str:
    """The context manager in which the build happens, if it needs one."""
    if schedule.source == TE:
        return ""
    return python_call(_TUNERS[schedule.source], seed=schedule.seed, **{m.name: True for m in schedule.moves})


def definitions(schedule: Schedule, target: str) -> str:
    """What must come before the build."""
    if schedule.source != TE:
        loading = f"load_intrinsics({tensor_intrinsics(target)})" * (schedule.source == "MetaSchedule")
        return with_helpers(loading, "tuners", also_for=scope(schedule))
    calls = [
        python_call(move.name, "s", **dict(zip(PRIMITIVES[move.name].parameters, move.values, strict=True)))
        for move in schedule.moves
    ]
    calls += [python_call("bind_threads", "s", factor=1 << schedule.seed % 7)] * is_gpu(target)
    body = "".join(f"\n    {call}" for call in calls or ["pass"])
    return with_helpers(f"@schedule_kernels_with\ndef moves(s):{body}", "te", *["te_gpu"] * is_gpu(target))
