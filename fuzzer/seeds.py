"""Turns a user's scripts and Relay text into small cases for a campaign to mutate."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fuzzer.minimizing.given import read_script
from fuzzer.options import Refusal
from generators.mutation import excerpts
from generators.programs import Vocabulary
from harness.capture import record_hand_overs
from harness.client import Worker
from minimizer.capture import relay_text
from minimizer.capture.cases import Replays, with_inputs
from minimizer.examiner import Examiner
from minimizer.reductions.values import with_neutral_names
from program.case import Case, Config
from program.choices import Choices
from program.dialect import DIALECTS

_SUFFIXES = (".py", ".relay", ".rly", ".txt")
_MOST_FILES = 10_000
_PATIENCE = 10  # time-outs that a script gets in all; what it has handed over by then is used


@dataclass(frozen=True)
class Seed:
    path: Path
    digest: str  # by which a resumed campaign knows that it has this one


@dataclass(frozen=True)
class Harvest:
    cases: tuple[Case, ...] = ()
    problem: str = ""


def list_seeds(folder: Path) -> list[Seed]:
    files = sorted(path for path in folder.rglob("*") if path.suffix in _SUFFIXES and path.is_file())
    files = [path for path in files if not any(part[0] == "." for part in path.relative_to(folder).parts)]
    if not 0 < len(files) <= _MOST_FILES:
        found = f"more than {_MOST_FILES:,} files" if files else "no file"
        raise Refusal(f"--seeds: {folder} holds {found} ending in {', '.join(_SUFFIXES)}.")
    try:
        return [Seed(path.absolute(), hashlib.sha256(path.read_bytes()).hexdigest()[:16]) for path in files]
    except OSError as error:
        raise Refusal(f"--seeds: {error.filename} cannot be read: {error.strerror}.") from error


def harvest(worker: Worker, seed: Seed, vocabulary: Vocabulary) -> Harvest:
    try:
        modules = list(_modules(worker, seed.path))
    except Refusal as refusal:
        return Harvest(problem=refusal.message)
    choices = Choices.seeded(seed.digest)
    cases = [each for module in modules for each in excerpts(choices, module, vocabulary)]
    if not cases:
        return Harvest(
            problem="it has no call that this campaign generates" if modules else "it hands TVM no module"
        )
    # Unlike the graph executor, the others take any program.
    executor = next(name for name in DIALECTS[vocabulary.dialect].executors if name != "graph")
    return Harvest(tuple(replace(with_neutral_names(case), configs=(Config(executor),)) for case in cases))


def _modules(worker: Worker, path: Path) -> Iterator[Case]:
    invocation, text = read_script(str(path), ())
    examiner = Examiner([worker])
    if text is not None:
        if (module := relay_text.parse(text, examiner).module) and "main" in module.functions:
            yield with_inputs(Case(module), examiner)
        return
    seen: set[tuple[str, ...]] = set()
    invocation = replace(invocation, folder=path.parent)
    for hand_over in record_hand_overs(worker, invocation, _PATIENCE * worker.settings.timeout):
        for origin in hand_over.origins[:1]:
            if origin.module and (operators := tuple(origin.module.operators)) not in seen:
                seen.add(operators)
                # Only the module matters, and none of the user's own code goes with it.
                bare = replace(hand_over, registrations=(), context=replace(hand_over.context, options={}))
                yield from Replays(path, examiner).of(bare, (replace(origin, steps=()),))
