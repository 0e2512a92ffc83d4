"""Draws whole cases: a program, its inputs and the configs to try it under."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field, replace

from generators.programs import Vocabulary, draw_program
from program.case import EXECUTORS, OPT_LEVELS, Case, Config, can_execute
from program.choices import Choices
from program.operators.spec import Undefined
from program.types import tensors

_TRIES = 20
# The debug executor runs almost no passes, and level 3 adds the most.
_EXECUTOR_WEIGHTS = {"graph": 4, "vm": 4, "debug": 1}
_LEVEL_WEIGHTS = {0: 2, 1: 2, 2: 3, 3: 5, 4: 3}


@dataclass(frozen=True)
class Aim:
    """What a campaign is pointed at."""

    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    executors: tuple[str, ...] = EXECUTORS
    opt_levels: tuple[int, ...] = OPT_LEVELS


def numbered_case(seed: int, number: int, aim: Aim) -> Case:
    """The same three arguments give the same case, in any process."""
    return draw_case(Choices.seeded(seed, number), aim)


def draw_case(choices: Choices, aim: Aim) -> Case:
    """Raises `Undefined` if the aim leaves nothing to draw."""
    for _ in range(_TRIES):
        with contextlib.suppress(Undefined):
            case = draw_program(choices, aim.vocabulary)
            executors = [name for name in aim.executors if can_execute(name, case.program)]
            if executors:
                return replace(case, configs=_draw_configs(choices, case, executors, aim.opt_levels))
    raise Undefined("no program fits these operators, dtypes and executors")


def _draw_configs(
    choices: Choices, case: Case, executors: list[str], levels: tuple[int, ...]
) -> tuple[Config, ...]:
    """Two configs a program: the reference judges each alone, so a new program pays more than a third."""
    params = (case.program.nodes[param] for param in case.program.params)
    static = [param.name for param in params if all(tensor.is_static for tensor in tensors(param.type))]
    configs: list[Config] = []
    for _ in range(2):
        others = [name for name in executors if name not in (config.executor for config in configs)]
        executor = choices.weighted({name: _EXECUTOR_WEIGHTS[name] for name in others or executors})
        level = choices.weighted({level: _LEVEL_WEIGHTS[level] for level in levels})
        bound = tuple(sorted(choices.subset(static))) if choices.chance(0.35) else ()
        configs.append(Config(executor, level, bound))
    return tuple(dict.fromkeys(configs))
