"""The `relayfuzz` command."""

import click

from fuzzer.commands.doctor import doctor
from fuzzer.commands.explain import explain
from fuzzer.commands.export import export
from fuzzer.commands.fuzz import fuzz
from fuzzer.commands.generate import generate
from fuzzer.commands.minimize import minimize
from fuzzer.commands.operators import operators
from fuzzer.commands.replay import replay
from fuzzer.commands.results import findings, status
from fuzzer.commands.toolchain import toolchain
from fuzzer.commands.triage import issue, mark, show
from fuzzer.commands.upstream import upstream


@click.group(
    commands=[
        fuzz,
        minimize,
        generate,
        status,
        findings,
        show,
        mark,
        issue,
        export,
        replay,
        upstream,
        explain,
        operators,
        doctor,
        toolchain,
    ],
    context_settings={"max_content_width": 100},
)
@click.version_option(package_name="relayfuzz")
def relayfuzz() -> None:
    """Fuzz TVM's Relay and Relax, and shrink each failure into a bug report."""
