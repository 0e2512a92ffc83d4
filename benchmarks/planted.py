"""Plants small silent faults in a copy of TVM's Python side, and grades a campaign against that copy.

\b
python -m benchmarks.planted plant /tmp/planted
relayfuzz fuzz --python /tmp/planted/python --out CAMPAIGN_DIR
python -m benchmarks.planted grade CAMPAIGN_DIR
"""

import compileall
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import click

FAULTS = Path(__file__).with_name("planted_faults.toml")
MOST_CALLS = 3
TIME_LIMIT = 120  # seconds for one reproducer


@dataclass(frozen=True)
class Fault:
    name: str
    kind: str
    file: str  # relative to the tvm package
    old: str
    new: str
    operators: list[str]


@dataclass(frozen=True)
class Finding:
    folder: Path
    kind: str
    operators: list[str]  # one for each call

    def names(self, fault: Fault) -> bool:
        return not set(self.operators).isdisjoint(fault.operators)

    def passes(self, python: Path) -> bool:
        try:
            command = [str(python), "-B", "repro.py"]
            run = subprocess.run(command, cwd=self.folder, capture_output=True, timeout=TIME_LIMIT)
        except subprocess.TimeoutExpired:
            return False
        return run.returncode == 0

    def __str__(self) -> str:
        return f"{self.folder.name} (calls: {len(self.operators)})"


def read_faults(files: Sequence[Path]) -> list[Fault]:
    return [Fault(**each) for file in files or [FAULTS] for each in tomllib.loads(file.read_text())["fault"]]


def read_findings(campaign: Path) -> Iterator[Finding]:
    """Those that the campaign shows as causes of their own."""
    for file in sorted(campaign.glob("findings/*/finding.json")):
        summary = json.loads(file.read_text())
        if not summary["duplicate_of"]:
            yield Finding(file.parent, summary["kind"], summary["operators"])


def stock_tvm() -> Path:
    spec = find_spec("tvm")
    if spec is None or spec.origin is None:
        raise click.ClickException(f"{sys.executable} has no TVM to copy.")
    return Path(spec.origin).parent


def copy_tvm(package: Path) -> None:
    package.mkdir(parents=True)
    for entry in stock_tvm().iterdir():
        if entry.suffix == ".py":
            shutil.copy2(entry, package)
        elif entry.name == "__pycache__" or (entry / "__init__.py").exists():
            shutil.copytree(entry, package / entry.name)
        else:
            (package / entry.name).symlink_to(entry)


def make_planted(folder: Path, faults: Sequence[Fault]) -> Path:
    """Returns an interpreter whose TVM has these faults."""
    package = folder / "tvm"
    copy_tvm(package)
    for fault in faults:
        file = package / fault.file
        # An edit through a link would change the stock TVM.
        if not (file.is_file() and file.resolve().is_relative_to(package.resolve())):
            raise click.ClickException(f"{fault.name}: its file is not part of TVM's Python side.")
        source = file.read_text()
        if (count := source.count(fault.old)) != 1:
            raise click.ClickException(f"{fault.name}: `old` must occur once, and occurs {count} times.")
        file.write_text(source.replace(fault.old, fault.new))
    if not compileall.compile_dir(package, quiet=1):
        raise click.ClickException("The planted copy does not compile.")
    python = folder / "python"
    python.write_text(
        "#!/bin/sh\n"
        # libtvm.so finds LLVM relative to the path by which it is loaded.
        f"export TVM_LIBRARY_PATH={shlex.quote(str(stock_tvm()))}\n"
        f'export PYTHONPATH={shlex.quote(str(folder))}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
        f'exec {shlex.quote(sys.executable)} "$@"\n'
    )
    python.chmod(0o755)
    return python


def fails_with(finding: Finding, faults: Sequence[Fault]) -> bool:
    with tempfile.TemporaryDirectory(prefix="planted-") as folder:
        return not finding.passes(make_planted(Path(folder), faults))


def culprit(finding: Finding, faults: Sequence[Fault]) -> Fault | None:
    """The fault that alone makes a reproducer fail which passes on stock TVM."""
    named = [fault for fault in faults if finding.names(fault)]
    if not (named or finding.kind == "mismatch") or not finding.passes(Path(sys.executable)):
        return None
    for fault in named:
        if fails_with(finding, [fault]):
            return fault
    others = [fault for fault in faults if fault not in named]
    # One run with all of them saves a run for each, where none is to blame.
    if others and fails_with(finding, others):
        return next((fault for fault in others if fails_with(finding, [fault])), None)
    return None


fault_files = click.argument("faults", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@fault_files
def plant(folder: Path, faults: tuple[Path, ...]) -> None:
    """Make the copy in DIR, and DIR/python, which imports it."""
    if folder.exists() and any(folder.iterdir()):
        raise click.ClickException(f"{folder} is not empty.")
    planted = read_faults(faults)
    print(f"{len(planted)} faults planted; fuzz with --python {make_planted(folder, planted)}")


@main.command()
@click.argument("campaign", type=click.Path(exists=True, file_okay=False, path_type=Path))
@fault_files
def grade(campaign: Path, faults: tuple[Path, ...]) -> None:
    """Say which faults a campaign found.

    A fault is found if a finding has at most 3 calls, and its repro.py passes on stock TVM and fails with
    only that fault planted.
    """
    if not (campaign / "findings").is_dir():
        raise click.ClickException(f"{campaign} has no folder of findings.")
    planted = read_faults(faults)
    caught: dict[str, list[Finding]] = {fault.name: [] for fault in planted}
    for finding in sorted(read_findings(campaign), key=lambda finding: len(finding.operators)):
        if fault := culprit(finding, planted):
            caught[fault.name].append(finding)
    found = duplicates = 0
    for name, findings in caught.items():
        if not findings:
            print(f"missed     {name}")
            continue
        smallest, *further = findings
        is_small = len(smallest.operators) <= MOST_CALLS
        found += is_small
        duplicates += len(further)
        also = f"; duplicates: {', '.join(map(str, further))}" if further else ""
        print(f"{'found' if is_small else 'too large':10} {name}: {smallest}{also}")
    print(f"{found} of {len(planted)} found; duplicates: {duplicates}")


if __name__ == "__main__":
    main()
