"""`relayfuzz fuzz`."""

import time
from pathlib import Path
from typing import Any

import click

from fuzzer import options
from fuzzer.options import DURATION, FOLDER, Listed


@click.command()
@click.option(
    "--out", type=FOLDER, default="relayfuzz-out", show_default=True, help="A campaign in it is resumed."
)
@click.option(
    "--time", "length", type=DURATION, default="8h", show_default=True, help="Bounds the whole command."
)
@options.jobs_option
@click.option("--seed", type=int, metavar="S", help="[default: the campaign's last, or a random one]")
@options.python_option
@options.dialect_option
@click.option(
    "--target",
    metavar="T",
    multiple=True,
    help="A target such as 'opencl -device=mali' or c. It may be given several times.  "
    "[default: llvm, and a few cases for targets that need nothing installed]",
)
@click.option("--ops", type=Listed(), metavar="GLOBS", help="Only these operators, such as 'nn.conv*,add'.")
@click.option("--skip-ops", type=Listed(), metavar="GLOBS", help="None of these operators.")
@click.option("--dtypes", type=Listed(), help="Only these dtypes, such as float16,int8.")
@click.option(
    "--executors",
    type=Listed(),
    help="Some of graph, vm, debug and aot; for Relax, of bytecode, compiled and fused.",
)
@click.option("--opt-levels", type=Listed(), help="Some of 0 to 4.")
@click.option(
    "--passes",
    type=Listed(),
    help="Give every program some of these passes, such as 'Fold*,ConvertLayout', or none.",
)
@click.option(
    "--features",
    type=Listed(),
    help="Some of language, any, motifs, options, export, twice, gradients, ill-typed, schedules and "
    "targets, or none.",
)
@click.option(
    "--no-guidance", is_flag=True, help="Ignore coverage, so that the seed alone decides the programs."
)
@click.option(
    "--seeds",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Also mutate the modules of these scripts and Relay files. The scripts are run.",
)
@options.plugin_option
@options.known_option
@click.option(
    "--baseline", type=options.INTERPRETER, metavar="PY", help="Say which findings pass on this TVM."
)
@click.option(
    "--fail-on-new", is_flag=True, help="Exit 1 if this run has a new finding. With --baseline, a regression."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on the workers of this Dask scheduler.")
@options.timeout_option
@options.memory_option
def fuzz(
    out: Path,
    length: float,
    jobs: int | None,
    seed: int | None,
    python: str,
    dialect: str | None,
    timeout: float,
    memory: float,
    plugin: tuple[Path, ...],
    no_guidance: bool,
    seeds: Path | None,
    known: Path | None,
    baseline: str | None,
    fail_on_new: bool,
    scheduler: str | None,
    **aim: Any,
) -> None:
    """Generate programs, run them, and write a report for each fault found."""
    deadline = time.monotonic() + length
    from fuzzer.aiming import parse_aim
    from fuzzer.known import read_known
    from fuzzer.launch import Request, run_campaign
    from fuzzer.plugin import load_plugins
    from fuzzer.seeds import list_seeds
    from harness.client import WorkerSettings, dialect_at

    plugins = load_plugins(plugin)
    request = Request(
        *(out, deadline, jobs, seed, WorkerSettings(python, timeout, int(memory))),
        aim=parse_aim(**aim, plugins=plugins, dialect=dialect or dialect_at(python)),
        plugins=plugins,
        guided=not no_guidance,
        seeds=list_seeds(seeds) if seeds else (),
        known=read_known(known),
        baseline=baseline,
        scheduler=scheduler,
    )
    if (alarms := run_campaign(request)) and fail_on_new:
        raise click.ClickException(f"{alarms} of the findings {'is' if alarms == 1 else 'are'} new.")
