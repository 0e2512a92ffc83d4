"""Drops the parts of a vendor's code that the failure does not need."""

import ast
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from minimizer.capture.preamble import joined, requirements
from minimizer.capture.source import names_bound, names_used
from minimizer.reductions.graph import chunks
from minimizer.subject import Subject
from program.case import Case
from program.operators.spec import literal


def drop_definitions(subject: Subject) -> Iterator[Case]:
    """A pass that is no longer applied goes, and then so do the helpers and imports that only it used."""
    case = subject.case
    statements, lines = ast.parse(case.preamble).body, case.preamble.split("\n")
    starts = [0, *(statement.end_lineno for statement in statements)]
    texts = ["\n".join(lines[start:end]).strip() for start, end in itertools.pairwise(starts)]
    uses = [step.source for config in case.configs for step in config.steps]
    uses += [literal(value) for config in case.configs for _, value in config.options]
    for dropped in chunks(range(len(statements))):
        kept = [text for place, text in enumerate(texts) if place not in dropped]
        needed = set(names_used("\n".join([*kept, *uses])))
        # What is used only after the point of failure is still needed once the fault is mended.
        if all(needed.isdisjoint(names_bound(statements[place])) for place in dropped):
            yield replace(case, preamble=joined(kept), requires=requirements(joined(kept)))
    for method in _unused_methods(statements, "\n".join([case.preamble, *uses])):
        first = min([method.lineno, *(node.lineno for node in method.decorator_list)]) - 1
        first -= not lines[first - 1].strip()
        yield replace(case, preamble="\n".join(lines[:first] + lines[method.end_lineno :]))


def _unused_methods(statements: list[ast.stmt], source: str) -> Iterator[ast.FunctionDef]:
    """TVM may call any method of a class that has a base or a decorator."""
    for owner in statements:
        if isinstance(owner, ast.ClassDef) and owner.body[1:] and not (owner.bases or owner.decorator_list):
            methods = (each for each in owner.body if isinstance(each, ast.FunctionDef))
            for method in (each for each in methods if not each.name.startswith(("__", "transform_"))):
                if not re.search(rf"[.\"']{method.name}\b", source):
                    yield method
