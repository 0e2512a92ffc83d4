"""The operator registry: every module in this package may list its specs in `SPECS`."""

from functools import cache

from program.discovery import listed_in
from program.ir import RELAX, RELAY
from program.operators.spec import Operator


@cache
def registry() -> dict[str, Operator]:
    """Those of both dialects. Relax's names begin with `relax.`."""
    return listed_in(__name__, "SPECS") | listed_in(f"{__name__}.relax", "SPECS")


def operators_of(dialect: str = RELAY) -> dict[str, Operator]:
    wanted = dialect == RELAX
    return {name: spec for name, spec in registry().items() if name.startswith(f"{RELAX}.") == wanted}


def family(name: str) -> str:
    spec = registry().get(name)
    return (spec and spec.family) or name


def is_first_field_only(name: str) -> bool:
    spec = registry().get(name)
    return spec is not None and spec.first_field_only
