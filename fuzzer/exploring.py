"""Runs one new case, as a function from plain data to plain data that can run in any process."""

import collections
import contextlib
import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fuzzer.detours import Detour, matching, step_around
from fuzzer.lacking import lack_shown_by
from fuzzer.reducing import Suspect
from generators.aim import Aim
from generators.cases import MUTANT, draw_mutant, numbered_case
from generators.configs import with_executor
from generators.steering import Steering, stages_of
from harness.client import Worker
from harness.outcome import Outcome, Status
from minimizer.absorbing import transformed
from minimizer.examiner import Examiner
from minimizer.reductions.graph import keep_only
from minimizer.subject import Subject
from oracles.devices import is_mistake_in_moves
from oracles.signature import FailureKind
from oracles.tvm_text import parse_error
from oracles.values import Reference
from oracles.verdict import Failure, Trial, judge
from program.case import Case, Config
from program.choices import Choices
from program.dialect import script_for
from program.estimate import VALUES_ONLY
from program.evaluator import evaluate, plain
from program.operators.spec import Undefined, require
from program.script import statements

# Generated programs build in well under a second. What takes longer is set aside, and later given the
# whole of --timeout.
SUSPICIOUSLY_SLOW = 10.0
_SEEN: collections.Counter[str] = collections.Counter()  # the features of calls that this process has drawn
_TRIED: collections.Counter[tuple[str, str]] = collections.Counter()  # and what it has put before each stage


@dataclass
class Exploration:
    tally: collections.Counter[str] = field(default_factory=collections.Counter)  # for the store's counters
    names: set[str] = field(default_factory=set)  # what went into the case, as `Steering` names it
    built: tuple[list[str], float] | None = None  # the calls of a build that passed, and its CPU time
    exposed: list[int] = field(default_factory=list)  # a detour's position, for each run that it let through
    suspect: Suspect | None = None
    recognised: list[int] = field(default_factory=list)  # the detours that matched the failing run
    forms: dict[int, tuple[str, ...]] = field(default_factory=dict)  # in which detours matched the last run
    named_operator: str = ""  # the operator that the error's message names
    failing_seconds: float = 0
    complaint: str = ""  # TVM refused our program, which is our own fault
    mistake: str = ""  # an error in our own code for a schedule
    lack: str = ""  # what the case needed and this build does not have

    @property
    def is_uneventful(self) -> bool:
        return not (self.suspect or self.complaint or self.mistake)


@dataclass(frozen=True)
class Guidance:
    emphasis: Mapping[str, float]
    costs: Mapping[str, float]
    parents: tuple[Case, Case] | None


def explore(
    worker: Worker, seed: int, number: int, aim: Aim, detours: Sequence[Detour], guidance: Guidance | None
) -> Exploration:
    """Run one program under its configs, as far as the first failure."""
    explorer = _Explorer(worker, aim, detours, Choices.seeded(seed, number, "detours"))
    steering = Steering(guidance.emphasis, _SEEN, guidance.costs, tried=_TRIED) if guidance else Steering()
    aim = replace(aim, vocabulary=replace(aim.vocabulary, steering=steering))
    try:
        if guidance and guidance.parents:
            drawn = draw_mutant(Choices.seeded(seed, number), aim, *guidance.parents)
        else:
            drawn = numbered_case(seed, number, aim)
    except Undefined:
        return explorer.done
    done = explorer.explore(drawn)
    done.names = {*steering.drawn, *drawn.program.operators, *(stages := stages_of(drawn.config))}
    _TRIED.update(itertools.product(stages, done.names))
    if MUTANT in done.names:
        done.tally["mutants"] += 1
        done.complaint = ""  # the type checker has the last word on what no spec drew
    return done


