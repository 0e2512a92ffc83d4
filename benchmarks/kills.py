"""Kills a campaign, or one of its processes, at random moments, and checks that nothing is lost.

python -m benchmarks.kills [--count N] DIR
"""

import contextlib
import json
import random
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import click
import psutil

from corpus.store import Reader


def listed(folder: Path) -> set[str]:
    """The findings in the store, each of which must have a whole folder."""
    if not (folder / "campaign.sqlite").exists():
        return set()
    with Reader(folder) as store:
        names = {summary["id"] for summary, _, _ in store.listing()}
    for place in (folder / "findings" / name for name in names):
        assert json.loads((place / "finding.json").read_text())["id"] == place.name
        assert (place / "repro.py").read_text() in (place / "report.md").read_text()
    return names


@click.command(help=__doc__)
@click.option("--count", default=50)
@click.argument("folder", type=click.Path(path_type=Path))
def main(count: int, folder: Path) -> None:
    seen: set[str] = set()
    left = 0
    for _ in range(count):
        command = [Path(sys.executable).with_name("relayfuzz"), "fuzz", "--out", folder]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        time.sleep(random.uniform(1, 9))
        with contextlib.suppress(psutil.Error, IndexError):
            random.choice(process.children(recursive=True)).kill()
        time.sleep(random.uniform(0, 3))
        seen |= listed(folder)
        family = process.children(recursive=True)
        process.kill()
        for each in psutil.wait_procs(family, timeout=3)[1]:
            if each.status() != psutil.STATUS_ZOMBIE:
                left += 1
                each.kill()
        said = process.communicate()[1]
        assert "Traceback" not in said, said
        assert seen <= listed(folder)
    with contextlib.closing(sqlite3.connect(folder / "campaign.sqlite")) as database:
        (integrity,) = database.execute("PRAGMA integrity_check").fetchone()
    print(f"{count} kills: all {len(seen)} findings whole, integrity {integrity}, {left} processes left")


if __name__ == "__main__":
    main()
