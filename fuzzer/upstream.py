"""Tries a campaign's Relay findings on current TVM, in Relax, and adds the answers to their reports."""

from collections.abc import Iterator
from dataclasses import replace

from corpus.store import Writer
from fuzzer.dashboard import card, write_dashboard
from fuzzer.finding import Finding
from generators.porting import in_relax
from harness.client import Worker
from minimizer.examiner import Examiner
from minimizer.investigation import Investigation
from minimizer.report import Report, Upstream
from oracles.verdict import Failure
from program.case import Case, Config
from program.choices import Choices
from program.dialect import DIALECTS
from program.ir import RELAX
from program.operators.spec import Undefined, require
from program.passes import is_legal, is_low_level, passes
from program.targets import LLVM

FOLDER = "upstream"  # in a finding's own, for the Relax report
_LONGEST_SOURCE = 10_000  # beside the Relay reproducer, in one report
# Relay's passes, and those of Relax's that do the same job. None stands for a part of the target's pipeline.
_COUNTERPARTS = {
    **{
        name: name for name in ("DeadCodeElimination", "EliminateCommonSubexpr", "FoldConstant", "LambdaLift")
    },
    **dict.fromkeys(("InferType", "FuseOps", "Legalize", "qnn.CanonicalizeOps", "QnnCanonicalize"), None),
    "CombineParallelDense": "CombineParallelMatmul",
    "CombineParallelBatchMatmul": "CombineParallelMatmul",
    "ConvertLayout": "ConvertLayout",
    "FastMath": "FastMathTransform",
    "Inline": "InlinePrivateFunctions",
    "SimplifyInference": "DecomposeOpsForInference",
    "ToMixedPrecision": "ToMixedPrecision",
}


def try_all(store: Writer, worker: Worker) -> Iterator[tuple[Report, Upstream]]:
    """Each answer is in the store by the time that it is given."""
    for finding in [each for each in store.findings() if not each.report.duplicate_of]:
        upstream, report = _try(worker, finding)
        before, finding.report = finding.report, replace(finding.report, upstream=upstream)
        # A second run must not write over what the user has made of the first one's files.
        if report and not (store.folder / "findings" / finding.id / FOLDER).exists():
            store.write_folder(f"{finding.id}/{FOLDER}", report.files())
        store.revise_folder(finding.id, before.files(), finding.report.files())
        store.save_finding(finding.report.summary(), card(finding), finding.run)
        store.save_learning(finding.id, finding.hits, finding)
        store.commit()
        yield finding.report, upstream
    write_dashboard(store)


def _try(worker: Worker, finding: Finding) -> tuple[Upstream, Report | None]:
    version, examiner = worker.build.version, Examiner([worker])
    try:
        cases = _equivalents(finding)
    except Undefined as reason:
        return Upstream("no equivalent", version, str(reason)), None
    results = ((case, examiner.examine(case)) for case in cases)
    failing = [(case, result) for case, result in results if isinstance(result, Failure)]
    if not failing:
        return Upstream("passes", version), None
    if failing[0][1].signature.early_phase:
        return Upstream("no equivalent", version, "Relax's type rules refuse the program"), None
    alike = [pair for pair in failing if pair[1].signature.kind == finding.report.kind]
    investigation = Investigation(*(alike or failing)[0], examiner)
    investigation.reduce()
    investigation.blame()
    investigation.survey()
    if not investigation.confirm():
        return Upstream("passes", version), None
    report = investigation.report()
    source = report.reproducer.source
    shown = source if len(source) <= _LONGEST_SOURCE and not report.reproducer.arrays else ""
    return Upstream("still fails" if alike else "fails otherwise", version, report.title, shown), report


def _equivalents(finding: Finding) -> list[Case]:
    """Raises `Undefined`."""
    config, culprit = finding.case.config, finding.report.culprit
    require(not config.ill_typed, "it is about a rule of Relay's type checker")
    require(config.target == LLVM and not config.schedule, "it needs a target or a schedule of its own")
    require(not config.options, "it needs an option of Relay's builds")
    require(config.executor != "aot", "Relax has no aot executor")
    needed = [step.name for step in config.steps] + (
        [culprit] if culprit and not is_low_level(culprit) else []
    )
    for name in needed:
        require(name in _COUNTERPARTS, f"Relax has no pass like {name}")
    case = in_relax(finding.case)
    names = dict.fromkeys(filter(None, map(_COUNTERPARTS.get, needed)))
    steps = tuple(passes(RELAX)[name].step(Choices(lambda lowest, _: lowest), case.program) for name in names)
    bound = tuple(name for name in config.bound if name in case.inputs)
    configs = [
        Config(executor, bound=bound, steps=steps, exported=config.exported, twice=config.twice)
        for executor in DIALECTS[RELAX].executors
    ]
    require(is_legal(configs[0], case.program), "Relax's pass does not take the program")
    return [replace(case, configs=(each,)) for each in configs]
