"""The one ordering by which a case is simpler than another."""

import re
from typing import Any

import numpy as np

from oracles.trigger import ANY_OPERATOR
from program.case import Case, Config, Schedule
from program.dialect import dialect_of
from program.estimate import leaves
from program.ir import Kind, Node, Program, subpatterns
from program.targets import traits
from program.types import DTYPES, tensors

_NEUTRAL_NAME = re.compile(r"main|[xyzwpf]\d*|")
ARBITRARY_VALUES = 6


def complexity(case: Case) -> tuple[int, ...]:
    nodes, dialect = case.program.nodes, dialect_of(case.program)
    plain_operators = (ANY_OPERATOR, *dialect.plain_operators.values())  # they say the least about a fault
    calls = [nodes[index] for index in case.program.calls]
    values = arrays(case)
    sources = [
        tensor for node in nodes if node.kind in (Kind.VAR, Kind.CONST) for tensor in tensors(node.type)
    ]
    names = [*case.program.functions, *(node.name for node in nodes if node.kind is Kind.VAR)]
    return (
        len(calls),
        sum(_rank(call.name, plain_operators) for call in calls),
        sum(node.kind not in (Kind.VAR, Kind.CONST) for node in nodes),
        len(case.preamble),
        *_config_complexity(case.config),
        sum(node.kind is Kind.CONST for node in nodes),
        case.config.gives_values,
        _rank(case.config.executor, dialect.executors),
        case.config.opt_level,
        len(nodes),
        _size_of_data_types(case.program),
        sum(len(node.int64_sizes) for node in nodes),
        sum(call.attrs_type is not None for call in calls),
        sum(len(node.attrs) for node in nodes),
        sum(tensor.shape.count(None) for tensor in sources),
        sum(tensor.shape.count(0) for node in nodes for tensor in tensors(node.type)),
        sum(_rank(dtype, DTYPES) for dtype in (*(t.dtype for t in sources), *_named_dtypes(calls))),
        sum(array.size for array in values),
        sum(abs(array.ndim - 1) for array in values),
        sum(_magnitude(value) for call in calls for value in call.attrs.values()),
        sum(map(value_complexity, values)),
        (by_use := params_by_first_use(case.program)) != sorted(by_use),
        sum(not _NEUTRAL_NAME.fullmatch(name) for name in names),
        sum(name != neutral_name(place) for place, name in enumerate(case.inputs)),
    )


def neutral_name(place: int) -> str:
    return "xyzw"[place] if place < 4 else f"x{place}"


def arrays(case: Case) -> list[np.ndarray]:
    """Every input and constant."""
    inputs = [leaf for leaf in leaves(tuple(case.inputs.values())) if leaf is not None]
    return inputs + [node.value for node in case.program.nodes if node.value is not None]


def value_complexity(array: np.ndarray) -> int:
    flat = array.reshape(-1)
    if (flat == 1).all():
        return 0
    if array.dtype == bool or not flat.any():
        return 1
    if flat[0] == 1 and (flat == np.arange(1, flat.size + 1)).all():
        return 2
    sample = flat[:1000].astype(np.float64)  # enough to tell, and a model's weights are large
    with np.errstate(all="ignore"):
        if (sample == np.round(sample)).all():
            return 3 if np.abs(sample).max() < 10 else 4
        return 5 if (np.round(sample, 2).astype(array.dtype) == flat[:1000]).all() else ARBITRARY_VALUES


def _size_of_data_types(program: Program) -> int:
    declared = (1 + len(fields) for each in program.definitions for _, fields in each.constructors)
    patterns = (node.attrs["pattern"] for node in program.nodes if node.kind is Kind.CLAUSE)
    return sum(declared) + sum(part != ("any",) for pattern in patterns for part in subpatterns(pattern))


def _config_complexity(config: Config) -> tuple[int, ...]:
    return (
        config.executor is not None,
        len(config.steps),
        sum(step.name != "InferType" for step in config.steps),  # most other passes run it too
        config.sequential + config.targeted + config.exported + config.twice + config.checked,
        sum(step.source.count(mark) for step in config.steps for mark in "=(,"),
        len(config.bound),
        len(traits(config.target)),
        len(config.target),
        len(config.tools),
        *_schedule_complexity(config.schedule),
        len(config.disabled) + len(config.required) + len(config.options),
    )


def _schedule_complexity(schedule: Schedule | None) -> tuple[int, int, int]:
    if schedule is None:
        return 0, 0, 0
    return 1, len(schedule.moves), schedule.seed + sum(sum(move.values) for move in schedule.moves)


def params_by_first_use(program: Program) -> list[int]:
    used = [param for param in program.params if program.users[param]]
    return sorted(used, key=lambda p: (program.users[p][0], program.nodes[program.users[p][0]].args.index(p)))


def _rank(value: Any, order: tuple[str, ...]) -> int:
    return order.index(value) if value in order else len(order)


def _named_dtypes(calls: list[Node]) -> list[str]:
    return [value for call in calls for name, value in call.attrs.items() if "dtype" in name and value]


def _magnitude(value: Any) -> int:
    if isinstance(value, tuple):
        return sum(1 + _magnitude(item) for item in value)
    if isinstance(value, float):
        return len(repr(value)) + (value not in (0, 1))
    return 2 * abs(value) + (value < 0) if isinstance(value, int) else 0
