"""Runs a campaign, and prints at intervals how far it has got and what its coordinator costs.

python -m benchmarks.campaign [--every SECONDS] DIR [OPTIONS OF FUZZ]
"""

import collections
import contextlib
import subprocess
import time
from pathlib import Path

import click
import psutil

from benchmarks.measuring import BIN
from corpus.store import Reader, StoreError
from fuzzer.triage import distinct

HEADINGS = (
    *("minutes", "CPU minutes", "programs", "calls built", "findings", "wrong results"),
    *("programs a CPU minute", "of exploring", "coordinator MiB", "its ms a program"),
)


def cpu_seconds(process: psutil.Process) -> float:
    """With all its descendants, also those that have ended."""
    total = 0.0
    for each in (process, *process.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += sum(each.cpu_times()[:4])
    return total


def sample(process: psutil.Process, folder: Path) -> collections.Counter[str]:
    found: dict[str, float] = {"all": cpu_seconds(process), "own": sum(process.cpu_times()[:2])}
    with contextlib.suppress(StoreError), Reader(folder) as store:
        kinds = [entry.summary["kind"] for entry in distinct(store)]
        found |= store.counters() | {"findings": len(kinds), "wrong": kinds.count("mismatch")}
        found["exploring"] = sum(value for name, value in found.items() if name.startswith("CPU of"))
    return collections.Counter(found)


@click.command(help=__doc__, context_settings={"ignore_unknown_options": True})
@click.option("--every", default=300.0)
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def main(every: float, folder: Path, options: tuple[str, ...]) -> None:
    command = [BIN / "relayfuzz", "fuzz", "--out", folder, *options]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    began, before = time.monotonic(), sample(process, folder)
    print(*HEADINGS, sep="  ")
    while True:
        with contextlib.suppress(psutil.TimeoutExpired):
            raise SystemExit(process.wait(every))
        now = sample(process, folder)
        since, before = now - before, now
        row = (
            *((time.monotonic() - began) / 60, now["all"] / 60),
            *(now[name] for name in ("programs", "calls", "findings", "wrong")),
            *(60 * since["programs"] / (since[name] or 1) for name in ("all", "exploring")),
            process.memory_info().rss / 2**20,
            1000 * since["own"] / (since["programs"] or 1),
        )
        cells = (f"{value:>{len(heading)}.1f}" for value, heading in zip(row, HEADINGS, strict=True))
        print(*cells, sep="  ", flush=True)


if __name__ == "__main__":
    main()
