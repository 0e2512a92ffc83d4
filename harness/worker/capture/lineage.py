"""Remembers which steps led to a module, without copying or lifting anything until it is needed."""

from __future__ import annotations

import collections
from dataclasses import dataclass
from typing import Any, Callable, Hashable

from .recorder import Saved

Steps = Callable[[], "list[dict[str, Any]]"]  # describes what one hand-over did to a module

_MOST_REMEMBERED, _LONGEST = 32, 200  # modules, steps


class Snapshot(Saved):
    """A module as it is now. Passes and scripts change modules in place, but never their functions."""

    def __init__(self, lift: Callable[[], Any], functions: dict[str, Any], addresses: dict[str, int]) -> None:
        super().__init__(lift)
        self.functions, self.key = functions, frozenset(addresses.items())

    @property
    def param_names(self) -> list[str]:
        return [
            str(getattr(param, "name_hint", None) or param.name) for param in self.functions["main"].params
        ]


@dataclass
class Lineage:
    earliest: Snapshot
    steps: tuple[Steps, ...]
    last: Snapshot

    def origins(self, further: Steps = list) -> list[dict[str, Any]]:
        """The modules that a replay can start from, each with the steps that then remain."""
        starts = [(self.earliest, self.steps)] + [(self.last, ())] * bool(self.steps)
        return [
            {
                "@": "Origin",
                "module": module,
                "steps": [step for describe in (*steps, further) for step in describe()],
            }
            for module, steps in starts
        ]


class Lineages:
    def __init__(self, snapshot: Callable[..., Snapshot]) -> None:
        self._snapshot = snapshot
        self._known: collections.OrderedDict[Hashable, Lineage] = collections.OrderedDict()

    def of(self, module: Any, main: Any = None) -> Lineage:
        snapshot = self._snapshot(module, main)
        return self.find(snapshot.key) or self.remember(snapshot.key, Lineage(snapshot, (), snapshot))

    def find(self, key: Hashable) -> Lineage | None:
        if key in self._known:
            self._known.move_to_end(key)
        return self._known.get(key)

    def remember(self, key: Hashable, lineage: Lineage) -> Lineage:
        self._known[key] = lineage
        if len(self._known) > _MOST_REMEMBERED:
            self._known.popitem(last=False)
        return lineage

    def extend(self, lineage: Lineage, steps: Steps, result: Any) -> None:
        if len(lineage.steps) < _LONGEST:
            last = self._snapshot(result)
            self.remember(last.key, Lineage(lineage.earliest, (*lineage.steps, steps), last))
