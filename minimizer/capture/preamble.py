"""Cuts a vendor's passes, operators and code generators out of their source, with only what they need."""

from __future__ import annotations

import ast
import builtins
import copy
import importlib.util
import re
import symtable
import sys
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from harness.capture import Site

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_OPTIONS = "Namespace"
_ALREADY_IMPORTED = (
    "import os",
    "import numpy as np",
    "import tvm",
    "from tvm import relay",
    "from tvm import relax",
)


class NotExtractable(Exception):
    """The code needs a value that only the running script has."""


class Preamble:
    """Grows as sources are asked for. Other files than the script are imported where they can be."""

    def __init__(self, script: Path) -> None:
        self.script = script
        self._imports: dict[str, None] = {}
        self._statements: dict[tuple[bool, str, int, str], None] = {}
        self._resolved: set[tuple[str, int, str]] = set()
        self._objects: dict[tuple[bool, str, int, str], tuple[str, Mapping[str, str]]] = {}
        self._expressions: list[str] = []

    @property
    def source(self) -> str:
        code = "\n".join([*self._expressions, *(text for *_, text in self._statements)])
        read = set(re.findall(r"\.(\w+)", code))
        objects = [(*key[:3], _rebuilt(key[3], *made, read)) for key, made in self._objects.items()]
        statements = [text for *_, text in sorted([*self._statements, *objects])]
        return joined([*(line for line in self._imports if line not in _ALREADY_IMPORTED), *statements])

    def pass_made_at(self, site: Site) -> str:
        """An expression for the pass."""
        statement = _statement_at(site)
        if isinstance(statement, _DEFINITIONS):
            return self._expression(ast.Name(statement.name), site)
        call = _call_at(statement, site)
        if site.arguments is not None:
            return f"{self._expression(call.func if call else ast.Name(site.callee), site)}({site.arguments})"
        if call is None:
            raise NotExtractable(site.callee)
        return self._expression(call, site)

    def option_given_at(self, site: Site, name: str) -> str:
        """An expression for one entry of a pass context's `config`."""
        call = _call_at(_statement_at(site), site)
        for config in (given.value for given in (call.keywords if call else ()) if given.arg == "config"):
            entries = zip(config.keys, config.values, strict=True) if isinstance(config, ast.Dict) else ()
            values = (value for key, value in entries if getattr(key, "value", None) == name)
            return self._expression(next(values, ast.Subscript(config, ast.Constant(name))), site)
        raise NotExtractable(name)

    def add_registration(self, site: Site) -> None:
        statement = _statement_at(site)
        if Path(site.file) != self.script and len(_scopes(site)) == 1:
            self._imports[f"import {site.module}"] = None
        elif isinstance(statement, _IMPORTS):
            self._add_import(statement, site, statement.names)
        elif not isinstance(statement, ast.With):  # what it registers ends with it
            # A loop that registers must stay whole.
            self._add(next(each for each in _scopes(site)[0][1] if _spans(each, site.line)), site)

    def _expression(self, expression: ast.expr, site: Site) -> str:
        source = ast.unparse(expression)
        self._expressions.append(source)
        for name in names_used(source):
            self._resolve(name, site, source)
        return source

    def _add(self, statement: ast.stmt, site: Site) -> None:
        text = _text(statement, site.file)
        self._statements[Path(site.file) == self.script, site.file, statement.lineno, text] = None
        for name in names_used(text):
            self._resolve(name, site, text)

    def _resolve(self, name: str, site: Site, user: str) -> None:
        for owner, statements in _scopes(site):
            is_module = isinstance(owner, ast.Module)
            binding = [each for each in statements if name in names_bound(each)]
            imports = [each for each in binding if isinstance(each, _IMPORTS)]
            for statement in imports:
                aliases = [each for each in statement.names if _bound_by(each) == name]
                # Of `import tvm.relay.testing`, nothing is needed where only `tvm.ir` is used.
                used = [a for a in aliases if a.asname or a.name in user or len(binding) == 1]
                self._add_import(statement, site, used)
            if imports or (site.file, getattr(owner, "lineno", 0), name) in self._resolved:
                return
            is_parameter = isinstance(owner, _FUNCTIONS) and name in _parameters(owner)
            if not binding and not is_parameter:
                continue
            self._resolved.add((site.file, getattr(owner, "lineno", 0), name))
            changing = [
                each for each in statements if name in _names_changed(each) and each.lineno < site.line
            ]
            is_literal = len(binding) == 1 and not changing and not names_used(ast.unparse(binding[0]))
            if name in site.values and not is_literal:
                self._statements[False, "", 0, f"{name} = {site.values[name]}"] = None
            elif name in site.objects and (is_parameter or site.objects[name][0] == _OPTIONS):
                self._add_object(name, site, getattr(owner, "lineno", 0))
            elif is_module and Path(site.file) != self.script:
                self._imports[f"from {site.module} import {name}"] = None
            elif is_parameter:
                raise NotExtractable(name)
            else:
                earlier = [each for each in binding if each.lineno <= site.line]
                for needed in (*(earlier or binding), *changing):
                    self._add(needed, site)
            return
        if not hasattr(builtins, name):
            for star in _scopes(site)[-1][1]:
                if isinstance(star, ast.ImportFrom) and star.names[0].name == "*":
                    self._add_import(star, site, star.names)

    def _add_object(self, name: str, site: Site, line: int) -> None:
        """For `self` and parsed options, which no statement that could be copied makes."""
        class_name = site.objects[name][0]
        self._objects[Path(site.file) == self.script, site.file, line, name] = site.objects[name]
        if class_name == _OPTIONS:
            self._imports["import argparse"] = None
        else:
            self._resolve(class_name, site, class_name)

    def _add_import(self, statement: ast.Import | ast.ImportFrom, site: Site, names: list[ast.alias]) -> None:
        for alias in names:
            single = copy.copy(statement)
            single.names = [alias]
            if isinstance(single, ast.ImportFrom) and single.level:
                relative = "." * single.level + (single.module or "")
                single.module, single.level = importlib.util.resolve_name(relative, site.package), 0
            self._imports[ast.unparse(single)] = None


