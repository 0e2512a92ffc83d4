"""Tries a finding on another build of TVM."""

from enum import StrEnum

from corpus.store import Reader
from fuzzer.finding import Finding
from fuzzer.options import Refusal
from fuzzer.performing import other_worker
from harness.client import Worker
from harness.interpreters import toolchain_advice
from harness.outcome import Status
from minimizer.examiner import Examiner
from minimizer.reproducer import fails_alike
from oracles.signature import FailureKind
from program.ir import RELAY

_FLAKY_TRIES = 10


class Standing(StrEnum):
    FAILS = "still fails"
    FIXED = "fixed"
    OTHERWISE = "fails otherwise"


def require_dialect(store: Reader, dialect: str) -> None:
    """A campaign's cases mean nothing to a TVM that is tested in the other dialect."""
    own = store.fact("dialect") or RELAY
    if store.fact("tvm") and own != dialect:
        porting = f" `relayfuzz upstream` tries its findings in {dialect.title()}." * (own == RELAY)
        raise Refusal(f"The campaign in {store.folder} is in {own.title()}. {toolchain_advice(own)}{porting}")


def recheck(worker: Worker, finding: Finding) -> Standing:
    """Only the reproducer itself can say that it is fixed, but a fork mostly says sooner that it is not."""
    signature = finding.cause.signature
    if signature.kind != FailureKind.HANG and Examiner([worker], signature).failure(finding.case):
        return Standing.FAILS
    # A fault that reads memory which nothing has set passes now and then, whether or not that was seen.
    for _ in range(_FLAKY_TRIES if finding.report.flaky else 2):
        outcome = finding.report.reproducer.run(worker)
        if outcome.status is not Status.OK:
            return Standing.FAILS if fails_alike(outcome, signature) else Standing.OTHERWISE
    return Standing.FIXED


def is_regression(worker: Worker, finding: Finding, baseline: str | None) -> bool | None:
    """None with no baseline, or where the baseline fails before it gets that far."""
    standing = recheck(other_worker(worker, baseline), finding) if baseline else Standing.OTHERWISE
    return {Standing.FIXED: True, Standing.FAILS: False}.get(standing)


def recheck_both(worker: Worker, finding: Finding, baseline: str | None) -> tuple[bool, bool | None]:
    """Whether it is fixed, and whether it is a regression."""
    is_fixed = recheck(worker, finding) is Standing.FIXED
    return is_fixed, None if is_fixed else is_regression(worker, finding, baseline)
