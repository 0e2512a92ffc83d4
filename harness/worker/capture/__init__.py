"""Records what a user's script hands to TVM. `harness.capture` reads the records."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Iterator

from ..redirection import when_imported
from .comparisons import Comparisons
from .recorder import Record, Recorder


@contextlib.contextmanager
def watching(options: dict[str, Any], record: Record) -> Iterator[None]:
    recorder, comparisons = Recorder(record, options["timeout"], options["insist"]), Comparisons()

    first_path = list(sys.path)

    def install(_: object) -> None:
        from . import hooks

        hooks.install(recorder, first_path)
        comparisons.install(recorder)

    # `tvm` may itself import Relay, and is not whole until it has finished.
    when_imported("tvm", lambda _: when_imported("tvm.relay", install))
    try:
        yield
    except BaseException as error:
        is_success = isinstance(error, SystemExit) and not error.code
        if not is_success and not recorder.write_failure(error):
            comparisons.write_failure(error, recorder)
        raise
