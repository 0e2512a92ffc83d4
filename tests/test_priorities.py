"""Which waiting failure is reduced next."""

import collections
import time
from types import SimpleNamespace

from fuzzer.priorities import Priorities
from fuzzer.reducing import Suspect
from oracles.signature import Signature

WRONG = Signature("mismatch", "values")
ERRORS = [Signature("error", f"check {number}", "file.cc") for number in range(3)]


def taken(suspects, repeats=(), reducing=100, exploring=400):
    ledger = SimpleNamespace(
        pending=dict(enumerate(suspects)),
        repeats=collections.Counter(dict(repeats)),
        counters={"seconds reducing": reducing},
        seconds=reducing + exploring,
    )
    priorities, order = Priorities(ledger, time.monotonic() + 3600, 60), []
    while (number := priorities.take_pending(order, jobs=1)) is not None:
        order.append(number)
    return order


def test_wrong_results_take_turns_with_the_errors_that_keep_coming():
    suspects = [Suspect(None, signature) for signature in (*ERRORS, WRONG, WRONG)]
    assert taken(suspects, zip(ERRORS, (2, 4, 3), strict=True)) == [1, 3, 2, 4, 0]


def test_a_slow_failure_goes_last():
    assert taken([Suspect(None, WRONG, seconds=4), Suspect(None, ERRORS[0], seconds=0.1)]) == [1, 0]


def test_reducing_gets_more_of_the_time_once_a_campaign_is_older():
    waiting = [Suspect(None, WRONG)]
    assert taken(waiting, reducing=200, exploring=200) == []
    assert taken(waiting, reducing=2000, exploring=2000) == [0]
    assert taken(waiting, reducing=3000, exploring=1000) == []
