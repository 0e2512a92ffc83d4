"""Times each command on a copy of a campaign, and again with it blown up to 1,000 findings and 100,000 cases.

python -m benchmarks.commands DIR
"""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from benchmarks.measuring import BIN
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
        store.write_folder(name, finding.report.files())
    small = min((finding.case for finding in real), key=lambda c: len(c.program.nodes))
    for number in range(len(store.case_numbers()), cases):
        store.add_case(small, np.array([number], np.uint32), "exploring")
    store.commit()


def timed(name: str, step: Callable[[], object]) -> None:
    began = time.monotonic()
    step()
    print(f"{time.monotonic() - began:6.2f} s  {name}", flush=True)


def run(line: str, folder: Path) -> None:
    command = [BIN / "relayfuzz", *line.split()]
    timed(line, lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))


def resume(campaign: Path) -> None:
    with subprocess.Popen(
        [BIN / "relayfuzz", "fuzz", "--out", campaign], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as process:
        timed(
            "fuzz, until it says that it resumes", lambda: any(b"Resuming" in line for line in process.stderr)
        )
        process.kill()


def time_campaign(campaign: Path, size: str) -> None:
    with Writer(campaign) as store:
        print(f"\n{len(store.listing()):,} findings and {len(store.case_numbers()):,} cases")
        name = store.listing()[0][0]["id"]
        timed("writing the dashboard", lambda: write_dashboard(store))
        timed("loading the store for a resume", lambda: (Ledger(store, (), None), Guide(store, "")))
    for line in (
        *("status c", "findings c", "findings c --json", f"show c {name}", f"mark c {name} --ignored"),
        *(f"issue c {name} --repo apache/tvm", "export known c", f"export pytest c --out tests-{size}"),
    ):
        run(line, campaign.parent)
    resume(campaign)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        error = 'File "model.py", line 1, in build\n    relay.build(mod)\nTVMError: CUDA is not enabled\n'
        (scratch / "short.log").write_text(error)
        (scratch / "long.log").write_text("Compiling a layer\n" * 500_000 + error)
        for line in (
            *("--help", "doctor", "operators", "toolchain list", "explain short.log", "explain long.log"),
            *("generate --out few --count 1", "generate --out many --count 1000"),
        ):
            run(line, scratch)
        campaign = shutil.copytree(folder, scratch / "c")
        time_campaign(campaign, "small")
        with Writer(campaign) as store:
            blow_up(store, 1000, 100_000)
        time_campaign(campaign, "large")


if __name__ == "__main__":
    main()
