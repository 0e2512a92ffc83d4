"""A campaign's findings in the order in which they deserve attention."""

from dataclasses import dataclass
from typing import Any

from corpus.marks import Mark
from corpus.store import Reader

# Wrong results and crashes matter most.
KINDS = ("mismatch", "crash", "hang", "memory", "invalid-code", "error", "accepts-invalid", "unsupported")


@dataclass(frozen=True)
class Entry:
    summary: dict[str, Any]  # as in finding.json
    hits: int
    is_new: bool  # found, or seen to fail again after a fix, in the latest run
    mark: Mark | None

    @property
    def id(self) -> str:
        return self.summary["id"]

    @property
    def title(self) -> str:
        return self.summary["title"].removeprefix("[Bug] ")

    @property
    def is_open(self) -> bool:
        return not (self.mark or self.summary["fixed"] or self.summary["duplicate_of"])

    @property
    def alarms(self) -> bool:
        """Whether it should fail a nightly job. What fails on the baseline too does not."""
        return self.is_new and self.is_open and self.summary["regression"] is not False

    @property
    def state(self) -> str:
        flags = ["new"] * (self.is_new and self.is_open)
        flags += [name for name in ("fixed", "regression", "flaky") if self.summary[name]]
        return ", ".join([*flags, self.mark.state] if self.mark else flags)


def entries(store: Reader) -> list[Entry]:
    marks, latest = store.marks(), store.fact("run")
    found = [
        Entry(summary, hits, run == latest, marks.get(summary["id"]))
        for summary, hits, run in store.listing()
    ]
    return sorted(
        found, key=lambda each: (not each.is_open, KINDS.index(each.summary["kind"]), not each.is_new)
    )


def distinct(store: Reader) -> list[Entry]:
    return [entry for entry in entries(store) if not entry.summary["duplicate_of"]]
