"""Shares the jobs' time between exploring, reducing and learning, so that none starves."""

import collections
import time
from collections.abc import Collection

from fuzzer.ledger import Ledger
from fuzzer.reducing import WAITS_FOR_A_HANG, Suspect
from oracles.signature import FailureKind

# Of the time, while failures wait. A young campaign has yet to learn which of them keep coming, and to try
# most of the compiler. Later, exploring mostly lengthens the queue.
_REDUCING_SHARE, _YOUTH = (0.38, 0.7), 600.0
_SLOW_FAILURE = 1.5  # seconds; reducing one costs as much as ten others
_MANY_REPEATS = 10
_HEAD_START = 30.0  # seconds of reducing that need not wait for their share, so first findings come soon
_SEEDS_SHARE = 0.3
_HANG_SHARE = 0.2
# The seconds that surprises must have cost before a trigger is learned for them: few while known faults take
# less than this share of the time, and otherwise as many as learning costs.
_WORTH_LEARNING, _KNOWN_SHARE = (0.4, 2.0), 0.06
_LAST_STRETCH = 0.15  # of the time, in which waiting failures come first
_SHORTEST_REDUCTION = 4.0  # seconds
_MOST_PENDING = 1000
# Wrong results and wrong source are worth the most, and a hang costs the most.
_URGENCY: dict[str, int] = {
    FailureKind.MISMATCH: 0,
    FailureKind.INVALID_CODE: 0,
    FailureKind.ACCEPTS_INVALID: 2,
    FailureKind.HANG: 3,
}


class Priorities:
    def __init__(self, ledger: Ledger, deadline: float, timeout: float) -> None:
        self.ledger, self.deadline, self.timeout = ledger, deadline, timeout
        self._length = self.seconds_left
        self._taken = 0
        self._hangs = 0  # that this run has begun to reduce

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def may_read_seeds(self) -> bool:
        return self._share("seconds reading seeds") <= _SEEDS_SHARE

    def take_pending(self, busy: Collection[int], jobs: int) -> int | None:
        """The failure to reduce now, if any."""
        pending = self.ledger.pending
        is_urgent = self.seconds_left < max(_LAST_STRETCH * self._length, 30) or len(pending) >= _MOST_PENDING
        is_urgent |= self.ledger.counters.get("seconds reducing", 0) < _HEAD_START
        has_had_share = self._share("seconds reducing") > _REDUCING_SHARE[self.ledger.seconds > _YOUTH]
        if self.seconds_left < _SHORTEST_REDUCTION or (has_had_share and not is_urgent):
            return None
        alike = collections.Counter(suspect.signature for suspect in pending.values())

        def order(number: int) -> tuple[bool, bool, int, int]:
            """Until a failure is reduced nothing steps around it, so those that keep coming go first.

            But they keep coming for long, so wrong results have every other turn.
            """
            signature = pending[number].signature
            repeats = self.ledger.repeats[signature]
            is_slow = pending[number].seconds > _SLOW_FAILURE and repeats < _MANY_REPEATS
            has_turn = self._taken % 2 == 1 and signature.kind == FailureKind.MISMATCH
            urgency = -repeats if repeats > 1 else _URGENCY.get(signature.kind, alike[signature] < 5)
            return is_slow, not has_turn, urgency, number

        for number in sorted(pending.keys() - busy, key=order):
            is_hang = pending[number].signature.kind == FailureKind.HANG
            if not is_hang or self._can_afford_hang(jobs):
                self._hangs += is_hang
                self._taken += 1
                return number
        return None

    def take_lesson(self) -> Suspect | None:
        """The known fault that keeps costing the most for want of a trigger."""
        surprises = self.ledger.surprises
        costliest = max(surprises, key=lambda signature: surprises[signature][1], default=None)
        worth = _WORTH_LEARNING[self._share("seconds on known faults") > _KNOWN_SHARE]
        return surprises.pop(costliest)[0] if costliest and surprises[costliest][1] >= worth else None

    def _share(self, counter: str) -> float:
        return self.ledger.counters.get(counter, 0) / max(1, self.ledger.seconds)

    def _can_afford_hang(self, jobs: int) -> bool:
        """A hang costs as much as dozens of other faults, so in a short campaign it waits for a resume."""
        cost = WAITS_FOR_A_HANG * self.timeout
        return cost < self.seconds_left and (self._hangs + 1) * cost <= _HANG_SHARE * self._length * jobs
