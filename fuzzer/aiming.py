"""Turns the options that aim a campaign into an `Aim`, or refuses them."""

import difflib
import fnmatch
from collections.abc import Collection, Sequence
from dataclasses import replace

from fuzzer.options import Refusal
from fuzzer.plugin import Plugins
from generators.aim import Aim
from generators.cases import numbered_case
from generators.programs import Vocabulary
from minimizer.capture.preamble import requirements
from program.devices import BUILDERS
from program.dialect import DIALECTS
from program.ir import RELAY
from program.operators.relax.deriving import PREFIX
from program.operators.spec import Undefined
from program.passes import passes as known_passes
from program.targets import LLVM, Device, kind_of
from program.types import DTYPES

Words = Sequence[str] | None
_ASKED_FOR = 120  # the weight of a target, beside some 400 for all the kinds of cases for `llvm`


def parse_aim(
    ops: Words = None,
    skip_ops: Words = None,
    dtypes: Words = None,
    executors: Words = None,
    opt_levels: Words = None,
    passes: Words = None,
    features: Words = None,
    plugins: Plugins = Plugins(),  # noqa: B008
    target: Sequence[str] = (),
    dialect: str = RELAY,
) -> Aim:
    whole, known = Vocabulary.of(dialect), DIALECTS[dialect]
    if dialect != RELAY and (plugins.files or "c" in map(kind_of, target)):
        raise Refusal("--plugin and the target `c` are for Relay alone.")
    skipped = _matched("--skip-ops", skip_ops or (), whole.operators)
    operators = [name for name in _matched("--ops", ops or ["*"], whole.operators) if name not in skipped]
    if not operators:
        raise Refusal("--skip-ops leaves no operator.")
    chosen_passes = (
        [] if passes == ("none",) else _matched("--passes", passes or ["*"], known_passes(dialect))
    )
    wanted = () if features == ("none",) else _chosen("--features", features, known.features)
    asked = list(dict.fromkeys(" ".join(name.split()) for name in target))
    if "" in asked:
        raise Refusal("--target is empty. Name one, such as 'opencl -device=mali'.")
    if asked:
        wanted = tuple(name for name in wanted if name != "targets")
    if set(asked) - {LLVM}:
        if passes and chosen_passes:
            raise Refusal("--passes is for `llvm` alone. Leave out --passes or --target.")
        if executors and set(BUILDERS).isdisjoint(executors):
            needed = " or the ".join(name for name in BUILDERS if name in known.executors)
            raise Refusal(f"Other targets than `llvm` need the {needed} executor. See --executors.")
    vocabulary = Vocabulary(
        tuple(operators),
        _chosen("--dtypes", dtypes, DTYPES),
        skipped=tuple(skipped),
        motifs=whole.motifs * ("motifs" in wanted),
        constructs=whole.constructs * ("language" in wanted),
        has_any="any" in wanted,
        dialect=dialect,
    )
    aim = Aim(
        vocabulary,
        _chosen("--executors", executors, known.executors),
        tuple(map(int, _chosen("--opt-levels", opt_levels, tuple(map(str, known.opt_levels))))),
        tuple(chosen_passes),
        only_passes=bool(passes and chosen_passes),
        features=wanted,
        targets=("llvm", *plugins.targets),
        devices=tuple(Device(name, weight=_ASKED_FOR) for name in asked if name != LLVM),
        only_devices=bool(asked) and LLVM not in asked,
        preamble=plugins.setup,
        requires=requirements(plugins.setup),
    )
    return checked(aim)


def checked(aim: Aim) -> Aim:
    aim = replace(aim, vocabulary=replace(aim.vocabulary, graph_only=set(aim.executors) <= {"graph", "aot"}))
    try:
        numbered_case(0, 0, aim)
    except Undefined as error:
        raise Refusal(
            "No program can be made of these operators, dtypes, passes and executors together."
        ) from error
    return aim


def _matched(option: str, patterns: Sequence[str], known: Collection[str]) -> list[str]:
    if all(name.startswith(PREFIX) for name in known):  # which the user need not repeat
        patterns = [PREFIX + pattern.removeprefix(PREFIX) for pattern in patterns]
    for pattern in patterns:
        if not fnmatch.filter(known, pattern):
            close = difflib.get_close_matches(pattern, known) or fnmatch.filter(known, f"*.{pattern}")
            hint = f" Did you mean {' or '.join(close[:3])}?" if close else ""
            what = "pass" if option == "--passes" else "operator"
            raise Refusal(f"{option}: {pattern!r} matches no {what} that relayfuzz knows.{hint}")
    return [name for name in known if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)]


def _chosen(option: str, words: Words, choices: tuple[str, ...]) -> tuple[str, ...]:
    for word in words or ():
        if word not in choices:
            raise Refusal(f"{option}: {word!r} is not one of {', '.join(choices)}.")
    return tuple(choice for choice in choices if not words or choice in words)
