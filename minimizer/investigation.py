"""Takes one failure from its first case to its report."""

from collections.abc import Callable, Collection
from dataclasses import replace

from harness.outcome import Outcome, Status
from minimizer import culprit, titles, wording
from minimizer.culprit import Cell, Grid
from minimizer.driver import Driver
from minimizer.examiner import Examiner
from minimizer.hangs import reduce_hang
from minimizer.ordering import ARBITRARY_VALUES, arrays, value_complexity
from minimizer.reductions import DETAILS, GRAPH, LARGE_CUTS, SIZES
from minimizer.reductions.devices import under
from minimizer.reductions.graph import keep_only
from minimizer.report import Report
from minimizer.reproducer import fails_alike, pattern, reproducer
from oracles.cause import Cause, Workaround
from oracles.signature import FailureKind, Signature
from oracles.trigger import Trigger
from oracles.tvm_text import heap_complaint
from oracles.verdict import Failure
from program import devices
from program.case import Case, Config
from program.dialect import dialect_of
from program.operators import family
from program.passes import is_low_level
from program.script import Phase

_FRESH_RUNS = 3
_SLOW_TEST, _VERY_SLOW_TEST = 0.15, 1.0  # seconds


class Investigation:
    """The steps are `reduce`, `blame`, `survey` and `confirm`. Any may be cut short by `OutOfTime`.

    `report` gives a true account of whatever has been done so far.
    """

    def __init__(
        self,
        case: Case,
        failure: Failure,
        examiner: Examiner,
        on_improved: Callable[[Case], None] | None = None,
    ) -> None:
        self.examiner, self.on_improved = examiner, on_improved
        self.signature = examiner.signature = failure.signature
        examiner.full_exit = failure.outcome.phase == Phase.EXIT
        self.origin = examiner.origin = case.config
        self.culprit: str | None = None
        self.workaround: Workaround | None = None
        self.grid: Grid = ()
        self.companions: dict[Signature, Config] = {}  # other failures of the reduced case
        self.elsewhere: dict[str, bool] = {}  # whether it passes on `llvm`, and with the default schedule
        self.fresh_runs: list[bool] = []  # whether each run of `repro.py` failed as it should
        self.flaky = examiner.tries > 1
        # Then whether a run crashes depends on what lies beside a buffer, and a pass proves little.
        self.corrupts_heap = bool(heap_complaint(failure.outcome.log) or examiner.any_crash)
        # The smallest case that is known to fail within the user's own limits, and how it fails.
        self.case, self.failure = case, failure
        self.driver = Driver(case, examiner, self._settle)
        self.patience: float | None = None  # for the details, in CPU seconds, where somebody is waiting

    def reduce(self, details: bool = True) -> None:
        if self.signature.kind == FailureKind.HANG:
            reduce_hang(self.case, self.examiner, GRAPH + DETAILS * details, self._settle)
            return
        # FoldConstant compiles what it folds. It is to blame only if the fault turns out to need constants.
        self._cheapen(unless_in="FoldConstant")
        self._try_plain()
        if self.patience is not None:
            self._hurry()
        self.driver.reduce(GRAPH)
        if details:
            self._add_control()
            self._polish()
            if self._cheapen():
                self._polish()

    def isolate(self) -> None:
        """Start with the call whose result is wrong, or else with all that leads to it."""
        self._try_plain()
        best = self.driver.best
        if (wrong := self.failure.wrong_output(self.case)) is not None:
            needed = sorted(best.program.needed_by(wrong).intersection(best.computed))
            self.driver.attempt(keep_only(best, set(kept)) for kept in (needed[-1:], needed) if kept)

    def try_alone(self, families: Collection[str]) -> None:
        """Start with single calls of the families in which such a failure has been seen before."""
        if self.signature.kind != FailureKind.HANG:
            best = self.driver.best
            likely = (i for i in best.program.calls if family(best.nodes[i].name) in families)
            self.driver.attempt(keep_only(best, {index}) for index in likely)

    def blame(self) -> None:
        # What memory happens to hold can hide a wrong result, and so can the pattern.
        is_wrong = self.signature.kind == FailureKind.MISMATCH
        self.examiner.poison = is_wrong and self.examiner.failure(self.case, poison=True) is not None
        if self.case.config.steps == (culprit.INFER_TYPE,) and not self.case.config.executor:
            self.culprit = culprit.INFER_TYPE.name
        elif not self.origin.ill_typed:
            self.culprit, self.workaround = culprit.blame(self.examiner, self.case, self._whole_config())
        self._acquit_if_lucky()

    def survey(self) -> None:
        if self.origin.ill_typed:
            return
        config = self._whole_config()
        self.grid, self.companions = culprit.survey(self.examiner, self.case, config)
        for where, variant in devices.controls(config).items():
            result = self.examiner.examine(self.case, variant)
            self.elsewhere[where] = isinstance(result, Outcome) and result.status is Status.OK
            if isinstance(result, Failure) and not self.examiner.is_same(result):
                self.companions.setdefault(result.signature, variant)
        if self.workaround is None and not (config.steps or self.corrupts_heap):
            self.workaround = culprit.missing_pass(self.examiner, self.case, config, self.grid)

    def confirm(self) -> bool:
        """Run `repro.py` in a fresh interpreter."""
        script = reproducer(self.case, self.failure, self.examiner.worker)
        for _ in range(max(_FRESH_RUNS, self.examiner.tries)):
            outcome = script.run(self.examiner.worker)
            self.fresh_runs.append(fails_alike(outcome, self.signature))
            self.flaky |= outcome.status is Status.OK
            if (self.fresh_runs[-1] and not self.corrupts_heap) or self.signature.kind == FailureKind.HANG:
                break
        self._acquit_if_lucky()
        return any(self.fresh_runs)

    def cause(self) -> Cause:
        configs: tuple[tuple[str, int], ...] = ()
        extras = self.case.config.extras
        if self.origin.executor and not extras & self.origin.extras:
            failing = [(executor, level) for executor, level, cell in self.grid if cell == Cell.FAILS]
            configs = tuple(dict.fromkeys([*failing, (self.origin.executor, self.origin.opt_level)]))
            extras = extras or frozenset(filter(None, [self.culprit]))
        trigger = Trigger.of(self.case, configs, extras)
        is_slight = self.failure.difference is not None and self.failure.difference.is_lost_precision
        struck, spared = (
            {name for name, _, cell in self.grid if cell == each} for each in (Cell.FAILS, Cell.PASSES)
        )
        executors = tuple(sorted(struck)), tuple(sorted(spared - struck))
        return Cause(
            self.signature,
            trigger,
            self.culprit,
            self.workaround,
            tuple(self.companions),
            is_slight,
            *executors,
        )

    def report(self) -> Report:
        case, failure, cause, worker = self.case, self.failure, self.cause(), self.examiner.worker
        what, dialect = titles.subject(case.program), dialect_of(case.program)
        if cause.trigger.fits_any_program and case.config.executor and not case.config.extras:
            what += f" on {dialect.using(case.config.executor, case.config.opt_level)}"
        elif cause.only_on and (not self.culprit or cause.only_on == "aot"):
            what += f" on {dialect.using(cause.only_on)}"
        # A config that refuses even the simplest program lacks no feature: it is broken.
        is_broken = self.signature.kind == FailureKind.UNSUPPORTED and cause.trigger.fits_any_program
        kind = FailureKind.ERROR if is_broken else self.signature.kind
        actual, output = wording.actual_behavior(failure, worker.settings.timeout, worker.settings.memory)
        return Report(
            id=cause.id.replace(self.signature.kind, kind),
            title=titles.title(what, failure, self.culprit, case),
            kind=str(kind),
            pattern=pattern(self.signature, failure.outcome),
            reproducer=reproducer(case, failure, worker),
            build=worker.build,
            expected=wording.expected_behavior(case, failure),
            actual=actual,
            output=output,
            notes=self._notes(),
            operators=tuple(dialect.spelled(case.program.nodes[index]) for index in case.program.calls),
            culprit=self.culprit,
            grid=self.grid,
            workaround=self._workaround_text(),
            target=case.config.target,
            requires=(*case.requires, *devices.requirements(case.config)),
            label=dialect.label,
            confirmed=any(self.fresh_runs),
            flaky=self.flaky,
        )

    def _settle(self, case: Case, failure: Failure) -> None:
        self.case, self.failure = case, failure
        if self.on_improved:
            self.on_improved(case)

    def _acquit_if_lucky(self) -> None:
        """Turning off almost any TIR pass moves the buffers, which can hide a stray read or write."""
        if (
            (self.corrupts_heap or self.flaky)
            and self.culprit
            and is_low_level(self.culprit)
            and not self.case.config.steps
        ):
            self.culprit = self.workaround = None

    def _try_plain(self) -> None:
        """Most faults need no other target or schedule, and every test is cheaper without them."""
        self.driver.attempt([under(self.case, devices.plain(self.case.config))])

    def _add_control(self) -> None:
        """One wrong result looks like another. If it takes an optimization now, it must to the end."""
        if self.signature.kind == FailureKind.MISMATCH and len(self.case.configs) == 1:
            control = replace(dialect_of(self.case.program).control, disabled=self.case.config.disabled)
            if self.case.config.executor != control.executor and self.examiner.passes(self.case, control):
                self.case = replace(self.case, configs=(self.case.config, control))
                self.driver.reset(self.case)

    def _hurry(self) -> None:
        """Most candidates pass, and each would pay for a whole build."""
        self.driver.attempt([self.case.configured(bound=())])
        if self.failure.outcome.seconds > _VERY_SLOW_TEST:  # too slow to spend on the search for shortcuts
            self.driver.reduce(LARGE_CUTS)
        if self.case.config.executor and self.failure.outcome.seconds > _SLOW_TEST:
            self.examiner.find_shortcuts(self.case)

    def _polish(self) -> None:
        """With no patience left, stop as soon as a sweep over the details lets no part of the graph go."""
        # The smallest overrun that happens to crash here would crash nowhere else.
        details = tuple(each for each in DETAILS if not (self.corrupts_heap and each in SIZES))
        if self.patience is None:
            self.driver.reduce(GRAPH + details)
            return
        began = self.examiner.seconds
        while sum(map(self.driver.run, details)):
            polished = self.case
            self.driver.reduce(GRAPH)
            if self.case is polished and self.examiner.seconds - began > self.patience:
                return

    def _cheapen(self, unless_in: str = "") -> bool:
        """Find the cheapest config that shows the failure, since every later test pays for it."""
        before = self.case
        if self.signature.check == "DiagnosticError":  # any pass would do, if types do not survive InferType
            self.driver.attempt([culprit.typed_twice(before)])
        if self.failure.outcome.phase == Phase.COMPILE and self.case.config.executor:
            self.driver.attempt([before.configured(executor=None)] if before.config.steps else [])
            self.driver.attempt([self.case.configured(runs=False)])
            if not before.config.steps:
                traced = culprit.trace(self.examiner, self.case, self.case.config)
                if unless_in not in traced.running_passes:
                    self.driver.attempt(culprit.passes_alone(self.case, traced))
        return self.case is not before

    def _whole_config(self) -> Config:
        """The reduced config, with the executor back in the place of passes that were taken out of it."""
        config = self.case.config
        if config.executor or self.origin.steps or not self.origin.executor:
            return replace(config, runs=self.origin.runs) if config.executor else config
        whole = replace(self.origin, bound=config.bound, disabled=config.disabled, required=config.required)
        whole = replace(whole, target=config.target, tools=config.tools, schedule=config.schedule)
        return whole if self.examiner.is_same(self.examiner.examine(self.case, whole)) else config

    def _notes(self) -> tuple[str, ...]:
        notes = [
            f"The same module {'passes' if passes else 'does not pass either'} {where}."
            for where, passes in self.elsewhere.items()
        ]
        if self.corrupts_heap:
            notes.append(
                "The crash seems to come from corrupt memory, so a run that passes may only be lucky."
            )
        if self.flaky:
            notes.append("The failure does not show on every run.")
        if self.grid and self.examiner.timeout and self.signature.kind == FailureKind.HANG:
            notes.append(f"In the table, a config fails if it takes more than {self.examiner.timeout:.0f} s.")
        shown = (
            self.case
            if self.case.config.gives_values or self.case.config.bound
            else replace(self.case, inputs={})
        )
        if any(value_complexity(array) == ARBITRARY_VALUES for array in arrays(shown)):
            notes.append("Some of the original values had to stay, since simpler ones do not fail.")
        return tuple(notes)

    def _workaround_text(self) -> str:
        if self.workaround:
            return wording.workaround_text(self.workaround)
        passing = [(executor, level) for executor, level, cell in self.grid if cell == Cell.PASSES]
        if (
            not passing
            or self.corrupts_heap
            or self.origin.executor is None
            or (self.case.config.executor is None and self.origin.steps)
        ):
            return ""
        used, asked = self.origin.executor, self.origin.opt_level
        executor, level = min(
            passing, key=lambda pair: (pair[0] != used, pair[0] == "debug", pair[1] != asked, -pair[1])
        )
        return f"Use {dialect_of(self.case.program).using(executor, level)}."
