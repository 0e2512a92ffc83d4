"""Runs a script as Python or pytest would, in a mirror of the user's files."""

from __future__ import annotations

import builtins
import contextlib
import faulthandler
import importlib
import os
import sys
import tempfile
import traceback
import types
from typing import Any, Callable

from . import landlock, redirection, wire
from .mirror import Mirror, is_within

Record = Callable[[str, Any], None]

_OUR_FOLDER = os.path.dirname(__file__)
_SHARED_MEMORY = "/dev/shm"  # `multiprocessing` keeps its locks there


def main(task_file: str) -> None:
    faulthandler.enable(all_threads=False)
    with open(task_file, "rb") as file:
        task = wire.read(file)
    sys.exit(perform(task))


def perform(task: dict[str, Any]) -> int:
    """Returns the exit status."""
    journal = open(task["journal"], "ab")  # noqa: SIM115

    def record(key: str, value: Any) -> None:
        wire.write(journal, [key, value])

    script = _enter_mirror(task)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # or it would follow the traceback
    watching: Any = contextlib.nullcontext()
    if task["hook"]:
        name, options = task["hook"]
        watching = importlib.import_module("." + name, __package__).watching(options, record)
    try:
        with watching:
            exec(compile(task["prelude"], "<repro>", "exec"), {})
            if task["test"] is None:
                _run_as_main(script, task["argv"])
            else:
                _run_as_test(script, task["test"], task["argv"], record)
    except SystemExit as leaving:
        if leaving.code is None or isinstance(leaving.code, int):
            return leaving.code or 0
        print(leaving.code, file=sys.__stderr__)
        return 1
    except BaseException as error:
        print(format_traceback(error), end="", file=sys.__stderr__, flush=True)
        return 1
    return 0


def _enter_mirror(task: dict[str, Any]) -> str:
    """Returns the path of the script in it."""
    scratch, folder = task["scratch"], os.path.dirname(task["script"])
    holds_users_files = any(is_within(path, _SHARED_MEMORY) for path in (folder, task["cwd"]))
    landlock.confine_writes([scratch] if holds_users_files else [scratch, _SHARED_MEMORY])
    mirror = Mirror(scratch)
    if folder != task["cwd"]:
        mirror.seed(folder)
    os.chdir(mirror.seed(task["cwd"]))
    script = mirror.for_writing(task["script"])
    if task["source"] is not None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(script)  # it may be read-only
        with open(script, "w", encoding="utf-8") as file:
            file.write(task["source"])
    tempfile.tempdir = os.path.join(scratch, "tmp")
    os.mkdir(tempfile.tempdir)
    os.environ.update(TMPDIR=tempfile.tempdir, PWD=os.getcwd(), PYTHONDONTWRITEBYTECODE="1")
    sys.dont_write_bytecode = True
    redirection.install(mirror)
    os.listdir(folder)  # imports list it without our help, so it must be whole
    return script


def _run_as_main(script: str, arguments: list[str]) -> None:
    module = types.ModuleType("__main__")
    vars(module).update(__file__=script, __builtins__=builtins, __cached__=None)
    sys.modules["__main__"] = module
    sys.argv = [script, *arguments]
    sys.path.insert(0, os.path.dirname(script))
    with open(script, "rb") as file:
        source = file.read()
    exec(compile(source, script, "exec", dont_inherit=True), vars(module))


def _run_as_test(script: str, test: str, arguments: list[str], record: Record) -> None:
    import pytest

    errors: list[BaseException] = []

    class FirstFailure:
        def pytest_exception_interact(self, node: Any, call: Any) -> None:
            if not errors:
                record("test", node.nodeid.partition("::")[2])
            error = call.excinfo.value
            errors.append(error.__cause__ or error if call.when == "collect" else error)

    sys.path.insert(0, os.getcwd())
    options = ["-x", "-q", "-s", "--tb=no", "--assert=plain", "--disable-warnings", "-p", "no:faulthandler"]
    status = pytest.main([f"{script}::{test}" if test else script, *options, *arguments], [FirstFailure()])
    if errors:
        raise errors[0]
    sys.exit(int(status))


def format_traceback(error: BaseException) -> str:
    """Without our frames and pytest's."""
    report = traceback.TracebackException.from_exception(error)
    hidden = (_OUR_FOLDER + "/", "/_pytest/", "/pluggy/")
    kept = [frame for frame in report.stack if not any(part in frame.filename for part in hidden)]
    report.stack[:] = kept
    return "".join(report.format())
