"""Everything around the study of a script: workers, signals, the deadline and the closing words."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import click

from fuzzer.display import StatusLine
from fuzzer.known import Known, find_known
from fuzzer.machine import default_jobs
from fuzzer.minimizing.given import read_script
from fuzzer.minimizing.progress import Progress
from fuzzer.minimizing.result_folder import ResultFolder
from fuzzer.minimizing.study import Study
from fuzzer.options import EnvironmentFault, Refusal
from fuzzer.signals import on_stop
from harness.client import BrokenToolchain, OutOfTime, Worker, WorkerSettings
from minimizer.capture.faults import ScriptAtFault
from minimizer.examiner import Examiner
from minimizer.report import Report

_WINDING_UP = 1.0  # seconds
_MOST_JOBS = 8  # a reduction keeps one candidate of each batch, so more gain little


class NotTvmsFault(click.ClickException):
    exit_code = 4

    def show(self, file: object = None) -> None:
        click.echo(self.message)
        click.echo("No report was written, since the fault is not TVM's.", err=True)


def run_minimize(
    script: str,
    arguments: tuple[str, ...],
    out: Path | None,
    deadline: float,
    jobs: int | None,
    settings: WorkerSettings,
    known: Sequence[Known],
) -> None:
    invocation, relay_text = read_script(script, arguments)
    folder = ResultFolder(out or Path(f"minimized-{invocation.script.stem}"), invocation.path)
    deadline -= _WINDING_UP
    try:
        with contextlib.ExitStack() as stack:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="relayfuzz-"))
            count = jobs or min(_MOST_JOBS, default_jobs(settings.memory))
            workers = [stack.enter_context(Worker(replace(settings, scratch=scratch))) for _ in range(count)]
            progress = Progress(folder, stack.enter_context(StatusLine()), deadline)
            with _until_stopped(workers, progress):
                progress.line.say(f"Testing {workers[0].build}")
                study = Study(invocation, Examiner(workers), progress)
                if relay_text is None:
                    study.of_script()
                else:
                    study.of_relay_text(relay_text)
            assert progress.report
            report = progress.report()
            folder.write(report)
    except ScriptAtFault as fault:
        folder.withdraw()
        raise NotTvmsFault(f"{fault.cause}\nRemedy: {fault.remedy}") from fault
    except BrokenToolchain as error:
        raise EnvironmentFault(str(error)) from error
    except OSError as error:
        raise click.ClickException(f"minimize stopped: {error}") from error
    _conclude(report, folder.path)
    if old := find_known(known, report.id, progress.cause and progress.cause()):
        click.echo(f"This fault is already known as {old.id} ({old.mark or 'not filed yet'}): {old.title}")


@contextlib.contextmanager
def _until_stopped(workers: Sequence[Worker], progress: Progress) -> Iterator[None]:
    """The deadline or a signal ends the block. It is an error only if there is nothing to report yet."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        # An exception from here could strike while a file is written. The next task raises `OutOfTime`.
        received.append(number)
        for worker in workers:
            worker.interrupt()

    for worker in workers:
        worker.deadline = progress.deadline
    on_stop(stop)
    try:
        yield
    except OutOfTime:
        if progress.report is None and received:
            progress.line.say("Stopped before the failure was captured, so there is no report.")
            raise SystemExit(128 + received[0]) from None
        if progress.report is None:
            raise Refusal("--time ran out before the failure was captured. Give it more time.") from None


def _conclude(report: Report, folder: Path) -> None:
    if not report.confirmed:
        click.echo("repro.py has not been seen to fail in a fresh interpreter.", err=True)
    click.echo(f"[Bug] {report.title}")
    for note in report.notes:
        click.echo(note)
    if report.requires:
        click.echo(f"The reproducer also needs {', '.join(report.requires)}.")
    click.echo(f"Reproducer: {folder / 'repro.py'}\nReport: {folder / 'report.md'}")
