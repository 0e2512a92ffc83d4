"""Runs candidates, and decides whether one still shows the script's failure."""

import ast
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from harness.client import Worker
from harness.outcome import Outcome, Status
from harness.scratch import Hook, Invocation, ScriptRun, run_script
from minimizer.script import syntax
from minimizer.script.draft import Observation, Value
from minimizer.script.symptom import Origin, Symptom, lines_in, symptom_of
from oracles.diagnosis import diagnose


@dataclass(frozen=True)
class Sighting:
    """A run that failed."""

    symptom: Symptom
    outcome: Outcome
    lines: tuple[int, ...]  # the script's, on the stack
    compared: frozenset[str] = frozenset()  # what the script's own check found unequal


class ScriptExaminer:
    def __init__(self, invocation: Invocation, symptom: Symptom, outcome: Outcome, tries: int) -> None:
        self.invocation, self.symptom, self.tries = invocation, symptom, tries
        self.fresh = False
        self.timeout: float | None = None
        self.has_control = False
        self.compares_values = symptom.origin is Origin.SCRIPT
        self.path: list[str] = []  # where the modules are that the script still imports
        self._excuses = {"script", "environment"} - {diagnose(outcome.log).fault}

    def sight(self, worker: Worker, source: str | None) -> Sighting | None:
        """How it fails, if that resembles the failure."""
        for _ in range(self.tries):
            run = self._run(worker, source, compared=self.compares_values)
            outcome = run.outcome
            symptom = symptom_of(outcome, worker.build.path)
            if symptom and symptom.resembles(self.symptom):
                lines = lines_in(self.invocation.path, outcome) or next(iter(run.recorded("lines")), [])
                compared = frozenset().union(*run.recorded("compared"))
                return Sighting(symptom, outcome, tuple(lines), compared)
            if symptom and self.tries > 1 and diagnose(outcome.log).fault in self._excuses:
                break
        return None

    def still_fails(self, worker: Worker, source: str, compared: frozenset[str] | None) -> Sighting | None:
        """With `compared`, a check must go on failing over some of the same values, or pass a control."""
        sighting = self.sight(worker, source)
        if sighting is None or sighting.symptom != self.symptom:
            return None
        if diagnose(sighting.outcome.log).fault in self._excuses:
            return None
        if self.has_control:
            return sighting if self.control_passes(worker, source) else None
        if compared and not (sighting.compared and sighting.compared <= compared):
            return None
        return sighting

    def control_passes(self, worker: Worker, source: str) -> bool:
        """Whether it passes without its optimizations, which shows that the script itself is sound."""
        plain = control(source)
        runs = (self._run(worker, plain) for _ in range(self.tries))
        return plain is not None and all(run.outcome.status is Status.OK for run in runs)

    def observe(self, worker: Worker, source: str, whole: Collection[int]) -> Observation:
        run = self._run(worker, source, whole=list(whole))
        values: dict[int, Value] = {}
        for number, kind, spelling, array in run.recorded("value"):
            values[number] = Value(kind, spelling, number in values, array)
        symptom = symptom_of(run.outcome, worker.build.path)
        is_whole = symptom is not None and symptom.signature.kind == self.symptom.signature.kind
        return Observation(values, dict(run.recorded("module")), is_whole)

    def _run(self, worker: Worker, source: str | None, **options: Any) -> ScriptRun:
        hook = Hook("observer", {"path": self.path, **options})
        return run_script(worker, self.invocation, source, fresh=self.fresh, hook=hook, timeout=self.timeout)


def control(source: str) -> str | None:
    """The script without its schedule steps and at opt_level 0, unless that is the script itself."""
    tree = ast.parse(source)
    edits: dict[ast.AST, ast.AST | list[ast.AST]] = {step: [] for step in syntax.schedule_steps(tree)}
    for keyword in syntax.walk(tree, ast.keyword):
        if keyword.arg == "opt_level" and ast.unparse(keyword.value) != "0":
            edits[keyword.value] = ast.Constant(0)
    return ast.unparse(syntax.edited(tree, edits)) if edits else None
