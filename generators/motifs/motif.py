"""A shape of graph that some rewrite looks for."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from program.operators.site import Operand, Site


class Canvas(Site):
    """A site where calls can be spelled out. `tensor` defaults to the float dtypes.

    Relay's operators may be named in any dialect, and are then translated.
    """

    dialect: str
    has_int64_sizes: bool  # once set, new inputs and `shape` attributes mostly have them; see `Node`

    @abstractmethod
    def input(self, array: np.ndarray) -> Operand:
        """A new input, for a tensor that must not be folded away with the constants around it."""

    @abstractmethod
    def call(self, name: str, /, *operands: Operand | list[Operand], **attrs: Any) -> Operand:
        """Add exactly this call. Of a tuple, the first field is given."""

    @abstractmethod
    def fields(self, name: str, /, *operands: Operand | list[Operand], **attrs: Any) -> list[Operand]:
        """Add exactly this call, which gives a tuple."""

    @abstractmethod
    def output(self, name: str, /, *operands: Operand, **attrs: Any) -> None:
        """Add exactly this call, for nothing to use. So its values or its dtype may be open."""

    @abstractmethod
    def apply(self, name: str, data: Operand) -> Operand:
        """Add a call on `data`, with its other operands and its attributes drawn by the operator's spec."""


@dataclass(frozen=True)
class Motif:
    """`draw` adds calls, or gives up by raising `Undefined`. Whatever it leaves unused becomes an output."""

    draw: Callable[[Canvas], object]
    passes: tuple[str, ...]  # those that it is meant to set off, by their names in `program.passes`
    weight: int = 1
    dynamic: bool = False  # it has shapes that the graph executor refuses

    @property
    def name(self) -> str:
        return self.draw.__name__.strip("_")
