"""Keeps a vendor's names apart from those that a reproducer assigns to."""

import ast
import re
from dataclasses import replace

from minimizer.capture.preamble import joined
from minimizer.capture.source import names_bound
from minimizer.script import syntax
from program.case import Case

_OURS = re.compile(r"mod|run|result|params|data|expected|original|baseline|built|Module|[wxyz]\d*|[pcv]\d+")


def without_clashes(case: Case) -> Case:
    """A pass called `run` becomes `run_`. Only then does the vendor's code lose its layout."""
    tree = ast.parse(case.preamble)
    bound = (name for statement in tree.body for name in names_bound(statement))
    names = {name: f"{name}_" for name in bound if _OURS.fullmatch(name)}
    if not names:
        return case
    tree = syntax.renamed(tree, names)
    for alias in syntax.walk(tree, ast.alias):
        alias.asname = names.get(alias.asname or alias.name, alias.asname)

    def renamed(source: str) -> str:
        return ast.unparse(syntax.renamed(syntax.expression(source), names))

    config = case.config
    steps = (replace(step, source=renamed(step.source)) if step.is_pass else step for step in config.steps)
    options = (
        (
            name,
            {"python": renamed(value["python"])} if isinstance(value, dict) and "python" in value else value,
        )
        for name, value in config.options
    )
    case = case.configured(steps=tuple(steps), options=tuple(options))
    return replace(case, preamble=joined([*map(ast.unparse, tree.body)]))
