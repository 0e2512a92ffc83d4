"""What a campaign knows: its findings, the ways around them, and the failures that await reduction."""

import collections
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from corpus.store import Writer, counted
from fuzzer.dashboard import card
from fuzzer.detours import Detour
from fuzzer.exploring import Exploration
from fuzzer.finding import Finding, Recognizer
from fuzzer.known import Known
from fuzzer.reducing import Reduced, Suspect
from minimizer.report import Report
from oracles.cause import Cause
from oracles.duplicates import explains, explanation, supersedes
from oracles.signature import FailureKind, Signature


class Ledger:
    """Every change goes to the store too, and lasts from the next `commit`."""

    def __init__(self, store: Writer, known: Sequence[Known], baseline: str | None) -> None:
        self.store, self.baseline = store, baseline
        self.builds = ""  # names the TVM under test and the baseline, once they are known
        self.findings: dict[str, Finding] = {finding.id: finding for finding in store.findings()}
        self.pending: dict[int, Suspect] = store.pending()
        self.counters = collections.defaultdict(float, store.counters())
        # Hits that no trigger saw coming: a case to learn from, and the seconds that such cases have cost.
        self.surprises: dict[Signature, tuple[Suspect, float]] = {}
        self.repeats: collections.Counter[Signature] = collections.Counter()  # of failures that still wait
        self._saved = dict(self.counters)
        self._run: int = store.fact("run")
        self._changed: set[str] = set()  # findings that have learned or been hit
        self._revised: set[str] = set()  # and those whose report has changed too
        self._imported = {
            each.id: Recognizer(id=each.id, cause=each.cause, detours=each.detours) for each in known
        }
        marks = store.marks()
        for each in known:
            if each.mark and each.id in self.findings and each.id not in marks:
                store.set_mark(each.id, each.mark)
        self.detours = self._live_detours()  # it only grows while tasks run, so positions in it stay good

    @property
    def causes(self) -> dict[str, Cause]:
        """Those that a new failure may turn out to have."""
        live = (
            each for each in self.findings.values() if not (each.report.duplicate_of or each.report.fixed)
        )
        return {each.id: each.cause for each in (*self._imported.values(), *live)}

    @property
    def count(self) -> int:
        return sum(not finding.report.duplicate_of for finding in self.findings.values())

    @property
    def seconds(self) -> float:
        return sum(counted(self.counters, "seconds").values())

    def unchecked(self) -> list[str]:
        """The findings that have not been tried on these builds."""
        return [name for name, finding in self.findings.items() if not finding.builds.startswith(self.builds)]

    def commit(self) -> None:
        for finding in (finding for name, finding in self.findings.items() if name in self._changed):
            if finding.id in self._revised:
                self.store.save_finding(finding.report.summary(), card(finding), finding.run)
            self.store.save_learning(finding.id, finding.hits, finding)
        self._changed.clear()
        self._revised.clear()
        self.store.set_counters(dict(self.counters.items() - self._saved.items()))
        self._saved = dict(self.counters)
        self.store.commit()

    def add_history(self) -> None:
        self.store.add_history(
            self.seconds, self.counters["programs"], self.counters.get("points", 0), self.count
        )
        self.store.commit()

    def add_recheck(self, name: str, is_fixed: bool, regression: bool | None) -> str:
        """Call it while no other task runs. Says what has changed."""
        finding = self.findings[name]
        was_fixed, finding.builds = finding.report.fixed, self.builds
        finding.run = self._run if was_fixed and not is_fixed else finding.run
        self._changed.add(name)
        if (was_fixed, finding.report.regression) != (is_fixed, regression):
            self._revise(name, fixed=is_fixed, regression=regression)
        if was_fixed == is_fixed:
            return ""
        self.detours = self._live_detours()
        return "is fixed" if is_fixed else "fails again"

    def add_exploration(self, done: Exploration, seconds: float) -> None:
        self.counters["programs"] += bool(done.tally["runs"])
        for name, count in done.tally.items():
            self.counters[name] += count
        for position in done.exposed:
            self.detours[position].exposures += 1
        if done.complaint:
            self.add_own_error(f"TVM refused a generated program:\n{done.complaint}")
        if done.mistake:
            self.add_own_error(f"A drawn schedule could not be applied:\n{done.mistake}")
        repeated = done.failing_seconds if done.suspect and self._add_failure(done.suspect, done) else 0
        self.counters["seconds exploring"] += seconds - repeated
        self.counters["seconds on known faults"] += repeated

    def add_cpu_time(self, done: Exploration, in_tvm: float, own: float) -> None:
        if done.tally["calls"]:
            self.counters["CPU of builds in TVM"] += in_tvm
            self.counters["CPU of builds in relayfuzz"] += own
        else:
            self.counters["CPU of passes"] += in_tvm + own
            self.counters["programs for passes"] += bool(done.tally["runs"])

    def add_reduction(self, number: int | None, reduced: Reduced, seconds: float) -> Report | None:
        """Settle a pending failure, or with no number a surprise. Gives the report of a new finding."""
        if number is not None:
            del self.pending[number]
            self.store.remove_pending(number)
        cause, known, new = reduced.cause, reduced.finding, reduced.new
        if new:  # another job may have found it meanwhile
            causes = self.causes
            is_repeat = new.id in causes or (
                new.id in self.findings and not self.findings[new.id].report.fixed
            )
            known = new.id if is_repeat else explanation(new.cause, causes) or ""
        self.counters["unrepeatable failures"] += not (known or new)
        self.counters["seconds on known faults" if known else "seconds reducing"] += seconds
        report = new.report if new and not known else None
        if known:
            self._hit(known, count=number is not None)
        elif new:
            self._add_finding(replace(new, run=self._run, builds=self.builds))
            for lead in reduced.leads:
                seen = [d.signature for d in self.detours] + [s.signature for s in self.pending.values()]
                if not lead.signature.names_cause or lead.signature not in seen:
                    self.pending[self.store.add_pending(lead)] = lead
        if cause:
            for trigger in filter(None, (cause.trigger, reduced.as_met)):
                self._learn(report.id if report else known, replace(cause, trigger=trigger))
        return report

    def add_own_error(self, text: str) -> None:
        self.counters["errors of our own"] += 1
        self.store.log_error(text)

    def _add_failure(self, suspect: Suspect, done: Exploration) -> bool:
        """Returns whether the failure was known already."""
        self.counters["failing runs"] += 1
        signature = suspect.signature
        detours = [self.detours[position] for position in done.recognised]
        for position, detour in zip(done.recognised, detours, strict=True):
            if done.forms[position] not in detour.forms:
                detour.forms += (done.forms[position],)
                detour.exposures += 1
        if signature.kind == FailureKind.MISMATCH and not any(detour.is_reliable for detour in detours):
            for detour in detours:  # it may be another fault, which only a reduction can tell
                detour.hits += 1
            detours = []
        if not detours and signature.names_cause:
            detours = [d for d in self.detours if d.signature == signature and d.trigger is None]
            if detours:
                self._add_surprise(detours[0].finding, suspect, done)
            elif any(each.signature == signature for each in self.pending.values()):
                self.repeats[signature] += 1
                return True
        if not detours:
            self.pending[self.store.add_pending(suspect)] = suspect
            return False
        for detour in detours:
            detour.hits += 1
        self._hit(detours[0].finding, operator=done.named_operator * (detours[0].signature == signature))
        return True

    def _add_surprise(self, name: str, suspect: Suspect, done: Exploration) -> None:
        if guessed := self._recognizer(name).guess(
            suspect.signature, suspect.case.program, done.named_operator
        ):
            self.detours += guessed
            return
        smallest, cost = self.surprises.get(suspect.signature, (suspect, 0))
        smallest = min(suspect, smallest, key=lambda each: len(each.case.program.calls))
        self.surprises[suspect.signature] = smallest, cost + done.failing_seconds

    def _live_detours(self) -> list[Detour]:
        live = {name: finding for name, finding in self.findings.items() if not finding.report.fixed}
        return [detour for each in (self._imported | live).values() for detour in each.detours]

    def _recognizer(self, name: str) -> Recognizer:
        return self.findings.get(name) or self._imported[name]

    def _add_finding(self, finding: Finding) -> None:
        name = finding.id
        if old := self.findings.get(name):  # it was fixed, and has come back
            self.store.revise_folder(name, old.report.files(), finding.report.files())
        else:
            self.store.write_folder(name, finding.report.files())
        self.findings[name] = finding
        self._changed.add(name)
        self._revised.add(name)
        for older, cause in self.causes.items():
            if older in self.findings and supersedes(finding.cause, cause) and explains(cause, finding.cause):
                self._revise(older, duplicate_of=name)

    def _revise(self, name: str, **changes: Any) -> None:
        finding = self.findings[name]
        before, finding.report = finding.report, replace(finding.report, **changes)
        self._changed.add(name)
        self._revised.add(name)
        self.store.revise_folder(name, before.files(), finding.report.files())
        self.commit()  # or after a kill, the files would look as if the user had edited them

    def _hit(self, name: str, count: bool = True, operator: str = "") -> None:
        self._recognizer(name).hits += count
        self._changed.add(name)
        if operator and (finding := self.findings.get(name)):
            report = finding.report
            if operator not in (*report.operators, *report.also_affected):
                self._revise(name, also_affected=tuple(sorted((*report.also_affected, operator))))

    def _learn(self, name: str, cause: Cause) -> None:
        recognizer = self._recognizer(name)
        self.detours += recognizer.learn(cause)
        operators = cause.trigger.operators
        # Of several operators, it is not known which one the fault is in.
        is_single = len(operators) == len(recognizer.cause.trigger.operators) == 1
        self._hit(name, count=False, operator=operators[0] if is_single else "")
