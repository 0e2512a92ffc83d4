"""`relayfuzz generate`."""

import random
from pathlib import Path

import click

from fuzzer.options import FOLDER, Refusal, require_empty


@click.command()
@click.option("--out", type=FOLDER, required=True, help="A new or empty folder.")
@click.option("--count", type=click.IntRange(1, 1_000_000), metavar="N", default=100, show_default=True)
@click.option("--seed", type=int, metavar="S", help="[default: a random one]")
def generate(out: Path, count: int, seed: int | None) -> None:
    """Write the programs of a seed as standalone scripts. They step around no fault."""
    from generators.cases import Aim, numbered_case
    from program.script import Script, standalone

    seed = random.randrange(10**9) if seed is None else seed
    try:
        require_empty(out)
        out.mkdir(parents=True, exist_ok=True)
        for number in range(count):
            case = numbered_case(seed, number, Aim())
            script = Script(case, inline_everything=True)
            blocks = [source for _, source in script.sections(case.config)]
            (out / f"program_{number:05}.py").write_text(
                standalone([*blocks, "print(result)"], script.arrays)
            )
    except OSError as error:
        raise Refusal(f"{out} cannot be written: {error.strerror}.") from error
    click.echo(f"Wrote {count} programs of seed {seed} to {out}", err=True)
