"""`relayfuzz replay`."""

from pathlib import Path

import click

from fuzzer import options
from fuzzer.commands.results import folder_argument, open_campaign
from fuzzer.commands.triage import entry_named


@click.command()
@folder_argument
@options.python_option
@click.option("--corpus", is_flag=True, help="Run every kept case once, for a tool that measures coverage.")
@click.option(
    "--bisect",
    is_eager=True,
    metavar="ID",
    help="Try one finding, and exit 0, 1 or 125 as `git bisect run` expects.",
)
@options.plugin_option
@options.jobs_option
@options.timeout_option
@options.memory_option
def replay(
    folder: Path,
    python: str,
    corpus: bool,
    bisect: str | None,
    plugin: tuple[Path, ...],
    jobs: int | None,
    timeout: float,
    memory: float,
) -> None:
    """Say of each finding of a campaign whether it still fails, on any build of TVM."""
    from fuzzer.plugin import load_plugins
    from fuzzer.replaying import bisect_status, run_replay
    from harness.client import WorkerSettings

    settings, plugins = WorkerSettings(python, timeout, int(memory)), load_plugins(plugin)
    try:
        with open_campaign(folder) as store:
            if bisect:
                raise SystemExit(bisect_status(store, entry_named(store, bisect).id, settings, plugins))
            run_replay(store, corpus, jobs, settings, plugins)
    except options.Refusal as refusal:
        # `git bisect run` would take any status below 128 for a verdict on the commit.
        refusal.exit_code = 128 if bisect else refusal.exit_code  # type: ignore[misc]
        raise
