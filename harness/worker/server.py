"""The fork server: imports TVM once, then forks one child for each task on standard input."""

from __future__ import annotations

import contextlib
import gc
import inspect
import os
import resource
import signal
import sys
import tempfile
import traceback
from typing import IO, Any, NoReturn

from . import coverage, dialects, limits, native, script_runner, wire

_LOG_TAIL, _LONGEST_TRACEBACK = 1 << 16, 1 << 22  # bytes
_TRACEBACK = b'Traceback (most recent call last):\n  File "' + __file__.encode()
_REPEATED = ("passes", "results", "changes")  # what a child may record more than once


def main() -> None:
    tasks, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    native.die_with_parent()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.disable()  # it takes a fifth of the import, and finds nothing
    description = dialects.adapter().prepare()
    description["unguided"] = coverage.obstacle(description["library"])
    description["has_foreign_breakpoints"] = coverage.has_foreign_breakpoints()
    crash_site = native.CrashSite()
    covering = None
    inspect.stack()  # TVMScript calls it, and the first call resolves the path of every module
    gc.freeze()  # so that a child's collector copies no pages
    gc.enable()
    replies.write(b"\n" + wire.GREETING)
    wire.write(replies, {**description, "pid": os.getpid()})
    with contextlib.suppress(BrokenPipeError):
        for task in wire.read_all(tasks):
            if task.get("blocks") and not covering:
                # Once the library has been rebuilt, the list of its blocks would corrupt it.
                with contextlib.suppress(OSError):
                    covering = coverage.Coverage(description["library"], task["blocks"], description["path"])
            reply = _fork(task, crash_site, covering)
            wire.write(replies, {**reply, "points": covering.collect()} if covering else reply)


def _fork(
    task: dict[str, Any], crash_site: native.CrashSite, covering: coverage.Coverage | None
) -> dict[str, Any]:
    # A child that crashes cannot clear away the libraries that it exported.
    folder = tempfile.TemporaryDirectory(prefix="relayfuzz-")
    with tempfile.TemporaryFile() as log, tempfile.TemporaryFile() as journal, folder:
        lifeline, held = os.pipe()
        pid = os.fork()
        if pid == 0:
            os.set_inheritable(held, True)
            if "script" not in task:
                os.environ["TMPDIR"] = tempfile.tempdir = folder.name
            if covering and task.get("lines"):
                covering.trace_python()
            _child(task, log, journal, crash_site)
        os.close(held)
        reply = limits.supervise(pid, lifeline, task["limits"], log.fileno())
        os.close(lifeline)
        reply["log"] = _tail(log).decode(errors="replace")
        journal.seek(0)
        reply.update({key: [] for key in _REPEATED})
        for key, value in wire.read_all(journal):
            if key in _REPEATED:
                reply[key].append(value)
            else:
                reply[key] = value
    return {**reply, **crash_site.collect()}


def _tail(log: IO[bytes]) -> bytes:
    """With the whole of the last traceback, in which hundreds of native frames have very long names."""
    log.seek(max(0, log.seek(0, os.SEEK_END) - _LONGEST_TRACEBACK))
    text = log.read()
    start, traceback_start = max(0, len(text) - _LOG_TAIL), text.rfind(_TRACEBACK)
    return text[traceback_start if 0 <= traceback_start < start else start :]


def _child(
    task: dict[str, Any], log: IO[bytes], journal: IO[bytes], crash_site: native.CrashSite
) -> NoReturn:
    def record(key: str, value: Any) -> None:
        wire.write(journal, [key, value])

    try:
        os.setpgid(0, 0)
        native.die_with_parent()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        if "arguments" in task:
            os.chdir(task["folder"])
            if task["path"]:
                os.environ["PYTHONPATH"] = os.pathsep.join(
                    filter(None, [*task["path"], os.getenv("PYTHONPATH")])
                )
            os.execve(
                sys.executable, [sys.executable, *task["arguments"]], {**os.environ, **task["environment"]}
            )
        from . import tasks

        crash_site.watch()
        if "script" in task:
            status = script_runner.perform(task)
            sys.stdout.flush()
            os._exit(status)
        if task["poison"]:
            native.poison_memory()
        tasks.perform(dialects.adapter(), task, record)
        sys.stdout.flush()
        if task.get("full_exit"):
            record("phase", "exit")
            gc.collect()
            native.exit_through_destructors()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)
