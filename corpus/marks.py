"""What the user has decided about a finding."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Mark:
    state: Literal["filed", "ignored", "duplicate"]
    note: str = ""  # the URL of a filed one, or the id that a duplicate repeats

    def __str__(self) -> str:
        return {"filed": f"filed: {self.note}", "duplicate": f"duplicate of {self.note}"}.get(
            self.state, self.state
        )
