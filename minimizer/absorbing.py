"""Tells a pass that is at fault from one that only writes a program which is miscompiled anyway."""

from dataclasses import replace

from minimizer.examiner import Examiner
from minimizer.reductions.values import with_neutral_names
from minimizer.subject import Subject
from program.case import Case
from program.choices import Choices
from program.dialect import dialect_of
from program.editing import Editor
from program.estimate import VALUES_ONLY
from program.evaluator import evaluate
from program.ir import Kind, Program
from program.passes import is_legal, passes


def transformed(case: Case, module: Program) -> Case:
    """What the case's steps made of it, with no config. Parameters keep their order, if not their names."""
    values = [value for name, value in case.inputs.items() if name not in case.config.bound]
    nodes = list(module.nodes)
    for place, param in enumerate(module.params):
        nodes[param] = replace(nodes[param], name=f"x{place}")
    inputs = {f"x{place}": value for place, value in enumerate(values)}
    return replace(
        case, configs=(), program=replace(module, nodes=tuple(nodes)), inputs=inputs, other_inputs=()
    )


def without_steps(case: Case, examiner: Examiner) -> Case:
    """The result of as many steps as still leave an ordinary program that fails alike."""
    config = case.config
    if not config.steps:
        return case
    # Passes that fold constants do so on the debug executor, and so meet the faults of operators.
    executor = config.executor or dialect_of(case.program).control.executor
    bare = case.configured(executor=executor, steps=(), sequential=False, targeted=False, checked=False)
    if is_legal(bare.config, case.program) and examiner.failure(bare):
        return bare
    counts = range(len(config.steps) - (config.executor is None), 0, -1)
    results = (
        _after(case, count, examiner) for count in counts if config.steps[count - 1].name != "InferType"
    )
    return next((result for result in results if result and examiner.failure(result)), case)


def expanded(case: Case, examiner: Examiner) -> Case:
    """The calls that TVM puts in the place of those without kernels, if they fail alike by themselves."""
    config, dialect, specs = case.config, dialect_of(case.program), passes(case.program.dialect)
    if config.steps or not config.executor or not dialect.expansions:
        return case
    steps = tuple(
        step
        for name in dialect.expansions
        for step in (specs[name].step(Choices.seeded(0), case.program), dialect.step("InferType"))
    )
    result = _after(case.configured(steps=steps, targeted=True), len(steps), examiner)
    if result is None or result.program.operators == case.program.operators:
        return case
    result = _with_calls_as_outputs(result.configured(targeted=config.targeted))
    return result if examiner.failure(result) else case


def _with_calls_as_outputs(case: Case) -> Case:
    """The last call is often a cast to integers, which rounding could move, so it decides nothing."""
    subject, editor = Subject(case), Editor(case)
    for call in case.program.calls:
        if subject.open_variables[call] or call not in subject.evaluation.values:
            return case  # outside its function, `let` or branch, the call means nothing
    editor.set_outputs(case.program.calls or [case.program.result])
    return editor.finish()


def _after(case: Case, count: int, examiner: Examiner) -> Case | None:
    """What so many steps make of the case, under the rest of its config, if that is an ordinary case."""
    config = case.config
    first = replace(config, steps=config.steps[:count], executor=None, checked=True)
    module = examiner.worker.run(case, first, lift="all").module
    if module is None or any(node.kind is Kind.FUNCTION and node.attrs for node in module.nodes):
        return None
    rest = replace(config, steps=config.steps[count:], bound=())
    result = replace(transformed(case, module), configs=(rest,))
    if any(name.startswith("tvmgen_") for name in module.functions):  # a later pass may give that name again
        result = with_neutral_names(result)
    return result if is_legal(rest, module) and evaluate(result, VALUES_ONLY).is_defined else None
