"""Tries the candidates that script reductions propose, on all workers, and keeps the best."""

import ast
import collections
import itertools
import queue
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from harness.client import Worker
from minimizer.script import expressions, inlining, statements, syntax
from minimizer.script.draft import Draft, Observation, complexity
from minimizer.script.examiner import ScriptExaminer, Sighting
from minimizer.script.layout import render
from minimizer.script.symptom import Origin
from oracles.signature import FailureKind


@dataclass(frozen=True)
class Reduction:
    propose: Callable[[Draft], Iterable[ast.Module]]
    keeps_meaning: bool = True
    resizes: bool = False
    moves_values: bool = False  # an unused random draw takes its turn from those after it


# First what removes much in one run. Sizes shrink while they still have names, and labels go before
# anything is merged, since they make lines too long.
REDUCTIONS = (
    Reduction(statements.drop_unreached),
    Reduction(statements.drop_unused, moves_values=True),
    Reduction(statements.drop_schedule_steps),
    Reduction(statements.unwrap_blocks),
    Reduction(inlining.unroll_loops),
    Reduction(inlining.dissolve_classes),
    Reduction(inlining.inline_functions),
    Reduction(inlining.split_assignments),
    Reduction(expressions.bypass_stages, keeps_meaning=False),
    Reduction(statements.drop_statements),
    Reduction(expressions.start_from_inputs, keeps_meaning=False),
    Reduction(expressions.drop_elements, keeps_meaning=False),
    Reduction(expressions.shrink_named_sizes, resizes=True),
    Reduction(expressions.fold_constants),
    Reduction(inlining.inline_constants),
    Reduction(inlining.resolve_lookups),
    Reduction(expressions.drop_labels),
    Reduction(statements.drop_targets),
    Reduction(expressions.shrink_sizes, keeps_meaning=False, resizes=True),
    Reduction(expressions.bypass_operations, keeps_meaning=False),
    Reduction(expressions.simplify_arrays, keeps_meaning=False),
    Reduction(expressions.drop_arguments, keeps_meaning=False),
    Reduction(expressions.drop_parameters),
)
# Merged lines hide stages from the reductions above.
FINISHING = (Reduction(inlining.inline_temporaries),)


class ScriptDriver:
    def __init__(
        self,
        workers: Sequence[Worker],
        examiner: ScriptExaminer,
        on_improved: Callable[[str, Sighting], None],
    ) -> None:
        self.examiner, self._on_improved = examiner, on_improved
        self._width = len(workers)
        self._pool = ThreadPoolExecutor(len(workers))
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in workers:
            self._idle.put(worker)
        self._verdicts: dict[object, Future[Sighting | None]] = {}

    @property
    def guarded(self) -> bool:
        """Whether nothing but the script's own text can vouch that a candidate is sound."""
        return self.examiner.symptom.is_ambiguous and not self.examiner.has_control

    def close(self) -> None:
        """Waits for the candidates that are still running, so that the workers are free again."""
        self._pool.shutdown(cancel_futures=True)

    def call[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function(worker, *arguments)` with a worker that is free."""
        worker = self._idle.get()
        try:
            return function(worker, *arguments)
        finally:
            self._idle.put(worker)

    def adopt(self, source: str, sighting: Sighting) -> None:
        self.sighting = sighting
        self.best = Draft(source, sighting.lines, self._observe, self.guarded)
        self._complexity = complexity(self.best.tree)
        self.best.frozen |= self._untouchable()
        self._on_improved(source, sighting)

    def attempt(self, tree: ast.Module) -> bool:
        """Keep it if it still fails, even if it is no smaller."""
        source = render(tree)
        sighting = self._verdict(source, None).result()
        if sighting:
            self.adopt(source, sighting)
        return sighting is not None

    def reduce(self, reductions: Sequence[Reduction]) -> None:
        """Go round until each reduction has had a turn at the best script and gained nothing."""
        idle = 0
        for reduction in itertools.cycle(reductions):
            if idle == len(reductions):
                return
            idle = 0 if self._is_allowed(reduction) and self._sweep(reduction) else idle + 1

    def _is_allowed(self, reduction: Reduction) -> bool:
        if reduction.resizes and self.examiner.symptom.signature.kind == FailureKind.HANG:
            return False  # under the short limit, merely slow would pass for endless
        if not self.guarded:
            return True
        return reduction.keeps_meaning and (not reduction.resizes or bool(self.sighting.compared))

    def _sweep(self, reduction: Reduction) -> bool:
        start = self.best
        position: int | None = 0
        while position is not None:
            size = len(self.best.source)
            position = self._first_success(reduction, position)
            if position and len(self.best.source) < 0.75 * size:
                position = 0
        return self.best is not start

    def _first_success(self, reduction: Reduction, start: int) -> int | None:
        compared = self.sighting.compared if self.guarded and not reduction.moves_values else None
        started = ((at, text, self._verdict(text, compared)) for at, text in self._admitted(reduction, start))
        running: collections.deque[tuple[int, str, Future[Sighting | None]]] = collections.deque()
        while True:
            running.extend(itertools.islice(started, self._width - len(running)))
            if not running:
                return None
            position, source, verdict = running.popleft()
            if sighting := verdict.result():
                self.adopt(source, sighting)
                return position

    def _admitted(self, reduction: Reduction, start: int) -> Iterator[tuple[int, str]]:
        known = syntax.undefined(self.best.tree)
        for position, tree in itertools.islice(enumerate(reduction.propose(self.best)), start, None):
            if complexity(tree) < self._complexity and syntax.undefined(tree) <= known:
                source = render(tree)
                try:
                    is_smaller = complexity(ast.parse(source)) < self._complexity
                except SyntaxError:
                    continue
                if is_smaller:
                    yield position, source

    def _verdict(self, source: str, compared: frozenset[str] | None) -> Future[Sighting | None]:
        key = source, compared, self.examiner.invocation
        if key not in self._verdicts:
            self._verdicts[key] = self._pool.submit(self.call, self.examiner.still_fails, source, compared)
        return self._verdicts[key]

    def _observe(self, source: str, whole: Collection[int]) -> Observation:
        return self.call(self.examiner.observe, source, whole)

    def _untouchable(self) -> set[ast.AST]:
        """Parts whose change could make the script fail by itself, and in the same way."""
        draft, symptom = self.best, self.examiner.symptom
        parts = [call for call in syntax.walk(draft.tree, ast.Call) if syntax.callee(call) == "pytest.main"]
        if symptom.is_ambiguous:
            parts += draft.parsed_by_tvm
        if symptom.signature.kind in (FailureKind.HANG, FailureKind.MEMORY):
            parts += syntax.walk(draft.tree, ast.While)
        raising = [node for node in draft.failing[-1:] if isinstance(node, ast.Raise | ast.Assert)]
        if symptom.origin is Origin.SCRIPT:
            parts += (part for node in draft.failing[-1:] for part in syntax.header(node))
        elif raising:  # in a function that TVM called
            parts += [node for node in draft.statements if node in draft.pinned and hasattr(node, "args")][
                -1:
            ]
        return set(syntax.walk(parts))
