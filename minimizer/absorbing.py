"""Tells a pass that is at fault from one that only writes a program which is miscompiled anyway."""

from __future__ import annotations

from dataclasses import replace

from minimizer.examiner import Examiner
from program.case import Case, can_execute
from program.estimate import VALUES_ONLY
from program.evaluator import evaluate
from program.ir import Kind, Program


def transformed(case: Case, module: Program) -> Case:
    """The case whose program is what its steps made. Passes may rename parameters, but keep their order."""
    values = [value for name, value in case.inputs.items() if name not in case.config.bound]
    nodes = list(module.nodes)
    for place, param in enumerate(module.params):
        nodes[param] = replace(nodes[param], name=f"x{place}")
    inputs = {f"x{place}": value for place, value in enumerate(values)}
    plain = case.configured(steps=(), bound=(), sequential=False, targeted=False)
    return replace(plain, program=replace(module, nodes=tuple(nodes)), inputs=inputs, other_inputs=())


def without_steps(case: Case, examiner: Examiner) -> Case:
    """The result of the steps, if that is an ordinary program and fails alike. Otherwise the case itself."""
    config = case.config
    if not config.steps:
        return case
    # Passes that fold constants do so on the debug executor, and so meet the faults of operators.
    executor = config.executor or "debug"
    bare = case.configured(executor=executor, steps=(), sequential=False, targeted=False, checked=False)
    if can_execute(executor, case.program) and examiner.failure(bare):
        return bare
    if not config.executor:
        return case
    module = examiner.worker.run(case, replace(config, executor=None, checked=True), lift="all").module
    if module is None or any(node.kind is Kind.FUNCTION and node.attrs for node in module.nodes):
        return case
    absorbed = transformed(case, module)
    is_ordinary = can_execute(config.executor, module) and evaluate(absorbed, VALUES_ONLY).is_defined
    return absorbed if is_ordinary and examiner.failure(absorbed) else case
