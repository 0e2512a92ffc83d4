"""Shrinks the target towards `llvm`, and the schedule towards the default."""

from collections.abc import Iterator
from dataclasses import replace

from minimizer.reductions.graph import chunks
from minimizer.subject import Subject
from program.case import Case, Config
from program.devices import plain, retargeted
from program.schedules import smaller_moves
from program.targets import plainer_targets

_FIRST_SEEDS = 3


def plainer_device(subject: Subject) -> Iterator[Case]:
    """`opencl -device=mali` becomes `opencl`, and `split, reorder, vectorize` becomes `vectorize`."""
    case, config = subject.case, subject.case.config
    yield under(case, plain(config))
    yield case.configured(schedule=None)
    yield from (under(case, retargeted(config, target)) for target in plainer_targets(config.target))
    if schedule := config.schedule:
        for dropped in chunks(range(len(schedule.moves))):
            moves = tuple(move for place, move in enumerate(schedule.moves) if place not in dropped)
            yield case.configured(schedule=replace(schedule, moves=moves))


def plainer_moves(subject: Subject) -> Iterator[Case]:
    """`split(s, stage=3, loop=5, factor=8)` becomes `split(s, stage=0, loop=1, factor=2)`."""
    case, config = subject.case, subject.case.config
    if not config.runs:
        yield from (case.configured(tools=config.tools[:count]) for count in range(len(config.tools)))
    if schedule := config.schedule:
        yield from (case.configured(schedule=replace(schedule, seed=seed)) for seed in range(_FIRST_SEEDS))
        for place, move in enumerate(schedule.moves):
            for smaller in smaller_moves(move):
                moves = (*schedule.moves[:place], smaller, *schedule.moves[place + 1 :])
                yield case.configured(schedule=replace(schedule, moves=moves))


def under(case: Case, config: Config) -> Case:
    return replace(case, configs=(config, *case.configs[1:]))
