"""What an operator's `draw` function may ask of the program that is being generated."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from program.choices import Choices

Shape = tuple[int, ...]
MAX_RANK = 5


@dataclass(frozen=True, eq=False)
class Operand:
    node: int
    array: np.ndarray  # its value under the case's inputs

    @property
    def shape(self) -> Shape:
        return self.array.shape

    @property
    def rank(self) -> int:
        return self.array.ndim

    @property
    def dtype(self) -> str:
        return self.array.dtype.name


# A call's operands and attributes. A list among the operands becomes a tuple.
Draft = tuple[Sequence[Operand | list[Operand]], dict[str, Any]]


class Site(ABC):
    """The place where one call is added. Any method may give up by raising `Undefined`."""

    choices: Choices

    @abstractmethod
    def tensor(
        self,
        dtypes: Sequence[str] | str | None = None,
        *,
        rank: int | range = range(MAX_RANK + 1),
        shape: Shape | None = None,
        low: float | None = None,
        high: float | None = None,
        where: Callable[[Shape], bool] | None = None,
    ) -> Operand:
        """A value that fits, taken from the program so far or else a new input or constant.

        `dtypes` defaults to the operator's own. `low` and `high` bound the elements, inclusively.
        """

    @abstractmethod
    def given(self, array: np.ndarray) -> Operand:
        """A new input or constant that holds exactly this array."""

    @abstractmethod
    def constant(self, array: np.ndarray) -> Operand:
        """A constant, for an operand that TVM needs while compiling."""

    @abstractmethod
    def runtime_shape(self, shape: Shape) -> Operand:
        """A vector that holds this shape and is no constant: `shape_of` some tensor, or an input."""

    @abstractmethod
    def dtype(self, options: Sequence[str]) -> str:
        """One of the options that the campaign allows."""

    @abstractmethod
    def dimension(self) -> int:
        """The size of one new dimension."""

    @abstractmethod
    def shape(self, rank: int | range = range(MAX_RANK + 1)) -> Shape:
        """A new shape of modest size."""

    def empties(self, chance: float) -> bool:
        """Whether to make a size 0 here. Only some programs do, and only for operators that allow it."""
        return False

    def axis(self, rank: int) -> int:
        """An axis of a tensor of this rank, sometimes counted from the end."""
        return self.choices.integer(0, rank - 1) - rank * self.choices.chance(0.3)

    def broadcastable(self, shape: Shape, grow: bool = True) -> Shape:
        """A shape that broadcasts with this one. Without `grow`, it broadcasts *to* this one."""
        if not self.choices.chance(0.55):
            return shape
        kept = shape[self.choices.integer(0, len(shape)) :]
        other = [1 if self.choices.chance(0.3) else size for size in kept]
        if grow and self.choices.chance(0.25):
            other = [self.dimension() if old == 1 else new for old, new in zip(kept, other, strict=True)]
            if len(kept) == len(shape) < MAX_RANK and self.choices.chance(0.5):
                other.insert(0, self.choices.integer(1, 3))
        return tuple(other)
