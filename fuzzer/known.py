"""The file of known faults that a team commits: causes and marks, with no programs and no paths."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from corpus.marks import Mark
from corpus.store import Reader
from fuzzer.detours import Detour
from fuzzer.options import Refusal
from oracles.cause import Cause
from oracles.duplicates import explains, explanation
from program.serial import from_plain, storable, to_plain

_FORMAT = 1
_LARGEST = 64 << 20  # bytes

storable(Mark)


@storable
@dataclass(frozen=True)
class Known:
    id: str
    title: str
    mark: Mark | None
    cause: Cause
    detours: tuple[Detour, ...]


def read_known(path: Path | None) -> list[Known]:
    if path is None:
        return []
    try:
        if path.stat().st_size > _LARGEST:
            raise Refusal(f"--known: {path} is larger than {_LARGEST >> 20} MiB.")
        content = json.loads(path.read_bytes())
        if content["format"] > _FORMAT:
            raise Refusal(f"--known: {path} was written by a newer relayfuzz. Upgrade.")
        known = list(from_plain(content["faults"]))
        for each in known:
            explains(each.cause, each.cause)  # a damaged entry fails now, and not in the night
    except OSError as error:
        raise Refusal(f"--known: {path} cannot be read: {error.strerror}.") from error
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise Refusal(f"--known: {path} is not a file of `relayfuzz export known` ({error!r}).") from error
    return known


def known_text(store: Reader) -> str:
    """What the campaign was told and has found, less what is fixed. One line a fault keeps diffs small."""
    marks = store.marks()
    faults = {each.id: each for each in from_plain(store.fact("known") or [])}
    for finding in store.findings():
        report = finding.report
        mark = marks.get(report.id) or (faults[report.id].mark if report.id in faults else None)
        faults.pop(report.id, None)
        if not (report.fixed or report.duplicate_of):
            detours = tuple(replace(detour, exposures=0, hits=0) for detour in finding.detours)
            faults[report.id] = Known(report.id, report.title, mark, finding.cause, detours)
    lines = ",\n".join(json.dumps(to_plain(faults[name])) for name in sorted(faults))
    return f'{{"format": {_FORMAT}, "faults": [\n{lines}\n]}}'


def find_known(known: Sequence[Known], finding_id: str, cause: Cause | None) -> Known | None:
    by_id: Mapping[str, Known] = {each.id: each for each in known}
    explaining = explanation(cause, {each.id: each.cause for each in known}) if cause else None
    return by_id.get(finding_id) or by_id.get(explaining or "")
