"""The best script so far, what is known about its run, and which parts reductions may touch."""

import ast
import collections
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.worker.observer import PROBE
from minimizer.script import syntax
from minimizer.script.dependence import needed_statements
from minimizer.script.syntax import Edits, walk

_PROBED = (
    *(ast.Call, ast.Name, ast.Attribute, ast.Subscript, ast.BinOp, ast.Compare, ast.BoolOp, ast.IfExp),
    *(ast.JoinedStr, ast.ListComp, ast.DictComp),
)
_USUAL_IMPORTS = {
    "np": "import numpy as np",
    **{name: f"import {name}" for name in ("tvm", "os", "sys", "pathlib", "tempfile", "pytest")},
    **{name: f"from tvm import {name}" for name in ("te", "relay")},
}
_LEAVES = ("te.placeholder", "relay.var", "np.ones", "np.zeros")


@dataclass(frozen=True)
class Value:
    """The last that an expression gave."""

    kind: str  # plain, array, tensor, tensors, relay, scalar, target, device, or the name of a class
    source: str  # of the value if it is plain, else of a simple one of its type; empty if there is none
    varies: bool = False
    array: np.ndarray | None = None


@dataclass(frozen=True)
class Observation:
    values: Mapping[int, Value]  # by probe; a statement that ran has one too
    modules: Mapping[str, str]  # the user's own that were imported, and their files
    is_whole: bool  # whether the run came as far as the failure


Observe = Callable[[str, Collection[int]], Observation]


class Draft:
    def __init__(self, source: str, lines: Iterable[int], observe: Observe, guarded: bool = False) -> None:
        """`lines` were on the stack at the failure. If `guarded`, what leads there must keep its meaning."""
        self.source, self.guarded, self._observe = source, guarded, observe
        self.tree = ast.parse(source)
        self.statements: list[ast.stmt] = list(walk(self.tree, ast.stmt))
        self.failing = [around[-1] for line in lines if (around := self._around(line))]
        self.pinned = {statement for line in lines for statement in self._around(line)}
        self.frozen = syntax.vendors_code(self.tree)  # may go as a whole, but not change

    @cached_property
    def parsed_by_tvm(self) -> set[ast.AST]:
        return syntax.parsed_by_tvm(self.tree)

    @cached_property
    def steps(self) -> set[ast.stmt]:
        return syntax.schedule_steps(self.tree)

    @cached_property
    def needed(self) -> set[ast.stmt]:
        """The statements that must stay."""
        if not self.guarded:
            return self.pinned
        return needed_statements(self.tree, self.pinned, self.steps | self.unreached)

    @cached_property
    def observation(self) -> Observation:
        return self.observe(())

    @cached_property
    def values(self) -> dict[ast.AST, Value]:
        return self.by_node(self.observation)

    @cached_property
    def unreached(self) -> set[ast.stmt]:
        probed = set(self._probed) if self.observation.is_whole else set()
        return {node for node in self.statements if node in probed and node not in self.values} - self.pinned

    def observe(self, whole: Collection[ast.AST]) -> Observation:
        """Run it with a probe on each statement and expression. The `whole` values are recorded in full."""
        edits: dict[ast.AST, ast.AST | list[ast.AST]] = {}
        for number, node in enumerate(self._probed):
            probe = ast.Call(ast.Name(PROBE, ast.Load()), [ast.Constant(number)], [])
            if isinstance(node, ast.expr):
                probe.args.append(node)
            edits[node] = probe if isinstance(node, ast.expr) else [ast.Expr(probe), node]
        numbers = [number for number, node in enumerate(self._probed) if node in whole]
        return self._observe(ast.unparse(syntax.edited(self.tree, edits)), numbers)

    def by_node(self, observation: Observation) -> dict[ast.AST, Value]:
        return {self._probed[number]: value for number, value in observation.values.items()}

    def kind(self, node: ast.AST) -> str:
        return self.values[node].kind if node in self.values else ""

    def editable(self, kind: object) -> list:
        """The nodes of this kind that lie in no frozen part."""
        return [node for node in walk(self.tree, kind) if node not in self.frozen]

    def edit(self, edits: Edits, prune: bool = True) -> ast.Module:
        """With `prune`, what only the edited parts used goes too."""
        lasting = {(node.lineno, node.col_offset) for node in self.needed | self.steps}
        tree = syntax.edited(self.tree, edits)
        used = self._read
        while prune and (orphans := used - (used := syntax.read(tree))):
            dead: dict[ast.AST, list[ast.AST]] = {}
            for statement in walk(tree, (ast.Assign, *syntax.DEFINITIONS)):
                names = syntax.defined(statement)
                place = statement.lineno, getattr(statement, "col_offset", 0)
                if names & orphans and not names & used and place not in lasting:
                    dead[statement] = []
            for alias in walk(tree, ast.alias):
                if orphans.issuperset(syntax.bindings(alias)):
                    dead[alias] = []
            tree = syntax.edited(tree, dead)
        return tidied(tree)

    @cached_property
    def _read(self) -> set[str]:
        return syntax.read(self.tree)

    @cached_property
    def _probed(self) -> list[ast.AST]:
        skipped = {node for node in self.parsed_by_tvm if node not in self.tree.body}
        for node in walk(self.tree):
            if isinstance(node, ast.Call):
                skipped.add(node.func)
            elif isinstance(node, ast.JoinedStr | ast.pattern):
                skipped.update(walk(ast.iter_child_nodes(node)))
            elif isinstance(node, ast.ClassDef):  # a method that never ran may still have to exist
                skipped.update(node.body)
            elif isinstance(node, ast.ImportFrom) and node.module == "__future__":
                skipped.update(self.tree.body[: self.tree.body.index(node) + 1])
        nodes = (node for node in walk(self.tree, (ast.stmt, *_PROBED)) if node not in skipped)
        return [node for node in nodes if isinstance(getattr(node, "ctx", ast.Load()), ast.Load)]

    def _around(self, line: int) -> list[ast.stmt]:
        def first_line(node: ast.stmt) -> int:
            return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))

        return [node for node in self.statements if first_line(node) <= line <= (node.end_lineno or 0)]


