"""Asks the TVM under test what it can do, and leaves out of a campaign what it cannot."""

from collections.abc import Iterable
from dataclasses import replace

from fuzzer.aiming import checked
from fuzzer.lacking import operator_problems, try_each
from fuzzer.options import EnvironmentFault, Refusal
from fuzzer.plugin import Plugins
from fuzzer.targeting import usable_devices
from generators.aim import Aim
from harness.client import Build, Worker
from harness.interpreters import toolchain_advice
from harness.outcome import Status
from harness.self_test import SIMPLEST_CASE, executor_problems, problem_with, simplest_case
from program.case import Config
from program.dialect import DIALECTS, script_for
from program.passes import probe
from program.script import Phase

Problems = dict[str, str]  # what does not work, and why


def pass_problems(worker: Worker, names: Iterable[str], preamble: str = "") -> Problems:
    case = replace(simplest_case(dialect := worker.build.dialect), preamble=preamble)
    configs = {name: Config(None, steps=probe(name, dialect), targeted=True) for name in names}
    script = script_for(case)
    sources = {
        name: "\n".join(source for phase, source in script.sections(config) if phase is not Phase.SETUP)
        for name, config in configs.items()
    }
    # A fork costs more than a pass, so only those that fail in company get one of their own.
    raised = try_each(worker, sources, preamble)
    found = {name: problem_with(worker, case, configs[name]) for name in configs if raised.get(name) != ""}
    return {name: problem for name, problem in found.items() if problem}


def export_problem(worker: Worker) -> str:
    dialect = DIALECTS[worker.build.dialect]
    return problem_with(worker, simplest_case(dialect.name), Config(dialect.executors[0], exported=True))


def narrow_to_build(worker: Worker, aim: Aim, plugins: Plugins) -> tuple[Build, Aim, list[str]]:
    """This TVM, the aim without what it lacks, and a sentence for each thing that is left out."""
    if (dialect := aim.vocabulary.dialect) != worker.build.dialect:
        raise EnvironmentFault(
            f"{worker.build} is tested in {worker.build.dialect.title()}. {toolchain_advice(dialect)}"
        )
    broken = executor_problems(worker, aim.executors)
    _check_plugins(worker, aim, plugins)
    missing = pass_problems(worker, () if aim.only_devices else aim.passes, aim.preamble)
    notes = [
        f"The {name} executor is skipped, since it cannot add two vectors: {why}"
        for name, why in broken.items()
    ]
    notes += [
        f"{name} is skipped, since it does not run on this build: {why}" for name, why in missing.items()
    ]
    uncallable = operator_problems(worker, aim.vocabulary, plugins.operators)
    if lost := [name for name in uncallable if name in aim.vocabulary.operators]:
        notes.append(f"These operators are skipped, since this build lacks them: {', '.join(lost)}")
    skipped = tuple(dict.fromkeys((*aim.vocabulary.skipped, *uncallable)))
    features = aim.features
    if "export" in features and "graph" not in broken and (problem := export_problem(worker)):
        features = tuple(name for name in features if name != "export")
        notes.append(f"Export and reload is skipped, since it does not work here: {problem}")
    devices = usable_devices(worker, aim, notes)
    left = {
        "executors": tuple(name for name in aim.executors if name not in broken),
        "operators": tuple(name for name in aim.vocabulary.operators if name not in uncallable),
        "passes": tuple(name for name in aim.passes if name not in missing),
    }
    for what, names in left.items():
        if not names and (what != "passes" or aim.only_passes):
            raise Refusal(f"This TVM has none of those {what}. See `relayfuzz doctor`.")
    narrowed = replace(
        aim,
        vocabulary=replace(aim.vocabulary, operators=left["operators"], skipped=skipped),
        executors=left["executors"],
        passes=left["passes"],
        lacking=tuple(missing),
        differentiable=worker.build.differentiable * ("gradients" in features),
        build_options=worker.build.pass_options * ("options" in features),
        features=features,
        devices=devices,
    )
    return worker.build, checked(narrowed), notes


def _check_plugins(worker: Worker, aim: Aim, plugins: Plugins) -> None:
    """What a plugin lists was asked for, so it is refused and not skipped."""
    lookups = [f"tvm.ir.Op.get({name!r})" for name in plugins.operators]
    for source in filter(None, (plugins.setup, *(f"{plugins.setup}\n{lookup}" for lookup in lookups))):
        outcome = worker.execute([(Phase.SETUP, source)])
        if outcome.status is not Status.OK:
            raise EnvironmentFault(f"The plugin's SETUP does not work on this TVM: {outcome.complaint}")
    case = replace(SIMPLEST_CASE, preamble=aim.preamble)
    problems = pass_problems(worker, plugins.passes, aim.preamble)
    problems |= {target: problem_with(worker, case, Config(target=target)) for target in plugins.targets}
    for name, problem in problems.items():
        if problem:
            raise EnvironmentFault(f"The plugin's {name!r} fails on the sum of two vectors: {problem}")
