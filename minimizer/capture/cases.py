"""The cases that could replay a hand-over."""

import ast
import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.capture import HandOver, Origin, RecordedStep, Site
from minimizer.capture.preamble import Preamble, requirements
from minimizer.capture.renaming import without_clashes
from minimizer.capture.source import NotExtractable
from minimizer.culprit import INFER_TYPE
from minimizer.examiner import Examiner
from program.case import Case, Config, Step
from program.editing import Editor
from program.ir import Kind, Program
from program.operators.spec import Undefined
from program.types import TensorType


class Replays:
    def __init__(self, script: Path, examiner: Examiner) -> None:
        self.script, self.examiner = script, examiner

    def of(self, hand_over: HandOver, origins: tuple[Origin, ...] | None = None) -> Iterator[Case]:
        """From the earliest module first, and at first without what the script registered with TVM."""
        for origin in origins or hand_over.origins:
            for registrations in [(), hand_over.registrations][: 1 + bool(hand_over.registrations)]:
                with contextlib.suppress(NotExtractable, Undefined):
                    yield self._case(hand_over, origin, registrations)

    def _case(self, hand_over: HandOver, origin: Origin, registrations: tuple[Site, ...]) -> Case:
        if not (origin.module and origin.module.functions):
            raise NotExtractable("the module")
        preamble = Preamble(self.script)
        for site in registrations:
            with contextlib.suppress(NotExtractable):
                preamble.add_registration(site)
        config = configured(hand_over, origin, preamble)
        values = {**(hand_over.params or {}), **(hand_over.inputs or {})}
        case = without_clashes(Case(_with_main(origin.module), values, (config,), preamble.source))
        return with_inputs(replace(case, requires=requirements(case.preamble)), self.examiner)


def with_inputs(case: Case, examiner: Examiner) -> Case:
    """The case with its types, and with a stand-in for each input that has no value."""
    if any(case.program.nodes[index].type is None for index in (*case.program.calls, case.program.result)):
        case = examiner.retype(case) or case
    return Editor(_with_symbolic_inputs(case)).finish()


def _with_symbolic_inputs(case: Case) -> Case:
    """Each of Relax's symbolic sizes gets a number of its own, by which the printer tells them apart."""
    nodes, inputs, sizes = list(case.program.nodes), dict(case.inputs), dict[str, int]()
    for param in case.program.params:
        node = nodes[param]
        if "symbols" in node.attrs and isinstance(node.type, TensorType):
            pairs = zip(node.type.shape, node.attrs["symbols"], strict=True)
            shape = [sizes.setdefault(name, 2 + len(sizes)) if size is None else size for size, name in pairs]
            inputs.setdefault(node.name, np.ones(shape, node.type.dtype))
            nodes[param] = replace(node, attrs={})
    return replace(case, program=replace(case.program, nodes=tuple(nodes)), inputs=inputs)


def configured(hand_over: HandOver, origin: Origin, preamble: Preamble) -> Config:
    context = hand_over.context
    passes = [step for step in origin.steps if step.is_pass and step.name != INFER_TYPE.name]
    sequential = bool(passes) and all(step.context == context for step in passes)
    steps = [INFER_TYPE]  # a replay begins with it in any case
    for recorded in origin.steps:
        prerequisites = () if sequential else map(Step.builtin, recorded.prerequisites)
        for step in (*prerequisites, _step(recorded, preamble)):
            steps += [step] * (not step == steps[-1] == INFER_TYPE)
    return Config(
        hand_over.executor,
        context.opt_level,
        bound=tuple(hand_over.params or ()),
        steps=tuple(steps[1:]),
        sequential=sequential,
        disabled=context.disabled,
        required=context.required,
        options=tuple((name, _option(name, given, preamble)) for name, given in context.options.items()),
        target=hand_over.target,
        runs=hand_over.inputs is not None,
    )


def _step(recorded: RecordedStep, preamble: Preamble) -> Step:
    source = preamble.pass_made_at(recorded.site) if recorded.site else recorded.source
    if source is None:
        raise NotExtractable(recorded.name)
    return Step(recorded.name, source, recorded.is_pass)


def _option(name: str, given: str | Site, preamble: Preamble) -> Any:
    if isinstance(given, Site):
        return {"python": preamble.option_given_at(given, name)}
    try:
        return ast.literal_eval(given)
    except ValueError:  # it holds a target or an infinity
        return {"python": given}


def _with_main(program: Program) -> Program:
    """Passes also take a module without `main`. A function that nothing calls then takes its place."""
    if "main" in program.functions:
        return program
    called = {node.name for node in program.nodes if node.kind is Kind.GLOBAL}
    entry = max(program.functions, key=lambda name: name not in called)
    if entry in called:
        raise NotExtractable("main")
    functions = {"main" if name == entry else name: index for name, index in program.functions.items()}
    return replace(program, functions=functions)