def tidied(tree: ast.Module) -> ast.Module:
    """Without statements that do nothing, and with the usual imports where they are lacking."""
    idle: dict[ast.AST, list[ast.AST]] = {}
    for statement in walk(tree, ast.stmt):
        match statement:
            case ast.Expr(value=ast.Constant()) if statement is tree.body[0] and syntax.uses(tree, "__doc__"):
                pass
            case ast.Pass() | ast.Expr(value=ast.Constant() | ast.Name()):
                idle[statement] = []
            case ast.Import(names=[]) | ast.ImportFrom(names=[]):
                idle[statement] = []
            case ast.Assign(targets=[ast.Name(id=target)], value=ast.Name(id=source)) if target == source:
                idle[statement] = []
    tree = syntax.edited(tree, idle)
    lacking = syntax.undefined(tree)
    added = [ast.parse(line).body[0] for name, line in _USUAL_IMPORTS.items() if name in lacking]
    start = sum(getattr(statement, "module", "") == "__future__" for statement in tree.body)
    tree.body[start:start] = added
    return tree


def complexity(tree: ast.Module) -> tuple[int, ...]:
    """Every accepted candidate is lower in this order, so reduction ends."""
    counts = collections.Counter(type(node) for node in walk(tree))
    statements = sum(
        count * (3 if "body" in kind._fields else 1)
        for kind, count in counts.items()
        if issubclass(kind, ast.stmt) and not issubclass(kind, syntax.IMPORTS)
    )
    pairs = (node for node in walk(tree, ast.Assign) if isinstance(node.targets[0], ast.Tuple))
    statements += sum(len(node.value.elts) for node in pairs if isinstance(node.value, ast.Tuple))
    work = sum(syntax.callee(call) not in _LEAVES for call in walk(tree, ast.Call))
    indirect = sum(counts[kind] for kind in (ast.BinOp, ast.Subscript, ast.Attribute, *syntax.COMPREHENSIONS))
    numbers = sum(node.value for node in walk(tree, ast.Constant) if type(node.value) is int)
    return statements, work, indirect + counts[ast.Name], counts.total(), numbers, len(ast.unparse(tree))
