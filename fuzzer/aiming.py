"""Turns the options that aim a campaign into an `Aim`, or refuses them."""

from __future__ import annotations

import difflib
import fnmatch
from collections.abc import Collection, Sequence
from dataclasses import replace

from fuzzer.options import Refusal
from generators.cases import Aim, numbered_case
from generators.programs import Vocabulary
from program.case import EXECUTORS, OPT_LEVELS
from program.operators import registry
from program.operators.spec import Undefined
from program.types import DTYPES

Words = Sequence[str] | None


def parse_aim(ops: Words, skip_ops: Words, dtypes: Words, executors: Words, opt_levels: Words) -> Aim:
    skipped = _matched("--skip-ops", skip_ops or ())
    operators = [name for name in _matched("--ops", ops or ["*"]) if name not in skipped]
    if not operators:
        raise Refusal("--skip-ops leaves no operator.")
    aim = Aim(
        Vocabulary(tuple(operators), _chosen("--dtypes", dtypes, DTYPES), skipped=tuple(skipped)),
        _chosen("--executors", executors, EXECUTORS),
        tuple(map(int, _chosen("--opt-levels", opt_levels, tuple(map(str, OPT_LEVELS))))),
    )
    return _checked(aim)


def narrow_to_build(aim: Aim, operators: Collection[str], broken_executors: Collection[str]) -> Aim:
    """Leave out what the TVM under test lacks."""
    executors = tuple(name for name in aim.executors if name not in broken_executors)
    present = tuple(name for name in aim.vocabulary.operators if name in operators)
    if not executors or not present:
        raise Refusal(
            f"This TVM has none of those {'operators' if executors else 'executors'}. See `relayfuzz doctor`."
        )
    return _checked(Aim(replace(aim.vocabulary, operators=present), executors, aim.opt_levels))


def _checked(aim: Aim) -> Aim:
    aim = replace(aim, vocabulary=replace(aim.vocabulary, graph_only=aim.executors == ("graph",)))
    try:
        numbered_case(0, 0, aim)
    except Undefined as error:
        raise Refusal("No program can be made of these operators, dtypes and executors together.") from error
    return aim


def _matched(option: str, patterns: Sequence[str]) -> list[str]:
    for pattern in patterns:
        if not fnmatch.filter(registry(), pattern):
            close = difflib.get_close_matches(pattern, registry()) or fnmatch.filter(
                registry(), f"*.{pattern}"
            )
            hint = f" Did you mean {' or '.join(close[:3])}?" if close else ""
            raise Refusal(f"{option}: {pattern!r} matches no operator that relayfuzz generates.{hint}")
    return [name for name in registry() if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)]


def _chosen(option: str, words: Words, choices: tuple[str, ...]) -> tuple[str, ...]:
    for word in words or ():
        if word not in choices:
            raise Refusal(f"{option}: {word!r} is not one of {', '.join(choices)}.")
    return tuple(choice for choice in choices if not words or choice in words)
