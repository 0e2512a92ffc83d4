"""How often to try a candidate whose failure does not show on every run."""

import math

_MISSED = 0.02  # how often all the tries at a failing candidate may pass
_MOST_TRIES = 40


def tries_for(failed: int, runs: int) -> int:
    # One more passing run than was seen keeps a lucky sample from promising too much.
    return min(_MOST_TRIES, math.ceil(math.log(_MISSED, 1 - failed / (runs + 1))))
