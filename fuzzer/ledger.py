"""What a campaign knows: its findings, the ways around them, and the failures that await reduction."""

from __future__ import annotations

import collections
from dataclasses import replace
from typing import Any

from corpus.store import Writer
from fuzzer.detours import matching
from fuzzer.exploring import Exploration
from fuzzer.finding import Finding
from fuzzer.reducing import Ending, Reduced, Suspect
from minimizer.report import Report
from oracles.cause import Cause
from oracles.signature import Signature


class Ledger:
    """Every change goes to the store too, and lasts from the next `commit`."""

    def __init__(self, store: Writer) -> None:
        self.store = store
        self.findings: dict[str, Finding] = {finding.report.id: finding for finding in store.findings()}
        self.pending: dict[int, Suspect] = store.pending()
        self.counters = collections.defaultdict(float, store.counters())
        # It only grows, so a position in it stays good while a task runs.
        self.detours = [detour for finding in self.findings.values() for detour in finding.detours]
        # Hits that no trigger saw coming: a case to learn from, and the seconds that such cases have cost.
        self.surprises: dict[Signature, tuple[Suspect, float]] = {}
        self.repeats: collections.Counter[Signature] = collections.Counter()  # of failures that still wait
        self._changed: set[str] = set()

    @property
    def causes(self) -> dict[str, Cause]:
        return {
            name: finding.cause for name, finding in self.findings.items() if not finding.report.duplicate_of
        }

    def commit(self) -> None:
        for name in sorted(self._changed, key=list(self.findings).index):
            finding = self.findings[name]
            self.store.save_finding(finding.report.summary(), finding.hits, finding)
        self._changed.clear()
        self.store.set_counters(self.counters)
        self.store.commit()

    def add_exploration(self, done: Exploration, seconds: float) -> None:
        self.counters["programs"] += bool(done.tally["runs"])
        for name, count in done.tally.items():
            self.counters[name] += count
        for position in done.exposed:
            self.detours[position].exposures += 1
        if done.complaint:
            self.add_own_error(f"TVM refused a generated program:\n{done.complaint}")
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
        suspect = None
        if number is not None:
            suspect = self.pending.pop(number)
            self.store.remove_pending(number)
        cause, known = reduced.cause, reduced.finding
        if cause and reduced.report:  # another job may have found it meanwhile
            name = reduced.report.id
            known = name if name in self.findings else cause.explained_by(self.causes) or ""
        self.counters["unrepeatable failures"] += reduced.ending is Ending.UNREPEATABLE
        self.counters["seconds on known faults" if known else "seconds reducing"] += seconds
        report = None if known else reduced.report
        if known:
            self._hit(known, count=number is not None)
            # Its triggers let this one through, and did not get to count it.
            own = self.findings[known].detours
            for position, _ in matching(suspect.case, suspect.case.config, own) if suspect else ():
                own[position].hits += own[position].hits < own[position].exposures
        elif cause and reduced.case and report:
            self._add_finding(Finding(cause, reduced.case, report))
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
        if guessed := self.findings[name].guess(suspect.signature, suspect.case.program, done.named_operator):
            self.detours += guessed
            return
        smallest, cost = self.surprises.get(suspect.signature, (suspect, 0))
        smallest = min(suspect, smallest, key=lambda each: len(each.case.program.calls))
        self.surprises[suspect.signature] = smallest, cost + done.failing_seconds

    def _add_finding(self, finding: Finding) -> None:
        name = finding.report.id
        self.store.write_folder(name, finding.report.files())
        self.findings[name] = finding
        self._changed.add(name)
        for older, cause in self.causes.items():
            if finding.cause.supersedes(cause) and cause.explains(finding.cause):
                self._revise(older, duplicate_of=name)

    def _revise(self, name: str, **changes: Any) -> None:
        finding = self.findings[name]
        before, finding.report = finding.report, replace(finding.report, **changes)
        self._changed.add(name)
        self.store.revise_folder(name, before.files(), finding.report.files())

    def _hit(self, name: str, count: bool = True, operator: str = "") -> None:
        finding = self.findings[name]
        finding.hits += count
        self._changed.add(name)
        report = finding.report
        if operator and operator not in (*report.operators, *report.also_affected):
            self._revise(name, also_affected=tuple(sorted((*report.also_affected, operator))))

    def _learn(self, name: str, cause: Cause) -> None:
        finding = self.findings[name]
        self.detours += finding.learn(cause)
        operators = cause.trigger.operators
        # Of several operators, it is not known which one the fault is in.
        if len(operators) == len(finding.cause.trigger.operators) == 1:
            self._hit(name, count=False, operator=operators[0])
