"""Shrinks the dataflow patterns that a step is given."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from minimizer.subject import Subject
from program.case import Case
from program.passes.patterns import ANYTHING, PATTERNS


def loosen(subject: Subject) -> Iterator[Case]:
    steps = subject.case.config.steps
    for place, step in enumerate(steps):
        for source in _edits(step.source):
            yield subject.case.configured(
                steps=(*steps[:place], replace(step, source=source), *steps[place + 1 :])
            )


def _edits(source: str) -> Iterator[str]:
    def text(node: ast.AST) -> str:
        return ast.get_source_segment(source, node) or ""

    for node in ast.walk(ast.parse(source)) if PATTERNS in source else ():
        if PATTERNS not in text(node):
            continue
        plainer = []
        if isinstance(node, ast.List) and isinstance(node.elts[0], ast.Tuple):  # a table
            plainer = [f"[{text(row)}]" for row in node.elts]
        elif isinstance(node, ast.BinOp):  # alternatives
            plainer = [text(node.left), text(node.right)]
        elif isinstance(node, ast.Call) and text(node).lstrip("(").startswith(PATTERNS):
            plainer = [ANYTHING]
            if isinstance(node.func, ast.Attribute) and isinstance(node.func.value, ast.Call):  # a narrowing
                plainer.append(text(node.func.value))
        yield from (source.replace(text(node), each, 1) for each in plainer)