def _rebuilt(name: str, class_name: str, fields: Mapping[str, str], read: set[str]) -> str:
    """The fields that nothing reads are left out, as they may hold the user's paths."""
    given = ", ".join(f"{field}={value}" for field, value in fields.items() if field in read)
    if class_name == _OPTIONS:
        return f"{name} = argparse.Namespace({given})"
    return f"{name} = object.__new__({class_name})" + f"\nvars({name}).update({given})" * bool(given)


def joined(statements: Sequence[str]) -> str:
    """With blank lines around definitions."""
    spaced = (f"\n\n{text}\n\n\n" if "\n" in text else f"{text}\n" for text in statements)
    return "".join(spaced).replace("\n\n\n\n\n", "\n\n\n").strip()


def requirements(preamble: str) -> tuple[str, ...]:
    """The modules that it imports, other than those that every reproducer may."""
    modules = []
    for node in ast.walk(ast.parse(preamble)):
        if isinstance(node, _IMPORTS):
            modules += (
                [node.module or ""] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
            )
    tops = {module.partition(".")[0] for module in modules}
    return tuple(sorted(tops - {"", "tvm", "numpy", *sys.stdlib_module_names}))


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
        if isinstance(node, _DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(_bound_by(node))
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return frozenset(names)


@cache
def _names_changed(statement: ast.stmt) -> frozenset[str]:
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
        if not isinstance(node, (*_DEFINITIONS, ast.Lambda, ast.comprehension)):
            waiting += ast.iter_child_nodes(node)


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _parameters(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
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


def _spans(statement: ast.stmt, line: int) -> bool:
    return _first_line(statement) <= line <= (statement.end_lineno or 0)


def _text(statement: ast.stmt, file: str) -> str:
    """As its author wrote it, unless it has to move out of a block or shares its line."""
    if statement.col_offset == 0:
        written = "\n".join(_parsed(file)[1][_first_line(statement) - 1 : statement.end_lineno])
        if len(ast.parse(written).body) == 1:
            return written
    moved = copy.deepcopy(statement)
    for node in ast.walk(moved):
        if isinstance(node, ast.Nonlocal) and isinstance(moved, _FUNCTIONS) and node in moved.body:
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
    while found := [statement for statement in block if _spans(statement, site.line)]:
        chain.append(found[0])
        block = _inner(found[0])
    if not chain:
        raise NotExtractable(site.file)
    return chain


def _statement_at(site: Site) -> ast.stmt:
    return _enclosing(site)[-1]


def _scopes(site: Site) -> list[tuple[ast.AST, list[ast.stmt]]]:
    """The functions around the line, innermost first, and then the module, each with its statements."""
    around = _enclosing(site)[:-1]

    def opened(block: list[ast.stmt]) -> Iterator[ast.stmt]:
        for statement in block:
            is_registering_loop = isinstance(statement, ast.For) and not site.callee
            if statement not in around or isinstance(statement, _DEFINITIONS) or is_registering_loop:
                yield statement
            else:
                if isinstance(statement, ast.For):  # its variable has the value that the site recorded
                    yield ast.copy_location(ast.Assign([statement.target], ast.Name("next")), statement)
                yield from opened(_inner(statement))

    owners = [*(each for each in around[::-1] if isinstance(each, _FUNCTIONS)), _parsed(site.file)[0]]
    return [(owner, list(opened(_inner(owner)))) for owner in owners]


def _is_bare_decorator(node: ast.expr) -> bool:
    """`function_pass(opt_level=0)`, and not `function_pass(f, opt_level=0)`, which is a pass already."""
    return isinstance(node, ast.Call) and not node.args and all(k.arg != "pass_func" for k in node.keywords)


def _call_at(statement: ast.stmt, site: Site) -> ast.Call | None:
    """The call of `site.callee`. For a decorator that is applied by hand, the call of its result."""
    calls = [node for node in _own_nodes(statement) if isinstance(node, ast.Call)]
    for call in (call for call in calls if call.lineno <= site.line <= (call.end_lineno or 0)):
        is_applied = site.callee.endswith("_pass") and _is_bare_decorator(call.func)
        callee = call.func.func if is_applied else call.func  # type: ignore[attr-defined]
        if ast.unparse(callee).rpartition(".")[2] in (site.callee, "build_config"):
            return call
    return None
