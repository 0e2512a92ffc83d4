"""`relayfuzz doctor`."""

import textwrap

import click

from fuzzer.options import EnvironmentFault, python_option


@click.command()
@python_option
@click.option("--target", metavar="T", multiple=True, help="Ask about these targets, and not the usual ones.")
def doctor(python: str, target: tuple[str, ...]) -> None:
    """Say which TVM would be tested and what it can do, or what is wrong with it."""
    from fuzzer.lacking import operator_problems
    from fuzzer.probing import export_problem, pass_problems
    from fuzzer.targeting import table_of_targets
    from generators.build_options import BUILD_OPTIONS
    from generators.programs import Vocabulary
    from harness.client import BrokenToolchain, Worker, WorkerSettings
    from harness.self_test import executor_problems
    from program.dialect import DIALECTS
    from program.ir import RELAY
    from program.passes import passes

    try:
        with Worker(WorkerSettings(python)) as worker:
            build, problems = worker.build, executor_problems(worker)
            vocabulary, drawn = Vocabulary.of(build.dialect), passes(build.dialect)
            no_export, no_pass = export_problem(worker), pass_problems(worker, drawn)
            missing = operator_problems(worker, vocabulary)
            targets = table_of_targets(worker, target)
    except BrokenToolchain as error:
        raise EnvironmentFault(str(error)) from error
    generated = len(vocabulary.operators) - len(missing)
    absent = [name for name in missing if name not in build.operators]
    no_options = [name for name in BUILD_OPTIONS if build.dialect == RELAY and name not in build.pass_options]
    rows = {
        "Python": f"{build.python} with NumPy {build.numpy} ({python})",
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
    click.echo(build)
    for name, text in rows.items():
        if text:
            click.echo(textwrap.fill(text, 100, initial_indent=f"  {name:<16} ", subsequent_indent=" " * 19))
    click.echo(f"\n{targets}")
