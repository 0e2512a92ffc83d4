"""Frees a script of what lies around it: the user's modules, data files and paths."""

import ast
import importlib.util
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from minimizer.script import syntax
from minimizer.script.arguments import is_main_guard, with_preamble
from minimizer.script.draft import Draft, tidied
from minimizer.script.syntax import walk
from program.printer import Arrays

_LOADER = re.compile(r"(^|\.)(open|load|loadtxt|genfromtxt|fromfile|read_text|read_bytes|read_csv|imread)$")
_LOAD_DATA = 'np.load(os.path.join(os.path.dirname(os.path.abspath(__file__)), "data.npz"))'


def parse_file(path: Path) -> ast.Module:
    return ast.parse(importlib.util.decode_source(path.read_bytes()))


def with_modules_inlined(tree: ast.Module, files: Mapping[str, str]) -> ast.Module:
    """The code of these modules takes the place of their first import."""
    inliner = _Inliner(files, set(syntax.bindings(_without_imports(tree))))
    return tidied(inliner.expanded(tree, ""))


def with_conftests(tree: ast.Module, test_file: Path) -> ast.Module:
    """The fixtures that pytest would find in the folders above come first."""
    files = (folder / "conftest.py" for folder in reversed(test_file.parents))
    shared = [statement for file in files if file.is_file() for statement in parse_file(file).body]
    body = sorted([*shared, *tree.body], key=lambda node: getattr(node, "module", "") != "__future__")
    return ast.Module(body, [])


def with_imports_first(tree: ast.Module) -> ast.Module:
    return ast.Module(sorted(tree.body, key=lambda node: not isinstance(node, syntax.IMPORTS)), [])


def _without_imports(tree: ast.Module) -> ast.Module:
    return syntax.edited(tree, {node: [] for node in walk(tree, syntax.IMPORTS)})


class _Inliner:
    def __init__(self, files: Mapping[str, str], taken: set[str]) -> None:
        self._files = {name: file for name, file in files.items() if file.endswith((".py", "/"))}
        self._taken = taken
        self._names: dict[str, dict[str, str]] = {}  # what each inlined module's own names became

    def expanded(self, tree: ast.Module, package: str) -> ast.Module:
        edits: dict[ast.AST, ast.AST | list[ast.AST]] = {}
        modules: dict[str, str] = {}  # by the way that the code spells them
        members: dict[str, str] = {}
        for statement in walk(tree, syntax.IMPORTS):
            origin = getattr(statement, "module", None) or ""
            if level := getattr(statement, "level", 0):
                origin = importlib.util.resolve_name("." * level + origin, package or "_")
            code, kept = [], []
            for alias in statement.names:
                whole = f"{origin}.{alias.name}".lstrip(".")
                if whole in self._files:
                    code += self._code(whole)
                    modules[alias.asname or alias.name] = whole
                elif origin in self._files:
                    code += self._code(origin)
                    names = self._names[origin]
                    wanted = {alias.asname or alias.name: names.get(alias.name, alias.name)}
                    members |= names if alias.name == "*" else wanted
                elif origin != "__future__" or not package:
                    kept.append(alias)
            edits[statement] = [*code, *[syntax.changed(statement, names=kept)] * bool(kept)]
        for node in walk(tree, ast.Attribute):
            if module := modules.get(ast.unparse(node.value)):
                edits[node] = ast.Name(self._names[module].get(node.attr, node.attr), node.ctx)
        edits |= {use: ast.Name(members[use.id], use.ctx) for use in syntax.uses(tree) if use.id in members}
        return syntax.edited(tree, edits)

    def _code(self, module: str) -> list[ast.stmt]:
        if module in self._names or module not in self._files:
            return []
        self._names[module] = {}
        parent, file = module.rpartition(".")[0], self._files[module]
        before = self._code(parent)
        if file.endswith("/"):
            return before
        tree = parse_file(Path(file))
        tree.body = [node for node in tree.body if not is_main_guard(node)]
        own = set().union(*map(syntax.defined, _without_imports(tree).body))
        self._names[module] = {name: syntax.unused_name(name, self._taken) for name in sorted(own)}
        package = module if file.endswith("__init__.py") else parent or module
        return before + self.expanded(syntax.renamed(tree, self._names[module]), package).body


def with_files_read(draft: Draft) -> tuple[ast.Module, dict[str, np.ndarray]]:
    """With the values that came from files written out, but for large arrays, which go to `data.npz`."""
    handles: set[str] = set()  # names for what is open, and has no value that can be written
    found: list[ast.expr] = []
    gone: dict[ast.AST, ast.AST | list[ast.AST]] = {}

    def still_reads(node: ast.AST) -> bool:
        inner = [still_reads(child) for child in ast.iter_child_nodes(node)]
        reads = any(inner) or _LOADER.search(syntax.callee(node)) or getattr(node, "id", "") in handles
        if reads and isinstance(node, ast.expr) and draft.kind(node) in ("plain", "array"):
            found.append(node)
            return False
        return bool(reads)

    for statement in draft.statements:
        parts = syntax.header(statement)
        if isinstance(statement, ast.Assign):
            parts = [statement.value]
        if any([still_reads(part) for part in parts]) and statement not in draft.pinned:  # noqa: C419
            handles.update(syntax.bindings(syntax.header(statement)))
            gone[statement] = [*statement.body] if isinstance(statement, ast.With) else []
    values, arrays = draft.by_node(draft.observe(found)), Arrays()
    store = syntax.unused_name("data", set(syntax.bindings(draft.tree)))
    spelled: dict[tuple[str, bytes], str] = {}  # a file may be read more than once
    for node in found:
        if value := values.get(node):
            key = value.source, b"" if value.array is None else value.array.tobytes()
            if key not in spelled:
                spelled[key] = value.source if value.array is None else arrays.spell(value.array)
            gone[node] = syntax.renamed(syntax.expression(spelled[key]), {"data": store})
    tree = draft.edit(gone)
    return with_preamble(tree, f"{store} = {_LOAD_DATA}" if arrays.large else ""), dict(arrays.large)


def without_folders(tree: ast.Module) -> ast.Module:
    """Each absolute path is cut down to its last name."""
    return syntax.edited(
        tree,
        {
            node: ast.Constant(PurePosixPath(node.value).name)
            for node in walk(tree, ast.Constant)
            if isinstance(node.value, str) and re.fullmatch(r"/(?!dev/)[^/\n]+/[^\n]*", node.value)
        },
    )
