"""Cuts a vendor's passes, operators and code generators out of their source, with only what they need."""

import ast
import builtins
import copy
import importlib.util
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.capture import Site
from minimizer.capture.source import (
    FUNCTIONS,
    NotExtractable,
    bound_by,
    call_at,
    names_bound,
    names_changed,
    names_used,
    parameters_of,
    scopes_at,
    spans,
    statement_at,
    text_of,
)
from minimizer.script.syntax import DEFINITIONS, IMPORTS, packages

_OPTIONS = "Namespace"
_ALREADY_IMPORTED = (
    "import os",
    "import numpy as np",
    "import tvm",
    "from tvm import relay",
    "from tvm import relax",
)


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
        statement = statement_at(site)
        if isinstance(statement, DEFINITIONS):
            return self._expression(ast.Name(statement.name), site)
        call = call_at(statement, site)
        if site.arguments is not None:
            return f"{self._expression(call.func if call else ast.Name(site.callee), site)}({site.arguments})"
        if call is None:
            raise NotExtractable(site.callee)
        return self._expression(call, site)

    def option_given_at(self, site: Site, name: str) -> str:
        """An expression for one entry of a pass context's `config`."""
        call = call_at(statement_at(site), site)
        for config in (given.value for given in (call.keywords if call else ()) if given.arg == "config"):
            entries = zip(config.keys, config.values, strict=True) if isinstance(config, ast.Dict) else ()
            values = (value for key, value in entries if getattr(key, "value", None) == name)
            return self._expression(next(values, ast.Subscript(config, ast.Constant(name))), site)
        raise NotExtractable(name)

    def add_registration(self, site: Site) -> None:
        statement = statement_at(site)
        if Path(site.file) != self.script and len(scopes_at(site)) == 1:
            self._imports[f"import {site.module}"] = None
        elif isinstance(statement, IMPORTS):
            self._add_import(statement, site, statement.names)
        elif not isinstance(statement, ast.With):  # what it registers ends with it
            # A loop that registers must stay whole.
            self._add(next(each for each in scopes_at(site)[0][1] if spans(each, site.line)), site)

    def _expression(self, expression: ast.expr, site: Site) -> str:
        source = ast.unparse(expression)
        self._expressions.append(source)
        for name in names_used(source):
            self._resolve(name, site, source)
        return source

    def _add(self, statement: ast.stmt, site: Site) -> None:
        text = text_of(statement, site.file)
        self._statements[Path(site.file) == self.script, site.file, statement.lineno, text] = None
        for name in names_used(text):
            self._resolve(name, site, text)

    def _resolve(self, name: str, site: Site, user: str) -> None:
        for owner, statements in scopes_at(site):
            is_module = isinstance(owner, ast.Module)
            binding = [each for each in statements if name in names_bound(each)]
            imports = [each for each in binding if isinstance(each, IMPORTS)]
            for statement in imports:
                aliases = [each for each in statement.names if bound_by(each) == name]
                # Of `import tvm.relay.testing`, nothing is needed where only `tvm.ir` is used.
                used = [a for a in aliases if a.asname or a.name in user or len(binding) == 1]
                self._add_import(statement, site, used)
            if imports or (site.file, getattr(owner, "lineno", 0), name) in self._resolved:
                return
            is_parameter = isinstance(owner, FUNCTIONS) and name in parameters_of(owner)
            if not binding and not is_parameter:
                continue
            self._resolved.add((site.file, getattr(owner, "lineno", 0), name))
            changing = [
                each for each in statements if name in names_changed(each) and each.lineno < site.line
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
            for star in scopes_at(site)[-1][1]:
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
    tops = set(packages(ast.parse(preamble)))
    return tuple(sorted(tops - {"", "tvm", "numpy", *sys.stdlib_module_names}))
