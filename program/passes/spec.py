"""Everything that is known about one pass."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from program.choices import Choices
from program.ir import Program


@dataclass(frozen=True)
class Pass:
    name: str
    # The source of a `Step`, with its options drawn. The default is `relay.transform.<name>()`.
    draw: Callable[[Choices, Program], str] | None = None
    is_pass: bool = True  # as in `Step`
    weight: int = 2  # how often it is drawn
