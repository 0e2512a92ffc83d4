"""`minimize`, which is also `relayfuzz minimize`."""

import time
from pathlib import Path

import click

from fuzzer import options
from fuzzer.options import DURATION, FOLDER


@click.command(context_settings={"max_content_width": 100})
@click.argument("script")
@click.argument("arguments", nargs=-1, metavar="[-- SCRIPT_ARGS]")
@click.option("--out", type=FOLDER, help="The folder for the report.  [default: minimized-<script's name>]")
@options.python_option
@click.option(
    "--time", "length", type=DURATION, default="10m", show_default=True, help="Bounds the whole command."
)
@options.jobs_option
@options.timeout_option
@options.memory_option
@options.known_option
def minimize(
    script: str,
    arguments: tuple[str, ...],
    out: Path | None,
    python: str,
    length: float,
    jobs: int | None,
    timeout: float,
    memory: float,
    known: Path | None,
) -> None:
    """Turn a failing script into its smallest reproducer and a bug report.

    SCRIPT is a Python script, a pytest file or test id, or a file of Relay text. It is never changed.

    \b
    Exit status:
      0  the report was written
      1  an error of our own
      2  wrong usage
      3  the script does not fail
      4  the environment or the script is at fault
    """
    deadline = time.monotonic() + length
    from fuzzer.known import read_known
    from fuzzer.minimizing.session import run_minimize
    from harness.client import WorkerSettings

    run_minimize(
        script,
        arguments,
        out,
        deadline,
        jobs,
        WorkerSettings(python, timeout, int(memory)),
        read_known(known),
    )
