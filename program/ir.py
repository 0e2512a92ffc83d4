"""The program: a typed module as one flat table of nodes.

What is always true of a program:

- It is never changed. Edits (`program.editing`) make a new one.
- A node's arguments come before it in the table, so one forward loop visits any graph, however deep.
- Every node is reachable from a function, and the function `main` is the entry.
- The parameters of `main` have different names.
- A node's type is what TVM infers for it, or None where that is not known yet.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from program.types import Type

# None, booleans, numbers, strings and tuples of them. `{"python": source}` stands for anything else,
# and `{"operand": i}` for an attribute that only repeats an operand.
Attrs = Mapping[str, Any]
RELAY, RELAX = "relay", "relax"  # the dialects


class Kind(StrEnum):
    """What a node is. The comments give its `args`."""

    VAR = "var"
    CONST = "const"
    CALL = "call"  # the operands of the operator `name`
    TUPLE = "tuple"  # the fields
    ITEM = "item"  # a tuple; attrs hold `index`
    LET = "let"  # variable, value, body
    IF = "if"  # condition, then, else
    FUNCTION = "function"  # parameters..., body; attrs are the function's own, such as `Compiler`
    GLOBAL = "global"  # none; refers to the function `name`
    PRELUDE = "prelude"  # none; refers to the function `name` of TVM's prelude
    APPLY = "apply"  # callee, arguments...
    REF_NEW = "ref_new"  # value
    REF_READ = "ref_read"  # reference
    REF_WRITE = "ref_write"  # reference, value
    CONSTRUCTOR = "constructor"  # none; refers to the constructor `name`
    MATCH = "match"  # subject, clauses...
    CLAUSE = "clause"  # the pattern's variables..., body; attrs hold `pattern`


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """One expression.

    A call's operands and attribute names are those of TVM's own Call node. A call with an `attrs_type` is
    printed as that bare node, which works for any operator; the empty string stands for no attributes.

    TVM's sizes have a dtype too. They are int32 from the Python API, and often int64 from an importer.
    `int64_sizes` names the attributes of a call that hold the latter, or is `("shape",)` for such a variable.

    Relax's shapes are no nodes. One that is read from a tensor is the attribute `{"operand": position,
    "read_by": "tensor_to_shape" or "shape_of"}`, and those operands come last.

    A pattern is `("any",)`, `("bind",)`, `("tuple", patterns)` or `("constructor", patterns, name)`.
    """

    kind: Kind
    args: tuple[int, ...] = ()
    name: str = ""
    attrs: Attrs = field(default_factory=dict)
    type: Type | None = None
    value: np.ndarray | None = None
    attrs_type: str | None = None
    int64_sizes: tuple[str, ...] = ()

    @property
    def binds(self) -> tuple[int, ...]:
        """The variables that this node brings into scope."""
        if self.kind in (Kind.FUNCTION, Kind.CLAUSE):
            return self.args[:-1]
        return self.args[:1] if self.kind is Kind.LET else ()


@dataclass(frozen=True)
class Definition:
    """Declares an algebraic data type."""

    name: str
    variables: tuple[str, ...]
    constructors: tuple[tuple[str, tuple[Type, ...]], ...]
    in_prelude: bool = False  # TVM's prelude declares it, so the script only looks it up


@dataclass(frozen=True, eq=False)
class Program:
    nodes: tuple[Node, ...]
    functions: Mapping[str, int]
    definitions: tuple[Definition, ...] = ()
    dialect: str = RELAY

    @property
    def main(self) -> Node:
        return self.nodes[self.functions["main"]]

    @property
    def params(self) -> tuple[int, ...]:
        return self.main.args[:-1]

    @property
    def result(self) -> int:
        return self.main.args[-1]

    @cached_property
    def calls(self) -> tuple[int, ...]:
        return tuple(index for index, node in enumerate(self.nodes) if node.kind is Kind.CALL)

    @property
    def operators(self) -> list[str]:
        """The name of each call."""
        return [self.nodes[index].name for index in self.calls]

    def needed_by(self, root: int) -> set[int]:
        """The node and all that it is computed from, in any function."""
        return needed_by([root], self.nodes, self.functions)

    @cached_property
    def users(self) -> tuple[list[int], ...]:
        """For each node, the nodes that take it as an argument, once for each use."""
        users: tuple[list[int], ...] = tuple([] for _ in self.nodes)
        for index, node in enumerate(self.nodes):
            for arg in node.args[len(node.binds) :]:
                users[arg].append(index)
        return users


def subpatterns(pattern: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """A clause's pattern and all that are nested in it, in the order in which they are written."""
    yield pattern
    for part in pattern[1] if pattern[1:] else ():
        yield from subpatterns(part)


def needed_by(roots: Iterable[int], nodes: Sequence[Node], functions: Mapping[str, int]) -> set[int]:
    """The roots and all that they are computed from. It enters only the global functions that are given."""
    found, waiting = set(), list(roots)
    while waiting:
        if (index := waiting.pop()) not in found:
            found.add(index)
            node = nodes[index]
            waiting += (
                [functions[node.name]] if node.kind is Kind.GLOBAL and node.name in functions else node.args
            )
    return found
