"""What a campaign shows: its progress on standard error, and its findings on standard output."""

import datetime
import sys
import time
from collections.abc import Sequence
from typing import Self

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from fuzzer.triage import Entry

_LOG_INTERVAL = 30  # seconds


def clock(seconds: float) -> str:
    return str(datetime.timedelta(seconds=max(0, round(seconds))))


def how_many(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class StatusLine:
    """One line that a terminal keeps up to date. In a log, it is repeated now and then."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._live = (
            Live(console=self._console, auto_refresh=False, transient=True) if sys.stderr.isatty() else None
        )
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def show(self, status: str) -> None:
        if self._live:
            self._live.update(Text(status, style="bold"), refresh=True)
        elif time.monotonic() - self._logged >= _LOG_INTERVAL:
            self._logged = time.monotonic()
            self.say(status)

    def say(self, message: str) -> None:
        self._console.print(message)


def print_findings(entries: Sequence[Entry]) -> None:
    # Outside a terminal, each finding stays on one line for grep.
    console = Console(width=None if sys.stdout.isatty() else 400, highlight=False)
    if not entries:
        console.print("No findings.")
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Finding", no_wrap=True)
    table.add_column("State")
    table.add_column("Calls", justify="right")
    table.add_column("Hits", justify="right")
    table.add_column("Title", overflow="fold")
    for entry in entries:
        table.add_row(
            entry.id, entry.state, str(len(entry.summary["operators"])), str(entry.hits), Text(entry.title)
        )
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
