"""Holds the product against the public bug reports that are rebuilt in public_reports/.

python -m benchmarks.public minimize [--relax PYTHON] [--keep DIR] [NAME]...
python -m benchmarks.public found CAMPAIGN...
"""

import json
import re
import signal
import sys
import tempfile
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from benchmarks.measuring import BIN, measure

SCRIPTS = Path(__file__).with_name("public_reports").absolute()
REPORTS = tomllib.loads((SCRIPTS / "index.toml").read_text())
FAULTS = {name for name, report in REPORTS.items() if "no_fault" not in report}


def faults_first(names: Iterable[str]) -> Iterator[str]:
    """The names for a table's rows. Prints the reason above each one that is not a fault."""
    for name in sorted(names, key=lambda name: name not in FAULTS):
        if name not in FAULTS:
            print(f"\nNot TVM's fault, and not counted: {REPORTS[name]['no_fault']}")
        yield name


def fails_as_reported(name: str, python: str, folder: Path) -> bool:
    """Whether the folder's reproducer does, in a fresh interpreter."""
    status = measure([python, "repro.py"], folder).status or 0
    output = signal.Signals(-status).name if status < 0 else (folder / "output.log").read_text()
    return status != 0 and bool(re.search(REPORTS[name]["failure"], output))


def is_same_fault(name: str, report: str) -> bool:
    return all(re.search(pattern, report) for pattern in REPORTS[name]["same"])


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command(help="Put each script through `minimize`.")
@click.option("--relax", metavar="PYTHON", help="An interpreter with current TVM. Without it, only Relay.")
@click.option("--keep", type=click.Path(path_type=Path), help="Leave the reports in this new folder.")
@click.argument("names", nargs=-1, type=click.Choice(list(REPORTS)), metavar="[NAME]...")
def minimize(relax: str | None, keep: Path | None, names: tuple[str, ...]) -> None:
    pythons = {"relay": sys.executable, "relax": relax and str(Path(relax).absolute())}
    chosen = [name for name in names or REPORTS if pythons[REPORTS[name]["dialect"]]]
    minimized = set()
    print(f"{'script':27}exit calls seconds same  title")
    with tempfile.TemporaryDirectory() as scratch:
        for name in faults_first(chosen):
            python, folder = pythons[REPORTS[name]["dialect"]], Path(keep or scratch, name)
            folder.mkdir(parents=True)
            options = ["--out", "out", "--jobs", "1", "--python", python]
            cost = measure([BIN / "minimize", SCRIPTS / f"{name}.py", *options], folder)
            if cost.status == 0:
                finding = json.loads((folder / "out/finding.json").read_text())
                calls, said = len(finding["operators"]), finding["title"]
                is_same = fails_as_reported(name, python, folder / "out")
            else:
                calls, said, is_same = "-", (folder / "output.log").read_text().splitlines()[-1], False
            if is_same:
                minimized.add(name)
            print(
                f"{name:27}{cost.status!s:>4} {calls:>5} {cost.seconds:7.0f} {is_same!s:5} {said}", flush=True
            )
    print(
        f"\n{len(FAULTS & minimized)} of {len(FAULTS.intersection(chosen))} minimized, and fail as reported"
    )


@main.command(help="Say which of the faults these campaigns hold.")
@click.argument("campaigns", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def found(campaigns: tuple[Path, ...]) -> None:
    files = [file for campaign in campaigns for file in sorted(campaign.glob("findings/*/report.md"))]
    reports = {f"{file.parents[2].name}/{file.parent.name}": file.read_text() for file in files}
    holders = {name: [id for id, text in reports.items() if is_same_fault(name, text)] for name in REPORTS}
    for name in faults_first(REPORTS):
        print(f"{name:27}{' '.join(holders[name]) or '-'}")
    held = [name for name in FAULTS if holders[name]]
    print(f"\n{len(held)} of {len(FAULTS)} found, among {len(reports)} findings")


if __name__ == "__main__":
    main()
