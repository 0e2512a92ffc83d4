"""The language around the operators: every module in this package may list constructs in `CONSTRUCTS`."""

from generators.language.builder import Construct
from program.discovery import listed_for
from program.ir import RELAY


def constructs(dialect: str = RELAY) -> dict[str, Construct]:
    return listed_for(dialect, __name__, "CONSTRUCTS")
