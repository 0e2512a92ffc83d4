"""Everything around the campaign loop: the checks before it, signals, progress and the closing table."""

import contextlib
import dataclasses
import random
import shutil
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from corpus.folders import write_files
from corpus.store import StoreError, Writer, check_usable, holds_campaign
from fuzzer.campaign import Campaign
from fuzzer.dashboard import write_dashboard
from fuzzer.display import StatusLine, clock, how_many, print_findings
from fuzzer.guide import Guide
from fuzzer.jobs import Jobs, job_settings
from fuzzer.junit import junit_xml
from fuzzer.known import Known
from fuzzer.ledger import Ledger
from fuzzer.machine import default_jobs
from fuzzer.options import EnvironmentFault, Refusal
from fuzzer.performing import LEAST_FREE_SPACE, Setup, Unfit
from fuzzer.plugin import Plugins
from fuzzer.priorities import Priorities
from fuzzer.probing import narrow_to_build
from fuzzer.rechecking import require_dialect
from fuzzer.seeds import Seed
from fuzzer.signals import on_stop
from fuzzer.triage import distinct
from generators.aim import Aim
from harness.blocks import block_file
from harness.client import BrokenToolchain, Build, Worker, WorkerSettings
from harness.identity import Identity
from program.serial import to_plain

_WINDING_UP = 1.0  # seconds
_PAGE_EVERY, _PAGE_SHARE = 10.0, 0.02  # seconds, and of the time


@dataclass(frozen=True)
class Request:
    """The options of `fuzz`, read and checked."""

    out: Path
    deadline: float
    jobs: int | None
    seed: int | None
    settings: WorkerSettings
    aim: Aim
    plugins: Plugins
    guided: bool
    seeds: Sequence[Seed]
    known: Sequence[Known]
    baseline: str | None
    scheduler: str | None


def run_campaign(request: Request) -> int:
    """Gives the number of findings that should fail a nightly job."""
    try:
        check_usable(request.out)
        with contextlib.ExitStack() as stack:
            campaign = _prepare(request, stack)
            _watch(campaign)
            return _conclude(campaign.ledger)
    except StoreError as error:
        raise Refusal(str(error)) from error
    except BrokenToolchain as error:
        raise EnvironmentFault(str(error)) from error
    except (Unfit, OSError, sqlite3.Error) as error:
        reassurance = "Its findings are safe, and the same command resumes."
        raise EnvironmentFault(f"The campaign stopped: {str(error).rstrip('.')}. {reassurance}") from error


def _prepare(request: Request, stack: contextlib.ExitStack) -> Campaign:
    settings = job_settings(request.settings, request.plugins.folders)
    setup = Setup(settings, request.plugins.files)
    jobs = _cluster(request.scheduler, setup) if request.scheduler else None
    jobs = jobs or Jobs(request.jobs or default_jobs(settings.memory), setup)
    stack.callback(jobs.close)
    described = jobs.ask_for_build()
    # An old campaign loads while TVM starts. A new one writes nothing until TVM is known to work.
    ledger = _open_ledger(request, stack) if holds_campaign(request.out) else None
    click.echo(f"Testing {described()}", err=True)
    if ledger:
        _announce(request, ledger, jobs)
    build, aim, notes = jobs.ask(narrow_to_build, request.aim, request.plugins)()
    baseline = None
    if request.baseline:
        with Worker(dataclasses.replace(settings, python=request.baseline)) as worker:
            baseline = worker.build
        notes.append(f"The baseline is {baseline}")
    library = _measurable_library(build, notes) if request.guided else ""
    for note in notes:
        click.echo(note, err=True)
    if not ledger:
        _announce(request, ledger := _open_ledger(request, stack), jobs)
    store = ledger.store
    identity = Identity.of(build, Identity(*store.fact("identity") or ("", "")))
    ledger.builds = f"{identity.digest} {Identity.of(baseline).digest if baseline else ''}".strip()
    facts = {"tvm": str(build), "identity": dataclasses.astuple(identity)}
    for name, value in (facts | {"operators": aim.vocabulary.operators, "passes": aim.passes}).items():
        store.set_fact(name, value)
    jobs.setup = dataclasses.replace(setup, identity=identity, guided=bool(library))
    guide = Guide(store, library) if library or request.seeds or store.case_numbers("seed") else None
    priorities = Priorities(ledger, request.deadline - _WINDING_UP, settings.timeout)
    return Campaign(ledger, jobs, priorities, aim, guide, request.seeds)


