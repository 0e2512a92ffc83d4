"""Keeps the cases that reach new code, and shifts effort to whatever still pays."""

import collections
import statistics
from collections.abc import Collection, Sequence

import numpy as np

from corpus.store import Writer
from generators.cases import MUTANT
from harness.client import Discovery
from program.case import Case
from program.choices import Choices

_HALF_LIFE = 300.0  # seconds of exploring
_PRIOR_SECONDS = 0.5  # what has had less time than this counts as promising
_LEAST, _MOST = 0.5, 5.0  # a silent fault needs no new code, so nothing is ever dropped
_DAMPING = 0.75  # of a gain, as a power
_MUTANT_SHARE = 0.08
_SEED_SHARE = 0.25
_MOST_CASES = 200_000
_FIRST_COST, _LEARNING_RATE = 0.06, 0.5
_REVIEW_EVERY = 10  # programs


class Guide:
    def __init__(self, store: Writer, library: str) -> None:
        """With no library, it measures nothing and only hands out seeds."""
        self.store = store
        # Points mean nothing in another build of the library, while the cases are as good as ever.
        if library and store.fact("library") != library:
            store.forget_points()
            store.set_fact("library", library)
        self.emphasis: dict[str, float] = {}
        self._reached = np.unique(
            store.points()
        )  # an array, since a set of them takes twenty times the memory
        self._parents = {origin: store.case_numbers(origin) for origin in ("seed", "exploring")}
        self._count = len(store.case_numbers())
        self.costs: dict[str, float] = {}
        self._costs: dict[str, float] = {}  # in seconds
        self._gains: collections.defaultdict[str, float] = collections.defaultdict(float)
        self._seconds: collections.defaultdict[str, float] = collections.defaultdict(float)
        self._unreviewed: list[float] = []

    @property
    def reached(self) -> int:
        return len(self._reached)

    def keep(self, discoveries: Sequence[Discovery], origin: str) -> int:
        """Store those that no other job has made before. Gives the number of new points."""
        before = self.reached
        for discovery in discoveries:
            points = np.unique(discovery.points).astype(np.uint32)
            places = self._reached.searchsorted(points)
            is_new = places == self._reached.searchsorted(points, "right")
            if is_new.any():
                self._reached = np.insert(self._reached, places[is_new], points[is_new])
                self.add(discovery.case, points[is_new], origin)
        return self.reached - before

    def add(self, case: Case, points: np.ndarray, origin: str) -> None:
        if self._count >= _MOST_CASES:
            return
        self._count += 1
        number = self.store.add_case(case, points, origin)
        if origin in self._parents:
            self._parents[origin].append(number)

    def credit(self, names: Collection[str], points: int, seconds: float) -> None:
        """Each name gets the rate of the programs that it was in. One lucky program must not decide it."""
        for name in (*names, ""):
            self._gains[name] += points**_DAMPING
            self._seconds[name] += seconds
        self._unreviewed.append(seconds)
        if len(self._unreviewed) >= _REVIEW_EVERY and self._gains[""]:
            self._review()

    def charge(self, operators: Sequence[str], seconds: float) -> None:
        """Share the time of a build among its calls, by what each has cost before."""
        estimates = [self._costs.get(name, _FIRST_COST) for name in operators]
        surprise = min(max(seconds / sum(estimates), 0.25), 4)
        for name, estimate in zip(operators, estimates, strict=True):
            self._costs[name] = estimate * surprise ** (_LEARNING_RATE * (estimate / max(estimates)) ** 0.5)
        mean = statistics.fmean(self._costs.values())
        self.costs = {name: cost / mean for name, cost in self._costs.items()}

    def parents(self, choices: Choices) -> tuple[Case, Case] | None:
        """Now and then, a case to mutate and another to take calls from."""
        seeds, kept = self._parents["seed"], self._parents["exploring"]
        if seeds and choices.chance(_SEED_SHARE):
            likely = seeds
        elif kept and choices.chance(_MUTANT_SHARE * self.emphasis.get(MUTANT, 1)):
            likely = (
                kept[-len(kept) // 4 :] if choices.chance(0.5) else kept
            )  # late ones reached what was hard
        else:
            return None
        return self.store.case(choices.pick(likely)), self.store.case(choices.pick(kept or seeds))

    def _review(self) -> None:
        mean = self._gains[""] / self._seconds[""]
        decay = 0.5 ** (sum(self._unreviewed) / _HALF_LIFE)
        self._unreviewed.clear()
        for name, seconds in self._seconds.items():
            rate = (self._gains[name] / mean + 2 * _PRIOR_SECONDS) / (seconds + _PRIOR_SECONDS)
            self.emphasis[name] = min(max(rate, _LEAST), _MOST)
            self._gains[name] *= decay
            self._seconds[name] *= decay
