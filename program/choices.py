"""The one interface for randomness. The lowest choice is always the simplest."""

import bisect
import itertools
import random
from collections.abc import Callable, Sequence

import numpy as np


class Choices:
    def __init__(self, integer: Callable[[int, int], int]) -> None:
        self.integer = integer  # both bounds are inclusive

    @staticmethod
    def seeded(*seed: int | str) -> Choices:
        # A string seed is hashed with SHA-512, so it means the same in every process.
        return Choices(random.Random(repr(seed)).randint)

    def chance(self, probability: float) -> bool:
        return self.integer(0, 999) >= 1000 * (1 - probability)

    def pick[T](self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def weighted[T](self, weights: dict[T, int]) -> T:
        ends = list(itertools.accumulate(weights.values()))
        return list(weights)[bisect.bisect(ends, self.integer(0, ends[-1] - 1))]

    def shuffled[T](self, options: Sequence[T]) -> list[T]:
        left = list(options)
        return [left.pop(self.integer(0, len(left) - 1)) for _ in options]

    def subset[T](self, options: Sequence[T], at_least: int = 0) -> list[T]:
        """Some of the options, in any order."""
        return self.shuffled(options)[: self.integer(at_least, len(options))]

    def rng(self) -> np.random.Generator:
        """A source of bulk values, which costs one choice."""
        return np.random.default_rng(self.integer(0, 2**32 - 1))
