"""What the study of a script ends in."""

from dataclasses import dataclass

from oracles.verdict import Failure
from program.case import Case


@dataclass(frozen=True)
class Captured:
    """A case that was seen to fail in a worker."""

    case: Case
    failure: Failure
    is_flaky: bool = False


class ScriptAtFault(Exception):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy
