"""Finds the pass that is to blame, a way around it, and the configs that fail."""

from dataclasses import replace
from enum import StrEnum

from harness.client import Worker
from harness.outcome import Outcome
from minimizer.examiner import Examiner
from oracles.cause import Workaround
from oracles.signature import Signature
from oracles.verdict import Failure
from program.case import Case, Config, Step, can_execute
from program.dialect import dialect_of
from program.gradients import differentiates
from program.passes import is_legal, is_low_level, passes

# These run other passes, check their work or lower every operator, so a failure inside them blames nobody.
_BYSTANDERS = (
    "sequential",
    "InferType",
    "LowerTE",
    "LowerTensorExpr",
    "LabelOps",
    "LegalizeOps",
    "_pipeline",
    "f_zero_pipeline",
    "FuseTIRInner",
)
INFER_TYPE = Step.builtin("InferType")
_LIKELIEST = 5  # suspects that are tried one by one before all are tried together


class Cell(StrEnum):
    PASSES = "passes"
    FAILS = "fails"
    FAILS_OTHERWISE = "another failure"
    NOT_APPLICABLE = "n/a"


Grid = tuple[tuple[str, int, str], ...]  # executor, opt level, `Cell`


def trace(examiner: Examiner, case: Case, config: Config) -> Outcome:
    result = examiner.examine(case, config, trace=True)
    return result.outcome if isinstance(result, Failure) else result


def active_passes(outcome: Outcome) -> list[str]:
    """The passes that changed the module or never ended, in the order in which each first began."""
    active = {name for name, changed in outcome.passes if changed} | set(outcome.running_passes)
    return [name for name in dict(outcome.passes) if name in active and name not in _BYSTANDERS]


def failing_pass(outcome: Outcome) -> str | None:
    """The innermost that was running. Where only the type checker was, the one whose work it checked."""
    names = outcome.running_passes[::-1]
    if names[:1] == ["InferType"]:
        names += [name for name, changed in outcome.passes[::-1] if changed]
    return next((name for name in names if name not in _BYSTANDERS), None)


def typed_twice(case: Case) -> Case:
    """The case with no other step than a second round of type inference."""
    config = Config(None, 0, case.config.bound, steps=(INFER_TYPE,))
    return replace(case, configs=(config,))


def passes_alone(case: Case, outcome: Outcome) -> list[Case]:
    """The case with its executor replaced by the Relay passes that led to the failure. They need no LLVM.

    A pass with no spec may count on the rest of its pipeline, and would fail alone even once TVM is fixed.
    """
    last = failing_pass(outcome)
    if (
        last not in passes(case.program.dialect)
        or case.config.steps
        or case.config.executor is None
        or case.config.ill_typed
    ):
        return []
    earlier = [
        name for name in active_passes(outcome) if name not in outcome.running_passes and "." not in name
    ]
    sequences = dict.fromkeys([(last,), (*earlier, last)])
    return [
        case.configured(
            executor=None,
            steps=tuple(map(dialect_of(case.program).step, names)),
            sequential=len(names) > 1,
            targeted=targeted,
            exported=False,
            twice=False,
        )
        for names in sequences
        for targeted in (False, True)
    ]


def blame(examiner: Examiner, case: Case, config: Config) -> tuple[str | None, Workaround | None]:
    """The culprit of a failure under this config, and a pass that can be turned off to avoid it."""
    outcome = trace(examiner, case, config)
    inside = failing_pass(outcome)
    if config.steps:  # reduction has shown that each of them is needed
        last = next((step for step in config.steps[::-1] if step.name not in _BYSTANDERS), config.steps[-1])
        if config.executor and case.preamble and last.name == "PartitionGraph":
            return None, None  # it only hands the calls to the vendor's code generator
        if last.name.endswith("_pipeline"):  # it only runs other passes
            return inside, None
        # A pass of TVM's is to blame for how it uses other passes. A user's own sequence is not.
        is_inside = inside and config.executor is None and last.name not in passes(case.program.dialect)
        return inside if is_inside else last.name, None
    # Of two passes that are both needed, the earlier mostly prepares what the later gets wrong.
    suspects = active_passes(outcome)[::-1]
    suspects.sort(key=lambda name: (name != inside, is_low_level(name)))
    likeliest = [name for name in suspects[:_LIKELIEST] if name == inside or not is_low_level(name)]
    for name in likeliest:
        if _cures(examiner, case, config, Workaround((name,))):
            return name, Workaround((name,))
    if examiner.works_at_all(config):
        suspects = [name for name in suspects if examiner.works_at_all(Workaround((name,)).apply(config))]
    # Mostly no pass is to blame, and one build without them all shows that.
    again = examiner.examine(case, Workaround(tuple(suspects)).apply(config), trace=True)
    stand_ins: list[str] = []  # passes that run the same code, once the first is out of the way
    if isinstance(again, Failure) and examiner.is_same(again):
        stand_ins = [
            n for n in active_passes(again.outcome) if n not in active_passes(outcome) and "." not in n
        ]
        everything = Workaround((*suspects, *stand_ins)).apply(config)
        if not stand_ins or examiner.is_same(examiner.examine(case, everything)):
            suspects = []
    for name in (name for name in suspects if stand_ins or name not in likeliest):
        workaround = Workaround(disabled=(name, *stand_ins))
        if _cures(examiner, case, config, workaround):
            return name, workaround
    if inside:  # a later pass may run the same code
        again = examiner.examine(case, Workaround(disabled=(inside,)).apply(config), trace=True)
        later = (
            failing_pass(again.outcome) if isinstance(again, Failure) and examiner.is_same(again) else None
        )
        if later and _cures(examiner, case, config, both := Workaround(disabled=(inside, later))):
            return inside, both
    # A TIR pass that cannot be turned off mostly just notices what an operator's code got wrong.
    return None if inside and is_low_level(inside) else inside, None


def missing_pass(examiner: Examiner, case: Case, config: Config, grid: Grid) -> Workaround | None:
    """A pass that a higher level runs, and that makes this level work too."""
    higher = (level for executor, level, cell in grid if executor == config.executor and cell == Cell.PASSES)
    level = next((level for level in higher if level > config.opt_level), None)
    if level is None:
        return None
    ran = dict(trace(examiner, case, config).passes)
    missing = [
        n for n in active_passes(trace(examiner, case, replace(config, opt_level=level))) if n not in ran
    ]
    workarounds = (Workaround(required=(name,)) for name in missing if not is_low_level(name))
    return next((each for each in workarounds if _cures(examiner, case, config, each)), None)


def _cures(examiner: Examiner, case: Case, config: Config, workaround: Workaround) -> bool:
    # It must run too: without some passes a build succeeds and is useless.
    return examiner.passes(
        case, replace(workaround.apply(config), runs=config.target == "llvm" or config.runs)
    )


def survey(examiner: Examiner, case: Case, config: Config) -> tuple[Grid, dict[Signature, Config]]:
    """Try the case on each executor that takes it, at each level. Also gives the other failures seen."""
    dialect = dialect_of(case.program)
    present = (
        name for name in dialect.plain_executors if config.executor and examiner.works_at_all(Config(name))
    )
    executors = [
        name for name in dict.fromkeys((*present, config.executor)) if can_execute(name, case.program)
    ]
    variants = [
        replace(config, executor=executor, opt_level=level)
        for executor in ([name for name in executors if name] if config.executor else [None])
        for level in sorted({*dialect.opt_levels, config.opt_level})
    ]
    is_strict = is_legal(config, case.program)
    illegal = [variant for variant in variants if is_strict and not is_legal(variant, case.program)]
    variants = [v for v in variants if any(w.executor == v.executor and w not in illegal for w in variants)]
    if config.exported or differentiates(config):  # not every executor can do that
        variants = [variant for variant in variants if variant.executor == config.executor]

    def first_trouble(variant: Config, worker: Worker) -> Failure | Outcome | None:
        return None if variant in illegal else examiner.trouble(case, variant, worker)

    cells = []
    others: dict[Signature, Config] = {}
    for variant, result in zip(variants, examiner.each(first_trouble, variants), strict=True):
        cell = (
            Cell.NOT_APPLICABLE
            if variant in illegal
            else Cell.PASSES
            if result is None
            else Cell.FAILS
            if examiner.is_same(result)
            else Cell.FAILS_OTHERWISE
        )
        cells.append((variant.executor or "passes alone", variant.opt_level, str(cell)))
        if isinstance(result, Failure) and cell != Cell.FAILS:
            others.setdefault(result.signature, variant)
    return tuple(cells), others
