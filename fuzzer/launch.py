"""Everything around the campaign loop: the checks before it, signals, progress and the closing table."""

from __future__ import annotations

import contextlib
import random
import signal
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import click

from corpus.store import StoreError, Writer, check_usable
from fuzzer.campaign import Campaign
from fuzzer.display import StatusLine, clock, print_findings
from fuzzer.guide import Guide
from fuzzer.jobs import Jobs, job_settings
from fuzzer.ledger import Ledger
from fuzzer.machine import default_jobs
from fuzzer.options import EnvironmentFault, Refusal
from fuzzer.plugin import Plugins
from fuzzer.probing import narrow_to_build
from fuzzer.seeds import Seed
from generators.cases import Aim
from harness.blocks import block_file
from harness.client import BrokenToolchain, Build, Worker, WorkerSettings

_WINDING_UP = 1.0  # seconds


def run_campaign(
    out: Path,
    deadline: float,
    jobs: int | None,
    seed: int | None,
    settings: WorkerSettings,
    aim: Aim,
    plugins: Plugins,
    guided: bool,
    seeds: Sequence[Seed],
) -> None:
    settings = job_settings(settings, plugins.folders)
    try:
        check_usable(out)
        with Worker(settings) as worker:
            build = worker.build
            aim, notes = narrow_to_build(aim, worker, plugins)
        with (
            Writer(out) as store,
            contextlib.closing(Jobs(jobs or default_jobs(settings.memory), settings, plugins.files)) as pool,
        ):
            seed = next(
                each for each in (seed, store.fact("seed"), random.randrange(10**9)) if each is not None
            )
            store.set_fact("seed", seed)
            store.set_fact("tvm", str(build))
            ledger = Ledger(store)
            click.echo(f"Testing {build}", err=True)
            for note in notes:
                click.echo(note, err=True)
            verb = "Resuming" if ledger.counters["programs"] else "Starting"
            click.echo(f"{verb} the campaign in {out} with seed {seed}, {pool.count} at a time", err=True)
            guide = _start_guidance(store, build, pool) if guided else None
            if guide is None and (seeds or store.case_numbers("seed")):
                guide = Guide(store, "")
            _watch(Campaign(ledger, pool, aim, seed, deadline - _WINDING_UP, settings.timeout, guide, seeds))
            print_findings(store.summaries(), store.hits())
            _conclude(ledger, out)
    except StoreError as error:
        raise Refusal(str(error)) from error
    except BrokenToolchain as error:
        raise EnvironmentFault(str(error)) from error
    except (OSError, sqlite3.Error) as error:
        raise click.ClickException(f"The campaign stopped: {error}. Run it again to resume.") from error


def _start_guidance(store: Writer, build: Build, pool: Jobs) -> Guide | None:
    obstacle = build.unguided
    try:
        blocks = None if obstacle else block_file(build.library)
    except OSError as error:
        blocks, obstacle = None, f"the list of libtvm's blocks cannot be kept: {error}"
    if blocks is None:
        click.echo(f"Coverage guidance is off, since {obstacle}.", err=True)
        return None
    pool.blocks = str(blocks)
    return Guide(store, blocks.name)


def _watch(campaign: Campaign) -> None:
    def stop(*_: object) -> None:
        campaign.stopped = True

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)

    def tick() -> None:
        while campaign.notes:
            line.say(campaign.notes.pop(0))
        line.show(f"{clock(campaign.seconds_left)} left: {_progress(campaign.ledger)}")

    with StatusLine() as line:
        campaign.run(on_finding=lambda report: line.say(f"{report.id}  {report.title}"), on_tick=tick)


def _progress(ledger: Ledger) -> str:
    return (
        f"{ledger.counters['programs']:,.0f} programs, {len(ledger.causes)} findings, "
        f"{len(ledger.pending)} failures awaiting reduction"
    )


def _conclude(ledger: Ledger, out: Path) -> None:
    click.echo(f"\n{_progress(ledger)}. The same command resumes.", err=True)
    if ledger.findings:
        click.echo(f"Each report is {out / 'findings'}/<finding>/report.md", err=True)
    if errors := ledger.counters["errors of our own"]:
        click.echo(f"relayfuzz itself failed {errors:.0f} times; see {out / 'errors.log'}", err=True)
