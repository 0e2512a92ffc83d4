"""Times `minimize` beside C-Vise and shrinkray, all on one core.

python -m benchmarks.reducers [--limit SECONDS] [--core N] SCRIPT...

Each script must fail with an error or a signal. `cvise` and `shrinkray` are taken from PATH. Their test runs
the candidate and looks for the pattern of our finding.
"""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.measuring import measure, minimize
from harness.capture import record_script
from harness.client import Worker
from harness.scratch import Invocation

PEERS = {
    "cvise": ["--not-c", "--n", "1", "./test.sh", "crash.py"],
    "shrinkray": ["--parallelism", "1", "--no-history", "--ui", "basic", "./test.sh", "crash.py"],
}
CHECK = """
import re, signal, subprocess, sys
command = [sys.executable, "crash.py"]
done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
name = signal.Signals(-done.returncode).name if done.returncode < 0 else ""
sys.exit(not (done.returncode and re.search(sys.argv[1], done.stdout + done.stderr + name)))
"""


def size(script: Path) -> str:
    with Worker() as worker:
        failing = record_script(worker, Invocation(script)).failing
    calls = len(failing.origins[0].module.calls) if failing else "no"
    return f"{calls} calls in {sum(bool(line.strip()) for line in script.read_text().splitlines())} lines"


@click.command(help=__doc__)
@click.option("--limit", default=300.0)
@click.option("--core", default=0)
@click.argument(
    "scripts", nargs=-1, required=True, type=click.Path(exists=True, resolve_path=True, path_type=Path)
)
def main(limit: float, core: int, scripts: tuple[Path, ...]) -> None:
    os.sched_setaffinity(0, [core])
    os.environ.update(TOPHUB_LOCATION="NONE", SHRINKRAY_LLM="0")  # neither may download anything
    for script in scripts:
        print(f"{script.name}: {size(script)}")
        with tempfile.TemporaryDirectory() as scratch:
            cost, finding = minimize(script, Path(scratch), "--jobs", "1")
            print(f"  minimize   {cost.seconds:6.1f} s, {size(Path(scratch, 'out/repro.py'))}", flush=True)
            for peer, options in PEERS.items():
                (folder := Path(scratch, peer)).mkdir()
                shutil.copyfile(script, folder / "crash.py")
                command = shlex.join([sys.executable, "-c", CHECK, finding["pattern"]])
                (folder / "test.sh").write_text(f"#!/bin/sh\nexec {command}\n")
                (folder / "test.sh").chmod(0o755)
                cost = measure([peer, *options], folder, limit)
                ending = "stopped" if cost.status is None else f"exit status {cost.status}"
                print(
                    f"  {peer:<10} {cost.seconds:6.1f} s, {size(folder / 'crash.py')}, {ending}", flush=True
                )


if __name__ == "__main__":
    main()
