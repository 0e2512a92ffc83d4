"""`relayfuzz doctor`."""

import textwrap
from typing import TYPE_CHECKING

import click

from fuzzer.options import EnvironmentFault, python_option

if TYPE_CHECKING:
    from harness.client import Worker


@click.command()
@python_option
@click.option("--target", metavar="T", multiple=True, help="Ask about these targets, and not the usual ones.")
def doctor(python: str, target: tuple[str, ...]) -> None:
    """Say which TVM would be tested and what it can do, or what is wrong with it."""
    from harness.client import BrokenToolchain, Worker, WorkerSettings

    try:
        with Worker(WorkerSettings(python)) as worker:
            from fuzzer.targeting import table_of_targets  # while TVM starts

            abilities = _abilities(worker)
            click.echo(worker.build)
            for name, text in abilities.items():
                if text:
                    lead = f"  {name:<16} "
                    click.echo(textwrap.fill(text, 100, initial_indent=lead, subsequent_indent=" " * 19))
            click.echo()
            for line in table_of_targets(worker, target):
                click.echo(line)
    except BrokenToolchain as error:
        raise EnvironmentFault(str(error)) from error


def _abilities(worker: Worker) -> dict[str, str]:
    from fuzzer.lacking import UNREGISTERED, operator_problems
    from fuzzer.probing import export_problem, pass_problems
    from generators.build_options import OPTION_NAMES
    from generators.programs import Vocabulary
    from harness.self_test import executor_problems
    from program.dialect import DIALECTS
    from program.passes import passes

    build, problems = worker.build, executor_problems(worker)
    vocabulary, drawn = Vocabulary.of(build.dialect), passes(build.dialect)
    no_export, no_pass = export_problem(worker), pass_problems(worker, drawn)
    uncallable = operator_problems(worker, vocabulary)
    missing = {name: why for name, why in uncallable.items() if name in vocabulary.operators}
    generated = len(vocabulary.operators) - len(missing)
    absent = [name for name, why in missing.items() if why == UNREGISTERED]
    no_options = [name for name in OPTION_NAMES[build.dialect] if name not in build.pass_options]
    return {
        "Python": f"{build.python} with NumPy {build.numpy} ({worker.settings.python})",
        "Dialect": build.dialect.title(),
        "LLVM": build.llvm,
        **{
            name: f"broken, so skipped: {problems[name]}" if name in problems else "works"
            for name in DIALECTS[build.dialect].executors
        },
        "Export": f"broken, so skipped: {no_export}" if no_export else "works",
        "Passes": f"{len(drawn) - len(no_pass)} are drawn",
        **{name: f"broken, so skipped: {problem}" for name, problem in no_pass.items()},
        "Operators": f"{len(build.operators)} registered, {generated} of them generated",
        "Skipped": f"this build lacks {', '.join(absent)}" if absent else "",
        **{name: f"broken, so skipped: {why}" for name, why in missing.items() if name not in absent},
        "Options": f"skipped, since this build lacks them: {', '.join(no_options)}" if no_options else "",
        "Code generators": ", ".join(build.targets),
    }
