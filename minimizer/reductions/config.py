"""Shrinks the config to the fewest passes, the lowest level and the simplest executor."""

import ast
from collections.abc import Iterator
from functools import partial

from minimizer.reductions.graph import chunks
from minimizer.subject import Subject
from program.case import Case
from program.dialect import dialect_of
from program.editing import Editor
from program.gradients import HIGHER_ORDER
from program.operators import registry
from program.passes import passes

_MOST_STEPS_FOR_RUNS = 12  # the runs of steps grow with their square


def drop_steps(subject: Subject) -> Iterator[Case]:
    """`Sequential([A, B, C])` becomes `B`."""
    case, steps = subject.case, subject.case.config.steps
    if len(steps) > 1:
        yield case.configured(steps=steps[-1:])
    for dropped in chunks(range(len(steps))):
        yield case.configured(steps=tuple(step for place, step in enumerate(steps) if place not in dropped))
    # Passes that outline functions and inline them again can only go together.
    if len(steps) <= _MOST_STEPS_FOR_RUNS:
        for length in range(len(steps) - 1, 1, -1):
            for start in range(len(steps) - length + 1):
                yield case.configured(steps=steps[:start] + steps[start + length :])
    yield case.configured(sequential=False)
    yield case.configured(targeted=False)
    yield case.configured(exported=False, twice=False)
    yield case.configured(options=())


def simplify(subject: Subject) -> Iterator[Case | Editor]:
    case, config, dialect = subject.case, subject.case.config, dialect_of(subject.program)
    yield case.configured(executor=None, exported=False, twice=False)
    yield from (case.configured(**{field: False}) for field in ("exported", "twice", "checked"))
    yield case.configured(runs=False, twice=False)
    if config.bound:
        yield case.configured(bound=())
        yield _bind_in_place(subject)
    for field in ("disabled", "required", "options"):
        chosen = getattr(config, field)
        for dropped in chunks(chosen):
            yield case.configured(**{field: tuple(each for each in chosen if each not in dropped)})
    if config.required:  # a higher level may run those passes anyway
        yield from (case.configured(required=(), opt_level=level) for level in dialect.opt_levels)
    if config.executor and not (config.exported or HIGHER_ORDER in config.steps):
        yield from (case.configured(executor=executor) for executor in dialect.plain_executors)
    yield from (case.configured(opt_level=level) for level in dialect.opt_levels)


def drop_options(subject: Subject) -> Iterator[Case]:
    """`FuseOps(fuse_opt_level=2)` becomes `FuseOps()`."""
    steps = subject.case.config.steps
    for place, step in enumerate(steps):
        call = None if step.is_statement else ast.parse(step.source, mode="eval").body
        if step.name in passes(subject.program.dialect) and isinstance(call, ast.Call):
            parts = [ast.get_source_segment(step.source, each) or "" for each in (*call.args, *call.keywords)]
            for dropped in chunks(parts[len(call.args) :]):
                source = (
                    f"{ast.unparse(call.func)}({', '.join(each for each in parts if each not in dropped)})"
                )
                yield subject.case.with_step_source(place, source)


def drop_absent_operators(subject: Subject) -> Iterator[Case]:
    """A step's lists and tables of operators keep only those that the program has."""

    def is_absent(name: ast.expr | None) -> bool:
        return isinstance(name, ast.Constant) and name.value in absent

    absent = registry().keys() - subject.program.operators
    for place, step in enumerate(subject.case.config.steps):
        for node in ast.walk(ast.parse(step.source)) if step.name in passes(subject.program.dialect) else ():
            text = partial(ast.get_source_segment, step.source)
            if isinstance(node, ast.List) and any(map(is_absent, node.elts)):
                kept = f"[{', '.join(f'{text(name)}' for name in node.elts if not is_absent(name))}]"
            elif isinstance(node, ast.Dict) and any(map(is_absent, node.keys)):
                rows = zip(node.keys, node.values, strict=True)
                entries = (f"{text(key)}: {text(value)}" for key, value in rows if key and not is_absent(key))
                kept = f"{{{', '.join(entries)}}}"
            else:
                continue
            yield subject.case.with_step_source(place, step.source.replace(f"{text(node)}", kept, 1))


def _bind_in_place(subject: Subject) -> Editor:
    """Bound inputs become constants, which other reductions can then free one by one."""
    editor = subject.edit()
    for param in subject.program.params:
        if subject.nodes[param].name in subject.case.config.bound:
            subject.cut(editor, param, constant=True)
    return editor
