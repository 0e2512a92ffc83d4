"""Takes a failing script that has no graph from its first run to its report."""

import ast
import contextlib
import itertools
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.client import Worker
from harness.outcome import Outcome, Status
from harness.scratch import Hook, Invocation, run_script
from minimizer.report import Report
from minimizer.reproducer import Reproducer, fails_alike
from minimizer.script import account, arguments, belongings, naming, statements, syntax
from minimizer.script.draft import tidied
from minimizer.script.driver import FINISHING, REDUCTIONS, ScriptDriver
from minimizer.script.examiner import ScriptExaminer, Sighting
from minimizer.script.layout import render
from minimizer.script.symptom import Origin, lines_in, symptom_of
from oracles.signature import FailureKind

_FRESH_RUNS = 3
_START_UP = 30  # seconds that a fresh interpreter gets for its imports
_HANG_LIMITS = (1.5, 4, 12, 40)  # seconds
_SEEDS = 4
_LIMITS = {FailureKind.HANG.value: "time", FailureKind.MEMORY.value: "memory"}


class NotAboutTvm(Exception):
    """The script fails without TVM's help. The message says how that is known."""


class ScriptInvestigation:
    """The steps are `reduce` and `confirm`. Either may be cut short by `OutOfTime` or Ctrl-C.

    `report` gives a true account of whatever has been done so far.
    """

    def __init__(
        self,
        workers: Sequence[Worker],
        invocation: Invocation,
        outcome: Outcome,
        on_improved: Callable[[int], None] | None = None,
        tries: int = 1,
    ) -> None:
        """`outcome` is the script's failure. `on_improved` is told how many lines of code are left."""
        self.workers, self.worker, self.invocation = workers, workers[0], invocation
        self.on_improved, self.flaky = on_improved, tries > 1
        self.fresh_runs: list[bool] = []  # whether each run of `repro.py` failed as it should
        symptom = symptom_of(outcome, self.worker.build.path)
        if symptom is None:
            raise ValueError(f"a run that ended as {outcome.status} is no failure to investigate")
        self.kind = symptom.signature.kind
        self._examiner = ScriptExaminer(invocation, symptom, outcome, tries)
        self._original = belongings.parse_file(invocation.path)
        self._sighting = Sighting(symptom, outcome, tuple(lines_in(invocation.path, outcome)))
        self._source = render(self._self_starting(invocation.test))
        self._arrays: Mapping[str, np.ndarray] = {}
        self._history = [(self._source, self._sighting)]
        self._module_folders: list[str] = []
        self._needs_files = False

    @property
    def size(self) -> int:
        """In lines of code."""
        return account.lines_of_code(self._source)

    def reduce(self) -> None:
        """Raises `NotAboutTvm`."""
        if self.kind in _LIMITS and self._sighting.symptom.origin is Origin.SCRIPT:
            raise NotAboutTvm(f"It was outside TVM when it passed the limit on {_LIMITS[self.kind]}.")
        driver = ScriptDriver(self.workers, self._examiner, self._improved)
        with tempfile.TemporaryDirectory(prefix="relayfuzz-") as folder, contextlib.closing(driver):
            if not (self._reproduce(None) or self._reproduce_uncaught()) or not self._start(driver):
                return
            self._inline_modules(driver)
            self._steady(driver)
            alone = self._move_out(driver, Path(folder))
            driver.reduce(REDUCTIONS)
            if not alone and (self._move_out(driver, Path(folder)) or self._pack_data(driver, Path(folder))):
                driver.reduce(REDUCTIONS)
            self._needs_files = self._examiner.invocation.folder != Path(folder)
            driver.reduce(FINISHING + REDUCTIONS)
            if not syntax.tvm_names(driver.best.tree) and not self.report().requires:
                raise NotAboutTvm(f"It fails in the same way without TVM:\n\n{self._source}")
            driver.attempt(belongings.with_imports_first(driver.best.tree))
            driver.attempt(naming.with_neutral_names(driver.best))
            driver.attempt(naming.with_neutral_labels(driver.best))

    def confirm(self) -> bool:
        """Run `repro.py` alone in a fresh interpreter. If it passes, fall back on a larger one."""
        best = self._source, self._sighting
        # In a fork, the parts of TVM that the script no longer imports were loaded all the same.
        imports = [n for n in self._original.body if isinstance(n, syntax.IMPORTS) and syntax.tvm_names(n)]
        imported = render(arguments.with_preamble(ast.parse(best[0]), "\n".join(map(ast.unparse, imports))))
        earlier = [] if self._needs_files else _thinned(self._history)
        for source, sighting in dict([best, (imported, best[1]), *earlier]).items():
            if any(runs := self._run_alone(self._reproducer(source))):
                self._source, self._sighting, self.fresh_runs = source, sighting, runs
                self.flaky |= not all(runs)
                return True
        return False

    def report(self) -> Report:
        notes = {
            "The failure does not show on every run.": self.flaky,
            "The script passes without its schedule steps and at opt_level 0.": self._examiner.has_control,
            "Both sides of the check are computed as in the script that this one was reduced from.": (
                self.kind == FailureKind.MISMATCH and not self._examiner.has_control
            ),
            "Some of the original values had to stay.": bool(self._reproducer(self._source).arrays),
            "The script needs files that are not attached.": self._needs_files and not any(self.fresh_runs),
        }
        said = [note for note, holds in notes.items() if holds]
        report = account.report(self._reproducer(self._source), self._sighting, self.worker, said)
        return replace(report, confirmed=any(self.fresh_runs), flaky=self.flaky)

    def _improved(self, source: str, sighting: Sighting) -> None:
        self._source, self._sighting, self.fresh_runs = source, sighting, []
        self._history.append((source, sighting))
        if self.on_improved:
            self.on_improved(self.size)

    def _self_starting(self, test: str | None) -> ast.Module:
        if test is None:
            return arguments.with_arguments(self._original, self.invocation.arguments)
        return arguments.under_pytest(self._original, test, self.invocation.arguments)

    def _reproduce(self, source: str | None) -> bool:
        """Find the cheapest way to see the failure again: in a fork if possible, and under a short limit."""
        examiner, full = self._examiner, self.worker.settings.timeout + _START_UP
        hangs = self.kind == FailureKind.HANG
        limits = [limit for limit in _HANG_LIMITS if hangs and limit < full] + [full]
        for examiner.fresh, examiner.timeout in itertools.product((False, True), limits):
            began = time.monotonic()
            sighting = examiner.sight(self.worker, source)
            if sighting and (not hangs or sighting.lines[:1] == self._sighting.lines[:1]):
                examiner.symptom, self._sighting = sighting.symptom, sighting
                if not hangs:  # a candidate may loop for ever, and none has a reason to take much longer
                    examiner.timeout = min(full, 5 * (time.monotonic() - began) + 2)
                return True
        return False

    def _reproduce_uncaught(self) -> bool:
        """A script may catch TVM's error and then end in a way of its own, which says less."""
        bare = statements.without_handlers(self._original, self._sighting.lines)
        if bare is None or not self._reproduce(render(bare)):
            return False
        self._original = bare
        return True

    def _start(self, driver: ScriptDriver) -> bool:
        """Begin with a script that needs no arguments and, if it can be had, no pytest."""
        examiner, test = self._examiner, self.invocation.test
        if test is not None:
            run = run_script(self.worker, self.invocation, fresh=examiner.fresh, timeout=examiner.timeout)
            test = next(iter(run.recorded("test")), test)
            examiner.invocation = replace(self.invocation, test=test)
            whole = belongings.with_conftests(self._original, self.invocation.path)
            if not driver.attempt(whole) and not driver.attempt(self._original):
                return False
            self._original = driver.best.tree
            plain = list(arguments.without_pytest(driver.best, test))
        examiner.invocation = replace(self.invocation, arguments=(), test=None)
        self._history = []
        starts = [*plain, self._self_starting(test)] if test is not None else [self._self_starting(None)]
        if any(map(driver.attempt, starts)):
            return True
        self._improved(render(starts[-1]), self._sighting)
        return False

    def _inline_modules(self, driver: ScriptDriver) -> None:
        """Those that cannot be inlined stay as imports, and the report lists them."""
        files = driver.best.observation.modules
        tops = (Path(file) for name, file in files.items() if "." not in name)
        self._module_folders = [str(path.parents[path.name == "__init__.py"]) for path in tops]
        if files:
            with contextlib.suppress(OSError, SyntaxError, ImportError):
                driver.attempt(belongings.with_modules_inlined(driver.best.tree, files))

    def _steady(self, driver: ScriptDriver) -> None:
        """Where a broken script would fail in the same way, fix the random values and look for a control."""
        if not self._examiner.symptom.is_ambiguous:
            return
        tree = driver.best.tree
        for seed in range(_SEEDS):
            if driver.attempt(arguments.with_seed(tree, seed)):
                break
        source, sighting = driver.best.source, driver.sighting
        self._examiner.has_control = driver.call(self._examiner.control_passes, source)
        if sighting.compared and not driver.call(self._examiner.still_fails, source, sighting.compared):
            # A race or uninitialized memory gives other values each time.
            self._examiner.compares_values, sighting = False, replace(sighting, compared=frozenset())
        driver.adopt(source, sighting)

    def _move_out(self, driver: ScriptDriver, folder: Path, tree: ast.Module | None = None) -> bool:
        """Go on in a folder that has nothing of the user's, if the script fails there too."""
        home, self._examiner.invocation = (
            self._examiner.invocation,
            Invocation(Path("repro.py"), folder=folder, prelude=self.invocation.prelude),
        )
        self._examiner.path = self._module_folders
        if driver.attempt(tidied(belongings.without_folders(tree or driver.best.tree))):
            self._history = self._history[-1:]
            return True
        self._examiner.invocation = home
        return False

    def _pack_data(self, driver: ScriptDriver, folder: Path) -> bool:
        tree, self._arrays = belongings.with_files_read(driver.best)
        for name, content in Reproducer("", self._arrays).files().items():
            (folder / name).write_bytes(content)
        return self._move_out(driver, folder, tree)

    def _reproducer(self, source: str) -> Reproducer:
        texts = {node.value for node in syntax.walk(ast.parse(source), ast.Constant)}
        arrays = {name: array for name, array in self._arrays.items() if {name, "data.npz"} <= texts}
        return account.reproducer(source, arrays, self.kind, self.worker, self.invocation.prelude)

    def _run_alone(self, script: Reproducer) -> list[bool]:
        """In the mirror again, since even the last candidate may write or delete."""
        symptom, runs = self._examiner.symptom, []
        hook = Hook("observer", {"path": self._module_folders})
        with tempfile.TemporaryDirectory(prefix="relayfuzz-") as folder:
            for name, content in script.files().items():
                Path(folder, name).write_bytes(content)
            alone, limit = Invocation(Path("repro.py"), folder=Path(folder)), self.worker.settings.timeout
            for _ in range(max(_FRESH_RUNS, self._examiner.tries)):
                outcome = run_script(self.worker, alone, hook=hook, timeout=limit + _START_UP).outcome
                found = symptom_of(outcome, self.worker.build.path)
                is_own = symptom.origin is Origin.SCRIPT
                runs.append(found == symptom if is_own else fails_alike(outcome, symptom.signature))
                if runs[-1] or outcome.status is not Status.OK or self.kind in _LIMITS:
                    break
        return runs


def _thinned(history: list[tuple[str, Sighting]]) -> list[tuple[str, Sighting]]:
    """Ever larger steps back, down to the first."""
    steps = (2**power + 1 for power in range(len(history).bit_length()))
    return [history[-step] for step in steps if step < len(history)] + history[:1]
