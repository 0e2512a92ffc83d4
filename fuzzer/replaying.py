"""Runs again what a campaign has kept. It changes nothing in the campaign's folder."""

import concurrent.futures
import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

from corpus.store import Reader, counted
from fuzzer.exploring import SUSPICIOUSLY_SLOW
from fuzzer.jobs import Jobs, job_settings
from fuzzer.machine import default_jobs
from fuzzer.options import EnvironmentFault
from fuzzer.performing import Setup, Unfit
from fuzzer.plugin import Plugins
from fuzzer.rechecking import Standing, recheck, require_dialect
from harness.client import BrokenToolchain, Worker, WorkerSettings
from harness.outcome import Status
from program.case import Case

_BISECT_STATUS = {Standing.FIXED: 0, Standing.FAILS: 1}
_BISECT_SKIP = 125


def rerun(worker: Worker, case: Case) -> Status:
    timeout = min(worker.settings.timeout, SUSPICIOUSLY_SLOW)
    if case.config.executor is None:  # as in a campaign, which reads what the passes have made
        return worker.run(case, case.config, timeout=timeout, watch=True, lift="all").status
    return worker.run(case, case.config, timeout=timeout).status


def run_replay(
    store: Reader, corpus: bool, jobs: int | None, settings: WorkerSettings, plugins: Plugins
) -> None:
    settings = job_settings(settings, plugins.folders)
    try:
        with contextlib.closing(
            Jobs(jobs or default_jobs(settings.memory), Setup(settings, plugins.files))
        ) as pool:
            build = pool.ask_for_build()()
            click.echo(f"Testing {build}", err=True)
            require_dialect(store, build.dialect)
            (_replay_corpus if corpus else _replay_findings)(store, pool)
    except (BrokenToolchain, Unfit) as error:
        raise EnvironmentFault(str(error)) from error


def bisect_status(store: Reader, name: str, settings: WorkerSettings, plugins: Plugins) -> int:
    """A build that is broken, or fails in another way, says nothing about this fault."""
    finding = next(finding for finding in store.findings() if finding.id == name)
    try:
        with Worker(job_settings(settings, plugins.folders)) as worker:
            click.echo(f"Testing {worker.build}", err=True)
            standing = recheck(worker, finding)
    except BrokenToolchain as error:
        click.echo(error, err=True)
        return _BISECT_SKIP
    click.echo(f"{name} {standing}")
    return _BISECT_STATUS.get(standing, _BISECT_SKIP)


def _replay_findings(store: Reader, pool: Jobs) -> None:
    findings = (finding for finding in store.findings() if not finding.report.duplicate_of)
    for finding, standing in _each(pool, recheck, findings, math.inf):
        click.echo(f"{finding.report.id:<25}{standing or 'not run':<17}{finding.report.title}")


def _replay_corpus(store: Reader, pool: Jobs) -> None:
    numbers = store.case_numbers()
    allowed = sum(counted(store.counters(), "seconds").values()) / pool.count
    statuses = [
        status for _, status in _each(pool, rerun, map(store.case, numbers), time.monotonic() + allowed)
    ]
    ran = [status for status in statuses if status]
    click.echo(f"Ran {len(ran)} of {len(numbers)} cases, of which {len(ran) - ran.count(Status.OK)} failed.")


def _each(
    pool: Jobs, task: Callable[..., Any], items: Iterable[Any], deadline: float
) -> Iterator[tuple[Any, Any]]:
    """Each item with its result, which is None if it could not be had."""
    waiting = iter(items)
    running: dict[concurrent.futures.Future[Any], Any] = {}
    while True:
        left = deadline - time.monotonic()
        for item in itertools.islice(waiting, pool.count - len(running) if left > 0 else 0):
            running[pool.submit(left, task, item)] = item
        if not running:
            return
        for future in concurrent.futures.wait(running, return_when=concurrent.futures.FIRST_COMPLETED).done:
            is_killed = isinstance(future.exception(), concurrent.futures.BrokenExecutor)
            yield running.pop(future), None if is_killed else future.result().value
