"""Reads the user's source: the statement and the scopes at a line, and the names that code binds and uses."""

import ast
import copy
import symtable
import tokenize
from collections.abc import Iterator
from functools import cache

from harness.capture import Site
from minimizer.script.syntax import DEFINITIONS

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class NotExtractable(Exception):
    """The code needs a value that only the running script has."""


def names_used(source: str) -> list[str]:
    """The global names that the source reads, also from inside its functions."""
    top = symtable.symtable(source.replace("nonlocal ", "global "), "<preamble>", "exec")
    tables, names = [top], set()
    for table in tables:
        tables += table.get_children()
        symbols = (each for each in table.get_symbols() if table is top or each.is_global())
        names |= {each.get_name() for each in symbols if each.is_referenced() or each.is_declared_global()}
    return sorted(names)


@cache
def names_bound(statement: ast.stmt) -> frozenset[str]:
    names: set[str] = set()
    for node in _own_nodes(statement):
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(bound_by(node))
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return frozenset(names)


@cache
def names_changed(statement: ast.stmt) -> frozenset[str]:
    """Those of `table[key] = value` and `table.append(value)`."""
    names = set()
    for node in _own_nodes(statement):
        is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        target = node.value.func if is_call else node  # type: ignore[attr-defined]
        is_part = isinstance(target, ast.Attribute | ast.Subscript)
        if is_part and (is_call or isinstance(target.ctx, ast.Store)):  # type: ignore[union-attr]
            names.add(ast.unparse(target).replace("[", ".").partition(".")[0])
    return frozenset(names)


def _own_nodes(statement: ast.stmt) -> Iterator[ast.AST]:
    """Without the nodes of inner scopes."""
    waiting: list[ast.AST] = [statement]
    for node in waiting:
        yield node
        if not isinstance(node, (*DEFINITIONS, ast.Lambda, ast.comprehension)):
            waiting += ast.iter_child_nodes(node)


def bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def parameters_of(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    return {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}


@cache
def _parsed(file: str) -> tuple[ast.Module, list[str]]:
    try:
        with tokenize.open(file) as opened:
            source = opened.read()
    except OSError as error:  # code that the script made up and ran
        raise NotExtractable(file) from error
    return ast.parse(source), source.split("\n")


def _first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def spans(statement: ast.stmt, line: int) -> bool:
    return _first_line(statement) <= line <= (statement.end_lineno or 0)


def text_of(statement: ast.stmt, file: str) -> str:
    """As its author wrote it, unless it has to move out of a block or shares its line."""
    if statement.col_offset == 0:
        written = "\n".join(_parsed(file)[1][_first_line(statement) - 1 : statement.end_lineno])
        if len(ast.parse(written).body) == 1:
            return written
    moved = copy.deepcopy(statement)
    for node in ast.walk(moved):
        if isinstance(node, ast.Nonlocal) and isinstance(moved, FUNCTIONS) and node in moved.body:
            node.__class__ = ast.Global  # type: ignore[assignment]
    return ast.unparse(moved)


def _inner(statement: ast.AST) -> list[ast.stmt]:
    """The statements in its blocks."""
    found: list[ast.stmt] = []
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
            found += [child] if isinstance(child, ast.stmt) else _inner(child)
    return found


def _enclosing(site: Site) -> list[ast.stmt]:
    """The statements around the line, outermost first."""
    chain: list[ast.stmt] = []
    block = _parsed(site.file)[0].body
    while found := [statement for statement in block if spans(statement, site.line)]:
        chain.append(found[0])
        block = _inner(found[0])
    if not chain:
        raise NotExtractable(site.file)
    return chain


def statement_at(site: Site) -> ast.stmt:
    return _enclosing(site)[-1]


def scopes_at(site: Site) -> list[tuple[ast.AST, list[ast.stmt]]]:
    """The functions around the line, innermost first, and then the module, each with its statements."""
    around = _enclosing(site)[:-1]

    def opened(block: list[ast.stmt]) -> Iterator[ast.stmt]:
        for statement in block:
            is_registering_loop = isinstance(statement, ast.For) and not site.callee
            if statement not in around or isinstance(statement, DEFINITIONS) or is_registering_loop:
                yield statement
            else:
                if isinstance(statement, ast.For):  # its variable has the value that the site recorded
                    yield ast.copy_location(ast.Assign([statement.target], ast.Name("next")), statement)
                yield from opened(_inner(statement))

    owners = [*(each for each in around[::-1] if isinstance(each, FUNCTIONS)), _parsed(site.file)[0]]
    return [(owner, list(opened(_inner(owner)))) for owner in owners]


def _is_bare_decorator(node: ast.expr) -> bool:
    """`function_pass(opt_level=0)`, and not `function_pass(f, opt_level=0)`, which is a pass already."""
    return isinstance(node, ast.Call) and not node.args and all(k.arg != "pass_func" for k in node.keywords)


def call_at(statement: ast.stmt, site: Site) -> ast.Call | None:
    """The call of `site.callee`. For a decorator that is applied by hand, the call of its result."""
    calls = [node for node in _own_nodes(statement) if isinstance(node, ast.Call)]
    for call in (call for call in calls if call.lineno <= site.line <= (call.end_lineno or 0)):
        is_applied = site.callee.endswith("_pass") and _is_bare_decorator(call.func)
        callee = call.func.func if is_applied else call.func  # type: ignore[attr-defined]
        if ast.unparse(callee).rpartition(".")[2] in (site.callee, "build_config"):
            return call
    return None
