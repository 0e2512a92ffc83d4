"""Times the commands that read a campaign, on a copy that is blown up to 1,000 findings and 100,000 cases.

python -m benchmarks.large_store DIR
"""

import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from corpus.store import Writer
from fuzzer.dashboard import card, write_dashboard
from fuzzer.guide import Guide
from fuzzer.ledger import Ledger


def blow_up(store: Writer, findings: int, cases: int) -> None:
    real = list(store.findings())
    for number in range(len(real), findings):
        finding = real[number % len(real)]
        name = f"{finding.report.kind}-{number:08x}"
        detours = tuple(replace(detour, finding=name) for detour in finding.detours)
        finding = replace(finding, id=name, report=replace(finding.report, id=name), detours=detours)
        store.save_finding(finding.report.summary(), card(finding), finding.run)
        store.save_learning(name, 1, finding)
    small = min(
        (store.case(number) for number in store.case_numbers()[:50]), key=lambda c: len(c.program.nodes)
    )
    for number in range(len(store.case_numbers()), cases):
        store.add_case(small, np.array([number], np.uint32), "exploring")
    store.commit()


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def main(folder: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Writer(shutil.copytree(folder, Path(scratch, "c"))) as store,
    ):
        blow_up(store, 1000, 100_000)

        def command(name: str) -> None:
            program = Path(sys.executable).with_name("relayfuzz")
            subprocess.run([program, name, store.folder], check=True, capture_output=True)

        steps = {
            "status": lambda: command("status"),
            "findings": lambda: command("findings"),
            "writing the dashboard": lambda: write_dashboard(store),
            "loading for a resume": lambda: (Ledger(store, (), "", None), Guide(store, "")),
        }
        for name, step in steps.items():
            began = time.monotonic()
            step()
            print(f"{name}: {time.monotonic() - began:.2f} s")


if __name__ == "__main__":
    main()
