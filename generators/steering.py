"""Lets a guided campaign lean on the generator. Without one, a seed alone decides every draw."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from program.case import Config
from program.ir import Kind, Node
from program.types import tensors

_CHEAPEST = 0.15
_STEPS = 5  # in which a weight is scaled
_UNTRIED = 12  # how many times as often something is drawn that has not met a stage yet
BUILD = "build"


@dataclass(frozen=True)
class Steering:
    emphasis: Mapping[str, float] | None = None  # by the name of an operator, motif, pass or kind of case
    seen: collections.Counter[str] | None = None  # the `features` of the calls drawn so far
    costs: Mapping[str, float] = field(
        default_factory=dict
    )  # of a call of each operator, as shares of the mean
    stage: str = BUILD  # or the pass, target or schedule that the program is drawn for
    tried: Mapping[tuple[str, str], int] | None = None  # how often a stage has met a name
    drawn: set[str] = field(default_factory=set)  # collects the names that have gone into the case

    def emphasized(self, name: str, plain: float) -> int:
        return round(plain if self.emphasis is None else plain * _STEPS * self.emphasis.get(name, 1))

    def weight(self, name: str, plain: int) -> int:
        return self.emphasized(name, plain * self.freshness(name))

    def at(self, stage: str) -> Steering:
        return replace(self, stage=stage)

    def freshness(self, name: str) -> float:
        """Each stage has code of its own for many operators and motifs, and one visit reaches most of it."""
        return 1 if self.tried is None else 1 + _UNTRIED / (1 + self.tried.get((self.stage, name), 0)) ** 2

    def turns(self, operator: str, plain: int) -> int:
        """An operator's weight in a sweep. A cheap one gets more draws for the same time."""
        cost = max(self.costs.get(operator, 1), _CHEAPEST)
        return max(1, round(plain * _STEPS * self.freshness(operator) / cost**0.7))

    def rarest[T](self, operator: str, options: Sequence[T]) -> T:
        """Of some dtypes or ranks, the one that its first operand has had least often."""
        return min(options, key=lambda option: self.seen[f"{operator} 0:{option}"] if self.seen else 0)

    def novelty(self, found: Sequence[str]) -> float:
        """How rare the rarest features are."""
        counts = sorted(self.seen[feature] if self.seen else 0 for feature in found)
        return sum(1 / (1 + count) for count in counts[:3])


def stages_of(config: Config) -> list[str]:
    """What a program meets under this config, as `Steering.stage` names it."""
    built = [BUILD, config.target, *([config.schedule.source] if config.schedule else [])]
    return [step.name for step in config.steps] + built * bool(config.executor)


def features(nodes: Sequence[Node], index: int) -> list[str]:
    """What a fault in one operator may hinge on: a dtype, a rank, an attribute, or two of those together."""
    call = nodes[index] if nodes[index].kind is Kind.CALL else nodes[nodes[index].args[0]]
    operands = [tensor for arg in call.args for tensor in tensors(nodes[arg].type)]
    single = [
        f"{place}:{trait}"
        for place, each in enumerate(operands[:3])
        for trait in (each.dtype, len(each.shape))
    ]
    attributes = [f"{name}={kind}" for name, value in call.attrs.items() for kind in _kinds_of(value)]
    pairs = [f"{first} {other}" for first in single[:2] for other in attributes]
    return [f"{call.name} {feature}" for feature in (*single, *attributes, *pairs, " ".join(single[:2]))]


def _kinds_of(value: Any) -> Iterator[object]:
    if isinstance(value, tuple):
        yield f"{len(value)} values, {min(len(set(map(str, value))), 2)} different"
    elif isinstance(value, float):
        yield (value > 0) - (value < 0)
    else:
        yield max(-3, min(value, 4)) if isinstance(value, int) else value
