"""`relayfuzz generate`."""

import random
from pathlib import Path

import click

from fuzzer.options import FOLDER, Refusal, dialect_option, python_option, require_empty


@click.command()
@click.option("--out", type=FOLDER, required=True, help="A new or empty folder.")
@click.option("--count", type=click.IntRange(1, 1_000_000), metavar="N", default=100, show_default=True)
@click.option("--seed", type=int, metavar="S", help="[default: a random one]")
@python_option
@dialect_option
def generate(out: Path, count: int, seed: int | None, python: str, dialect: str | None) -> None:
    """Write the programs of a seed as standalone scripts. They step around no fault."""
    from generators.aim import Aim
    from generators.cases import numbered_case
    from harness.client import dialect_at
    from program.dialect import script_for
    from program.script import standalone

    aim = Aim.of(dialect or dialect_at(python))
    seed = random.randrange(10**9) if seed is None else seed
    try:
        require_empty(out)
        out.mkdir(parents=True, exist_ok=True)
        for number in range(count):
            case = numbered_case(seed, number, aim)
            script = script_for(case, inline_everything=True)
            blocks = [source for _, source in script.sections(case.config)]
            (out / f"program_{number:05}.py").write_text(standalone([*blocks, "print(result)"], script))
    except OSError as error:
        raise Refusal(f"{out} cannot be written: {error.strerror}.") from error
    click.echo(f"Wrote {count} programs of seed {seed} to {out}", err=True)
