"""The motif registry: every module in this package may list its motifs in `MOTIFS`."""

from __future__ import annotations

from functools import cache

from generators.motifs.motif import Motif
from program.discovery import listed_in


@cache
def motifs() -> dict[str, Motif]:
    return listed_in(__name__, "MOTIFS")