def _open_ledger(request: Request, stack: contextlib.ExitStack) -> Ledger:
    """Nothing of this run is committed before its first task."""
    store = stack.enter_context(Writer(request.out))
    _require_space(store)
    require_dialect(store, request.aim.vocabulary.dialect)
    store.set_fact("dialect", request.aim.vocabulary.dialect)
    seeds = request.seed, store.fact("seed"), random.randrange(10**9)
    store.set_fact("seed", next(seed for seed in seeds if seed is not None))
    store.set_fact("run", (store.fact("run") or 0) + 1)
    store.set_fact("known", to_plain(request.known))
    return Ledger(store, request.known, request.baseline)


def _announce(request: Request, ledger: Ledger, jobs: Jobs) -> None:
    verb = "Resuming" if ledger.counters["programs"] else "Starting"
    where = f"on the workers of {request.scheduler}" if request.scheduler else f"{jobs.count} at a time"
    click.echo(
        f"{verb} the campaign in {request.out} with seed {ledger.store.fact('seed')}, {where}", err=True
    )


def _cluster(address: str, setup: Setup) -> Jobs:
    try:
        from fuzzer.cluster import ClusterJobs, connect
    except ImportError as error:
        raise EnvironmentFault("--scheduler needs Dask: pip install 'relayfuzz[cluster]'") from error
    return ClusterJobs(connect(address), setup)


def _measurable_library(build: Build, notes: list[str]) -> str:
    """A name for the library's content, or nothing where its coverage cannot be measured."""
    obstacle = build.unguided
    try:
        if not obstacle:
            return block_file(build.library).name
    except OSError as error:
        obstacle = f"the list of libtvm's blocks cannot be kept: {error}"
    notes.append(f"Coverage guidance is off, since {obstacle}.")
    return ""


def _require_space(store: Writer) -> None:
    """Stopping early leaves room to close the store."""
    if shutil.disk_usage(store.folder).free < LEAST_FREE_SPACE:
        raise Unfit(f"the disk that holds {store.folder} is full")


def _watch(campaign: Campaign) -> None:
    ledger, next_page = campaign.ledger, 0.0

    def stop(*_: object) -> None:
        campaign.stopped = True

    def tick() -> None:
        nonlocal next_page
        _require_space(ledger.store)
        if (began := time.monotonic()) >= next_page:
            ledger.add_history()
            write_dashboard(ledger.store)
            next_page = began + max(_PAGE_EVERY, (time.monotonic() - began) / _PAGE_SHARE)
        while campaign.notes:
            line.say(campaign.notes.pop(0))
        line.show(f"{clock(campaign.priorities.seconds_left)} left: {_progress(ledger)}")

    on_stop(stop)
    with StatusLine() as line:
        campaign.run(tick)


def _progress(ledger: Ledger) -> str:
    counts = {
        "program": int(ledger.counters["programs"]),
        "finding": ledger.count,
        "failure": len(ledger.pending),
    }
    return ", ".join(how_many(number, noun) for noun, number in counts.items()) + " awaiting reduction"


def _conclude(ledger: Ledger) -> int:
    store, out = ledger.store, ledger.store.folder
    ledger.add_history()
    entries = distinct(store)
    write_dashboard(store)
    write_files(out, {"junit.xml": junit_xml(entries)})
    print_findings(entries)
    click.echo(f"\n{_progress(ledger)}. The same command resumes.", err=True)
    if ledger.findings:
        click.echo(f"Open {out / 'index.html'}, or read {out / 'findings'}/<finding>/report.md", err=True)
    if errors := ledger.counters["errors of our own"]:
        click.echo(f"relayfuzz itself failed {errors:.0f} times; see {out / 'errors.log'}", err=True)
    return sum(entry.alarms for entry in entries)
