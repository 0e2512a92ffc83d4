"""Records what a user's script hands to TVM. `harness.capture` reads the records."""

from __future__ import annotations

import contextlib
import importlib
import sys
from typing import Any, Iterator

from ..dialects import present
from ..redirection import when_imported
from .comparisons import Comparisons
from .recorder import Record, Recorder


@contextlib.contextmanager
def watching(options: dict[str, Any], record: Record) -> Iterator[None]:
    recorder, comparisons = Recorder(record, options["timeout"], options["insist"]), Comparisons()

    first_path = list(sys.path)

    def install(dialect: str) -> None:
        importlib.import_module(f".{dialect}_hooks", __package__).install(recorder, first_path)
        comparisons.install(recorder)

    def await_dialect(_: object) -> None:
        dialect = present()
        when_imported(f"tvm.{dialect}", lambda _: install(dialect))

    # `tvm` may itself import the dialect, and is not whole until it has finished.
    when_imported("tvm", await_dialect)
    try:
        yield
    except BaseException as error:
        is_success = isinstance(error, SystemExit) and not error.code
        if not is_success and not recorder.write_failure(error):
            comparisons.write_failure(error, recorder)
        raise
