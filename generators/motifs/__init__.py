"""The motif registry: every module in this package may list its motifs in `MOTIFS`."""

from generators.motifs.motif import Motif
from program.discovery import listed_for
from program.ir import RELAY


def motifs(dialect: str = RELAY) -> dict[str, Motif]:
    return listed_for(dialect, __name__, "MOTIFS")
