"""`relayfuzz doctor`."""

import textwrap

import click

from fuzzer.options import EnvironmentFault, python_option


@click.command()
@python_option
def doctor(python: str) -> None:
    """Say which TVM would be tested and what it can do, or what is wrong with it."""
    from harness.client import BrokenToolchain, Worker, WorkerSettings
    from harness.self_test import executor_problems
    from program.case import EXECUTORS
    from program.operators import registry

    try:
        with Worker(WorkerSettings(python)) as worker:
            build, problems = worker.build, executor_problems(worker)
    except BrokenToolchain as error:
        raise EnvironmentFault(str(error)) from error
    missing = [name for name in registry() if name not in build.operators]
    rows = {
        "Python": f"{build.python} with NumPy {build.numpy} ({python})",
        "LLVM": build.llvm,
        **{
            name: f"broken, so skipped: {problems[name]}" if name in problems else "works"
            for name in EXECUTORS
        },
        "Operators": f"{len(build.operators)} registered, {len(registry()) - len(missing)} of them generated",
        "Skipped": f"this build lacks {', '.join(missing)}" if missing else "",
        "Code generators": ", ".join(build.targets),
    }
    click.echo(build)
    for name, text in rows.items():
        if text:
            click.echo(textwrap.fill(text, 100, initial_indent=f"  {name:<17}", subsequent_indent=" " * 19))
