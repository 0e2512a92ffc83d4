"""Cuts for a case that is too slow to be tried more than a few times."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from minimizer.reductions.attributes import use_python_api
from minimizer.reductions.graph import keep_only
from minimizer.reductions.values import with_neutral_names
from minimizer.subject import Subject
from program.case import Case


def keep_operators(subject: Subject, operators: Sequence[str]) -> Iterator[Case]:
    """Keep every call of these operators and no other; at first, only of those that are listed twice."""
    repeated = frozenset(name for name, count in Counter(operators).items() if count > 1)
    for names in filter(None, dict.fromkeys((repeated, frozenset(operators)))):
        kept = {index for index in subject.computed if subject.nodes[index].name in names}
        if len(kept) < len(subject.computed):
            case = keep_only(subject, kept).finish()
            # There will be no time for the details, so their plainest form gets one try.
            for respelled in itertools.islice(use_python_api(Subject(case)), 1):
                yield with_neutral_names(respelled.finish())
            yield case
