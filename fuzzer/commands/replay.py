"""`relayfuzz replay`."""

from pathlib import Path

import click

from fuzzer import options
from fuzzer.commands.results import folder_argument, open_campaign


@click.command()
@folder_argument
@options.python_option
@click.option("--corpus", is_flag=True, help="Run every kept case once, for a tool that measures coverage.")
@options.plugin_option
@options.jobs_option
@options.timeout_option
@options.memory_option
def replay(
    folder: Path,
    python: str,
    corpus: bool,
    plugin: tuple[Path, ...],
    jobs: int | None,
    timeout: float,
    memory: float,
) -> None:
    """Say of each finding of a campaign whether it still fails, on any build of TVM."""
    from fuzzer.plugin import load_plugins
    from fuzzer.replaying import run_replay
    from harness.client import WorkerSettings

    with open_campaign(folder) as store:
        run_replay(store, corpus, jobs, WorkerSettings(python, timeout, int(memory)), load_plugins(plugin))
