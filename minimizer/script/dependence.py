"""Finds the statements that a check depends on.

Running a candidate cannot tell. If a kernel wrongly leaves its output at zero, cutting the call changes no
value, yet the check would then fail on a sound TVM too.
"""

import ast
import re

from minimizer.script import syntax
from minimizer.script.syntax import walk

_LOOKS_ONLY = re.compile(r"(^|\.)(p?print|len|str|lower|assert\w*|show|save\w*)$|^(logging|logger|log|plt)\.")
_BLANK = re.compile(r"(empty|zeros|ones|full)(_like)?$")
_VIEWS = ast.Name | ast.List | ast.Tuple | ast.Dict | ast.Subscript | ast.Attribute


def needed_statements(tree: ast.Module, failing: set[ast.stmt], idle: set[ast.stmt]) -> set[ast.stmt]:
    """The `failing` ones and all that may compute what they read. The `idle` ones compute nothing."""
    return _Slicer(tree, failing, idle).needed


class _Slicer:
    """Walks backwards with the names that are still to be read. In doubt, a statement is needed."""

    def __init__(self, tree: ast.Module, failing: set[ast.stmt], idle: set[ast.stmt]) -> None:
        self.needed, self._idle = set(failing), idle
        self._libraries = set(syntax.imported(tree))
        self._whole = syntax.parsed_by_tvm(tree) | syntax.vendors_code(tree)
        self._shared: set[str] = set()  # read by functions, and so at any time
        self._outputs: set[str] = set()
        self._views: dict[str, set[str]] = {}
        for statement in walk(tree, ast.Assign):
            for name in syntax.defined(statement):
                if any(_BLANK.search(syntax.callee(call)) for call in walk(statement, ast.Call)):
                    self._outputs.add(name)
                if isinstance(statement.value, _VIEWS):
                    self._views.setdefault(name, set()).update(syntax.read(statement.value))
        size = None
        while size != (size := (len(self.needed), len(self._shared))):
            self._block(tree.body, set(), is_certain=True)

    def _block(self, block: list[ast.stmt], live: set[str], is_certain: bool = False) -> None:
        for statement in reversed(block):
            if statement in self._idle and statement not in self.needed:
                continue
            if isinstance(statement, syntax.DEFINITIONS):
                self._definition(statement, live)
            elif hasattr(statement, "body") or isinstance(statement, ast.Match):
                for _ in range(2):  # a loop's body reads what it wrote before
                    for inner in syntax.blocks(statement):
                        self._block(inner, live)
                    is_needed = not self.needed.isdisjoint(walk(statement, ast.stmt))
                    if is_needed and syntax.expects_error(statement):
                        self.needed.update(walk(getattr(statement, "body", ()), ast.stmt))
                    if is_needed or set(syntax.bindings(syntax.header(statement))) & live:
                        self._keep(statement, live)
            elif statement in self.needed or self._matters(statement, live | self._shared):
                if is_certain and isinstance(statement, ast.Assign):
                    live -= syntax.defined(statement)
                self._keep(statement, live)

    def _keep(self, statement: ast.stmt, live: set[str]) -> None:
        self.needed.add(statement)
        live |= syntax.read(syntax.header(statement))

    def _definition(
        self, statement: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, live: set[str]
    ) -> None:
        if statement.name in live | self._shared or statement in self.needed or statement.decorator_list:
            self._keep(statement, live)
            parameters = set(syntax.bindings(syntax.header(statement)))
            inner = set(parameters)  # the caller sees what is done to them
            if statement in self._whole:
                self.needed.update(walk(statement, ast.stmt))
                inner = syntax.read(statement)
            elif isinstance(statement, ast.ClassDef):
                inner = set(syntax.bindings(statement))
            self._block(statement.body, inner, is_certain=True)
            self._shared |= inner - parameters - set(syntax.bindings(statement))

    def _matters(self, statement: ast.stmt, live: set[str]) -> bool:
        if isinstance(statement, ast.Return | ast.Break | ast.Continue | ast.Global | ast.Nonlocal):
            return True
        written = syntax.defined(statement)
        for node in walk(statement):
            if isinstance(node, ast.Yield | ast.YieldFrom):
                return True
            if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
                written.add(syntax.base_name(node))
            elif isinstance(node, ast.Call) and not _LOOKS_ONLY.search(syntax.callee(node)):
                written |= self._changed_by(
                    node, is_alone=getattr(statement, "value", None) is node, of=statement
                )
        return bool(written.union(*(self._views.get(name, ()) for name in written)) & live)

    def _changed_by(self, call: ast.Call, is_alone: bool, of: ast.stmt) -> set[str]:
        """A kernel writes to its last argument or to blank ones, and a method to its object."""
        names = {syntax.base_name(argument) for argument in call.args} & self._outputs
        if is_alone and isinstance(of, ast.Expr):
            names |= syntax.read([*call.args[-1:], *call.keywords]) - self._libraries
            if isinstance(call.func, ast.Attribute):
                names.add(syntax.base_name(call.func))
        return names
