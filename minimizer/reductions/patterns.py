"""Shrinks the dataflow patterns that a step is given."""

import ast
from collections.abc import Iterator

from minimizer.subject import Subject
from program.case import Case
from program.passes.patterns import ANYTHING, PATTERNS


def loosen(subject: Subject) -> Iterator[Case]:
    for place, step in enumerate(subject.case.config.steps):
        yield from (subject.case.with_step_source(place, source) for source in _edits(step.source))


def _edits(source: str) -> Iterator[str]:
    def text(node: ast.AST) -> str:
        return ast.get_source_segment(source, node) or ""

    def is_pattern(node: ast.AST) -> bool:
        return text(node).lstrip("(").startswith(PATTERNS)

    for node in ast.walk(ast.parse(source)) if PATTERNS in source else ():
        if PATTERNS not in text(node):
            continue
        edits: list[tuple[ast.AST, str]] = []
        if isinstance(node, ast.List) and isinstance(node.elts[0], ast.Tuple):  # a table
            edits = [(node, "[]"), *((node, f"[{text(row)}]") for row in node.elts)]
        elif isinstance(node, ast.BinOp):  # alternatives
            edits = [(node, text(node.left)), (node, text(node.right))]
        elif isinstance(node, ast.Call) and is_pattern(node):
            if isinstance(node.func, ast.Attribute) and isinstance(node.func.value, ast.Call):  # a narrowing
                edits = [(node, text(node.func.value))]
            # Only operands: nobody offloads whatever there is.
            edits += [(operand, ANYTHING) for operand in node.args if is_pattern(operand)]
        yield from (source.replace(text(old), new, 1) for old, new in edits)