class _Explorer:
    def __init__(self, worker: Worker, aim: Aim, detours: Sequence[Detour], choices: Choices) -> None:
        self.worker, self.aim, self.detours, self.choices = worker, aim, detours, choices
        self.timeout = min(worker.settings.timeout, SUSPICIOUSLY_SLOW)
        self.done = Exploration()
        self.tally = self.done.tally
        self._last_reference: Reference | None = None

    def explore(self, drawn: Case) -> Exploration:
        for config in drawn.configs:
            if not (self.done.suspect or self.done.complaint):
                self._try_config(drawn, config)
        return self.done

    def _try_config(self, drawn: Case, config: Config) -> None:
        case = step_around(drawn, config, self.detours, self.choices)
        if case is None or any(step.name in self.aim.lacking for step in case.config.steps):
            return
        config, began = case.config, time.monotonic()
        matched = dict(matching(case, config, self.detours))
        forms = self.done.forms = {at: self.detours[at].form_in(case.program, matched[at]) for at in matched}
        self.done.exposed += [at for at, form in forms.items() if form in self.detours[at].forms]
        self.done.exposed += _blanket_exposures(config, self.detours)
        self.tally["runs"] += 1
        if config.executor is None:
            outcome = self._apply_passes(case)
            trials: Iterator[tuple[Case, Outcome]] = iter([(case, outcome)])
        else:
            trials = self._build_and_run(case)
        for tried, outcome in trials:
            if lack := lack_shown_by(outcome, self.worker.build):
                self.done.lack = lack
                return
            if is_mistake_in_moves(config, outcome):
                self.done.mistake = outcome.log
                return
            if failure := self._judge(tried, outcome):
                self._keep(tried, failure, matched)
                self.done.failing_seconds = time.monotonic() - began
                return
        # NumPy's word on what the passes made is never a finding. In doubt, TVM runs it.
        in_doubt = config.executor is None and not self._keeps_meaning(case, outcome)
        if in_doubt and (runnable := with_executor(self.choices, case, self.aim)):
            self._try_config(case, runnable)

    def _apply_passes(self, case: Case) -> Outcome:
        outcome = self.worker.run(case, case.config, timeout=self.timeout, watch=True, lift="all")
        # Before the steps come the module, its types and its bound inputs.
        for (names, _), changed in zip(statements(case.config), outcome.changes[3:], strict=False):
            if len(names) == 1:
                self.tally[f"applied {names[0]}"] += 1
                self.tally[f"fired {names[0]}"] += changed
        return outcome

    def _keeps_meaning(self, case: Case, outcome: Outcome) -> bool:
        if outcome.status is not Status.OK or not any(outcome.changes[3:]):
            return True
        if outcome.module is None:
            return False
        evaluation = evaluate(transformed(case, outcome.module), VALUES_ONLY)
        if not evaluation.is_defined:
            return False
        try:
            return self._reference(case).compare(case.config, plain(evaluation.result)) is None
        except AttributeError:  # the result is no longer data
            return False

    def _build_and_run(self, case: Case) -> Iterator[tuple[Case, Outcome]]:
        """One build serves every size of a dynamic shape."""
        others = case.others_for(case.config)
        outcome = self.worker.run(case, case.config, timeout=self.timeout, full_exit=self.choices.chance(0.2))
        self.tally["calls"] += len(case.program.calls)
        if outcome.status is Status.OK and case.program.calls and not case.config.steps:
            self.done.built = case.program.operators, outcome.seconds
        cases = [case, *(replace(case, inputs=inputs, other_inputs=()) for inputs in others)]
        last = min(len(outcome.results), len(others))
        for position in range(last):
            yield cases[position], replace(outcome, status=Status.OK, results=(outcome.results[position],))
        yield cases[last], replace(outcome, results=outcome.results[last:])

    def _judge(self, case: Case, outcome: Outcome) -> Failure | None:
        reference = self._reference(case)
        failure = judge(Trial(case.config, outcome, reference))
        if case.config.gives_values and outcome.status is Status.OK:
            self.tally["comparisons"] += 1
            self.tally["inconclusive comparisons"] += not reference.was_conclusive
            ran = reference.evaluation().values.keys() & case.program.calls
            self.tally.update(f"compared {case.program.nodes[index].name}" for index in ran)
        return failure

    def _reference(self, case: Case) -> Reference:
        last = self._last_reference
        if last is None or last.case.program is not case.program or last.case.inputs is not case.inputs:
            last = self._last_reference = Reference(case)
        return last

    def _mistypes_a_call(self, case: Case) -> bool:
        """Then it refuses some later calls. The fault is reported where a pass corrects the type."""
        subject, examiner = Subject(case), Examiner([self.worker])
        for index in case.program.calls if len(case.program.calls) > 1 else ():
            with contextlib.suppress(Undefined):
                alone = keep_only(subject, {index}).finish()
                require(len(alone.program.calls) == 1, "it cannot be taken out")
                typed, (call,) = examiner.retype(alone), alone.program.calls
                if typed and typed.program.nodes[call].type != alone.program.nodes[call].type:
                    return True
        return False

    def _keep(self, case: Case, failure: Failure, matched: dict[int, list[int]]) -> None:
        done, outcome = self.done, failure.outcome
        if failure.signature.early_phase and outcome.status is Status.ERROR:
            if not self._mistypes_a_call(case):
                done.complaint = "\n".join([*script_for(case).module.lines, outcome.log])
            return
        done.suspect = Suspect(replace(case, other_inputs=()), failure.signature, outcome.seconds)
        done.recognised = [each for each in matched if self.detours[each].covers(failure.signature)]
        if failure.signature.kind == FailureKind.MISMATCH:
            # One wrong result looks like another, so the trigger must lie on the way to it.
            wrong = failure.wrong_output(case)
            sources = case.program.needed_by(case.program.result if wrong is None else wrong)
            done.recognised = [each for each in done.recognised if not sources.isdisjoint(matched[each])]
        words = parse_error(outcome.log).message.split()
        done.named_operator = next((word for word in words[-1:] if word in case.program.operators), "")


def _blanket_exposures(config: Config, detours: Sequence[Detour]) -> list[int]:
    blanket = ((position, detour.workaround) for position, detour in enumerate(detours) if not detour.trigger)
    return [position for position, workaround in blanket if workaround and not workaround.is_in(config)]
