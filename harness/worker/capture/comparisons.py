"""Notices the script's own comparison of values, and which runs of a module it is about."""

from __future__ import annotations

import inspect
import traceback
import unittest
from dataclasses import dataclass
from typing import Any

import numpy as np

from .patching import Patches, is_installed
from .recorder import Recorder, causes

_ASSERTIONS = ("assert_allclose", "assert_array_equal", "assert_equal", "assert_almost_equal")
_TESTS = ("allclose", "isclose", "array_equal")
_SUSPECTS = 4  # runs


@dataclass
class _Comparison:
    sides: list[Any]
    tolerance: list[float]
    error: BaseException | None  # None where it gave False
    after: int  # the number of the hand-over before it


class Comparisons:
    def __init__(self) -> None:
        self._failed: _Comparison | None = None
        self._unittest_error: BaseException | None = None
        self._depth = 0

    def install(self, recorder: Recorder) -> None:
        self._recorder, patches = recorder, Patches()
        for name in (*_ASSERTIONS, "assert_array_almost_equal"):
            patches.add(np.testing, name, self._compare)
        for name in _TESTS:
            patches.add(np, name, self._compare)
        patches.add(unittest.TestResult, "addFailure", self._add_failure)

    def write_failure(self, error: BaseException, recorder: Recorder) -> None:
        """If a check of values ended the script, write its tolerance and the runs that it may be about."""
        chain, failed = causes(self._unittest_error or error), self._failed
        gave_up = isinstance(chain[0], (AssertionError, SystemExit)) or type(chain[0]).__name__ == "Failed"
        if failed and failed.error not in chain and failed.after != recorder.count:
            failed = None
        raised_itself = failed and (failed.error in chain or _is_deliberate(chain[0]))
        if not recorder.runs or not (gave_up or raised_itself):
            return
        runs = list(recorder.runs)[::-1]
        sides = [_flat(side) for side in failed.sides] if failed else []
        compared = [next((run for run in runs if _holds(run.outputs, side)), None) for side in sides]
        suspects = list({id(run): run for run in compared if run}.values())
        for run in suspects or runs[:_SUSPECTS]:
            recorder.write("run", run.describe)
        is_about_values = failed or (
            recorder.last_run == recorder.count and isinstance(chain[0], AssertionError)
        )
        check = {
            "@": "Check",
            "tolerance": failed and failed.tolerance,
            "is_about_values": bool(is_about_values),
            "has_all_runs": bool(suspects) or len(runs) <= _SUSPECTS,
        }
        recorder.note("check", check)

    def _compare(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._depth += 1
        try:
            result = original(*args, **kwargs)
        except AssertionError as error:
            self._note(original, args, kwargs, error)
            raise
        else:
            if isinstance(result, (bool, np.bool_, np.ndarray)) and not np.all(result):
                self._note(original, args, kwargs, None)
            return result
        finally:
            self._depth -= 1

    def _note(self, original: Any, args: Any, kwargs: Any, error: BaseException | None) -> None:
        if self._depth > 1 or not self._recorder.is_idle:
            return
        bound = inspect.signature(original).bind(*args, **kwargs)
        bound.apply_defaults()
        given = bound.arguments
        atol = 1.5 * 10.0 ** -given["decimal"] if "decimal" in given else given.get("atol", 0)
        tolerance = [float(np.max(given.get("rtol", 0))), float(np.max(atol))]
        self._failed = _Comparison(list(given.values())[:2], tolerance, error, self._recorder.count)

    def _add_failure(self, original: Any, result: Any, test: Any, raised: Any) -> Any:
        self._unittest_error = raised[1]
        return original(result, test, raised)


def _is_deliberate(error: BaseException) -> bool:
    """As in `if not np.allclose(a, b): raise ValueError`."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return "raise " in (frame.line or "") and not is_installed(frame.filename)


def _flat(side: Any) -> Any:
    return side.reshape(-1) if isinstance(side, np.ndarray) and side.dtype.kind in "biuf" else None


def _holds(outputs: list[Any], side: Any) -> bool:
    return side is not None and any(
        output.size == side.size and output.astype(side.dtype).tobytes() == side.tobytes()
        for output in outputs
    )
