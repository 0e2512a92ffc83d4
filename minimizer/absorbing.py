"""Tells a pass that is at fault from one that only writes a program which is miscompiled anyway."""

from __future__ import annotations

from dataclasses import replace

from minimizer.examiner import Examiner
from program.case import Case
from program.dialect import dialect_of
from program.estimate import VALUES_ONLY
from program.evaluator import evaluate
from program.ir import Kind, Program
from program.passes import is_legal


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
    for count in range(len(config.steps) - (config.executor is None), 0, -1):
        if config.steps[count - 1].name == "InferType":
            continue
        first = replace(config, steps=config.steps[:count], executor=None, checked=True)
        module = examiner.worker.run(case, first, lift="all").module
        if module is None or any(node.kind is Kind.FUNCTION and node.attrs for node in module.nodes):
            continue
        rest = replace(config, steps=config.steps[count:], bound=())
        absorbed = replace(transformed(case, module), configs=(rest,))
        if (
            is_legal(rest, module)
            and evaluate(absorbed, VALUES_ONLY).is_defined
            and examiner.failure(absorbed)
        ):
            return absorbed
    return case
