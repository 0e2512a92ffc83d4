"""`relayfuzz explain`."""

from typing import TextIO

import click

from fuzzer.options import Refusal


@click.command()
@click.argument("log", type=click.File(encoding="utf-8-sig", errors="replace"))
def explain(log: TextIO) -> None:
    """Say whose fault the failure in LOG is: environment, script, tvm or unknown.

    LOG is a file with a traceback, or - for standard input.
    """
    from oracles.diagnosis import diagnose

    text = log.read()
    if not text.strip():
        raise Refusal(f"{log.name} is empty. Python prints tracebacks to standard error: add 2>&1.")
    if "\0" in text[:1024]:
        raise Refusal(f"{log.name} is binary or UTF-16. Give the log as UTF-8 text.")
    click.echo(diagnose(text))
