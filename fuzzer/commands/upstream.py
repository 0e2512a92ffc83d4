"""`relayfuzz upstream`."""

import collections
from pathlib import Path

import click

from fuzzer import options
from fuzzer.commands.results import folder_argument, open_campaign
from fuzzer.options import EnvironmentFault, Refusal


@click.command()
@folder_argument
@click.option(
    "--python",
    type=options.INTERPRETER,
    metavar="PY",
    default="relax",
    show_default=True,
    help="A current TVM.",
)
@options.timeout_option
@options.memory_option
def upstream(folder: Path, python: str, timeout: float, memory: float) -> None:
    """Try each Relay finding on current TVM, in Relax, and say in its report whether it still fails."""
    from corpus.store import StoreError, Writer
    from fuzzer.upstream import FOLDER, try_all
    from harness.client import BrokenToolchain, Worker, WorkerSettings
    from harness.interpreters import toolchain_advice
    from harness.self_test import executor_problems
    from program.ir import RELAX

    with open_campaign(folder) as campaign:
        if campaign.fact("dialect") == RELAX:
            raise Refusal(
                f"The findings of {folder} are in Relax already. `relayfuzz replay` tries them again."
            )
    counts: collections.Counter[str] = collections.Counter()
    try:
        with Worker(WorkerSettings(python, timeout, int(memory))) as worker, Writer(folder) as store:
            if worker.build.dialect != RELAX:
                raise EnvironmentFault(f"{worker.build} is not current. {toolchain_advice(RELAX)}")
            click.echo(f"Testing {worker.build}", err=True)
            executor_problems(worker)
            for report, answer in try_all(store, worker):
                counts[answer.standing] += 1
                click.echo(f"{report.id:<25}{answer.standing:<17}{answer.detail or report.title}")
    except BrokenToolchain as error:
        raise EnvironmentFault(str(error)) from error
    except (StoreError, OSError) as error:
        raise Refusal(str(error)) from error
    click.echo(
        ", ".join(f"{standing}: {count}" for standing, count in counts.items()) or "No findings.", err=True
    )
    if counts.keys() & {"still fails", "fails otherwise"}:
        click.echo(f"The Relax reports are in {folder / 'findings'}/<finding>/{FOLDER}", err=True)
