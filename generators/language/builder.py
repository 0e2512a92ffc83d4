"""What constructs are built from: drawn calls, variables with sample values, conditions and functions.

A body is drawn on one sample of its variables. `Builder.settle` then runs the whole construct, and throws it
away unless every call in it is defined for every value that it meets.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from generators.language.terms import Terms
from generators.scope import Scope
from generators.sizes import require_comparable
from program.estimate import QUICK, Estimate
from program.evaluator import Evaluator
from program.ir import Kind, Node
from program.operators.spec import Operator, Undefined, require
from program.types import is_float

_TRIES_PER_CALL = 12
_DEEPEST = 3  # constructs inside each other


@dataclass(frozen=True)
class Construct:
    """`draw(builder, x)` gives an expression on the tensor `x`, with tensors as its value."""

    draw: Callable[[Builder, int], int]
    passes: tuple[str, ...]  # those that it is meant to set off
    weight: int = 1
    dataflow: bool = False  # the graph executor takes it

    @property
    def name(self) -> str:
        return self.draw.__name__.strip("_")


@dataclass
class Stock:
    """What the functions of one module share."""

    specs: Sequence[Operator]
    constructs: Sequence[Construct]
    skipped: Sequence[str]
    drawn: set[str] = field(default_factory=set)  # collects the names of the constructs that were tried
    depth: int = 0
    # The `if` nodes whose other branch can run too. A compiler may fold it, so it must be defined as well.
    two_way: set[int] = field(default_factory=set)
    reusable: list[int] = field(default_factory=list)  # global functions that take any caller's tensors


class _Rehearsal(Evaluator):
    def __init__(self, scope: Scope, two_way: set[int]) -> None:
        super().__init__(scope.editor.nodes, scope.editor.functions, QUICK)
        self.two_way = two_way

    def branches(self, index: int, taken: int) -> Sequence[int]:
        return [*self.nodes[index].args[1:], taken] if index in self.two_way else [taken]

    def call(self, node: Node, operands: tuple[Any, ...]) -> Any:
        value = super().call(node, operands)
        require(self.evaluation.is_defined, "undefined for these arguments")
        require_comparable(value)
        return value


class Builder(Terms):
    def __init__(self, scope: Scope, stock: Stock) -> None:
        super().__init__(scope.editor)
        self.scope, self.stock, self.choices = scope, stock, scope.choices

    def inner(self) -> Builder:
        """For a body that sees everything that this one does."""
        return Builder(self.scope.inner(), self.stock)

    def apart(self, takes_inputs: bool = False) -> Builder:
        """For the body of a global function."""
        return Builder(self.scope.apart(takes_inputs), self.stock)

    def add_construct(self, x: int) -> int:
        """Raises `Undefined`, with nothing added, if the drawn construct has no defined and stable result."""
        self.stock.depth += 1
        try:
            with self.scope.attempt():
                construct = self.choices.pick(self.stock.constructs)
                self.stock.drawn.add(construct.name)
                return self.settle(construct.draw(self.inner(), x))
        finally:
            self.stock.depth -= 1

    def settle(self, expression: int) -> int:
        scope = self.scope
        known = {index: scope.values[index] for index in (*scope.pool, *scope.params)}
        try:
            value = _Rehearsal(scope, self.stock.two_way).value_of(expression, known)
        except IndexError as error:
            raise Undefined("a list is too short") from error
        return scope.offer(expression, value)

    def assume(self, expression: int, sample: int) -> int:
        """Offer an expression that cannot run yet, with the value of `sample` standing in."""
        return self.scope.offer(expression, self.scope.values[sample])

    def variable(self, sample: int, annotated: bool = True) -> int:
        return self.assume(self.var(self.type(sample), annotated), sample)

    def local(self, sample: int) -> int:
        """A variable for a `let` or a pattern, whose type TVM can infer."""
        return self.variable(sample, annotated=self.choices.chance(0.5))

    def tuple_of(self, *fields: int) -> int:
        return self.scope.add_tuple(fields)

    def fields(self, index: int) -> list[int]:
        """The tensors that an offered value is made of."""
        if index in self.scope.pool:
            return [index]
        later = enumerate(self.editor.nodes[index:], index)
        items = [item for item, node in later if node.kind is Kind.ITEM and node.args == (index,)]
        return [tensor for field in items or self.editor.nodes[index].args for tensor in self.fields(field)]

    def call(self, name: str, *args: int, **attrs: Any) -> int:
        """A call that the construct needs, whatever the campaign is aimed at."""
        require(name not in self.stock.skipped, "it needs a skipped operator")
        return self.scope.call(name, *map(self.scope.operand, args), **attrs).node

    def constant(self, value: Any, dtype: str = "int32") -> int:
        return self.scope.constant(np.array(value).astype(dtype)).node

    def count(self, least: int, most: int) -> int:
        """A small int32, as a constant or an input."""
        return self.scope.given(np.array(self.choices.integer(least, most), "int32")).node

    def other(self) -> int:
        """Some tensor in sight."""
        return self.scope.recent(self.scope.pool)

    def alike(self, x: int) -> int:
        """Another tensor with the type and the shape of `x`."""
        array = self.scope.values[x].array
        if self.type(x).is_static and self.choices.chance(0.6):
            shuffled = self.choices.rng().choice(array.reshape(-1), array.shape) if array.size > 1 else array
            return self.scope.given(np.asarray(shuffled)).node
        return self.step(x)

    def grow(self, x: int) -> int:
        """A tensor made from `x` by a drawn call or two, or by a further construct."""
        for _ in range(1 + self.choices.chance(0.3)):
            x = self._grow_once(x)
        return x

    def _grow_once(self, x: int) -> int:
        nests = self.stock.depth < _DEEPEST and self.choices.chance(0.12 / max(self.stock.depth, 1) ** 2)
        if nests and self.stock.constructs:
            with contextlib.suppress(Undefined):
                return self.choices.pick(self.fields(self.add_construct(x)))
        dtype = self.type(x).dtype
        specs = [spec for spec in self.stock.specs if dtype in spec.dtypes]
        for _ in range(_TRIES_PER_CALL if specs else 0):
            with contextlib.suppress(Undefined):
                return self.scope.apply(self.choices.pick(specs).name, self.scope.operand(x)).node
        raise Undefined("no call takes this tensor")

    def step(self, x: int) -> int:
        """Like `grow`, but the result has the type of `x`."""
        for _ in range(2):
            with contextlib.suppress(Undefined), self.scope.attempt():
                grown = self.grow(x)
                require(self._same(grown, x), "another type")
                return grown
        return self.conform(self.grow(x), x)

    def conform(self, x: int, target: int) -> int:
        """A tensor with the type of `target` that depends on `x`."""
        return x if self._same(x, target) else self.merge(target, x)

    def merge(self, target: int, x: int) -> int:
        """A tensor with the type of `target` that depends on both, mostly not in the same way."""
        wanted = self.type(target)
        if self.type(x).dtype != wanted.dtype:
            x = self.call("cast", x, dtype=wanted.dtype)
        if not self._same(x, target):
            sizes = {self.scope.values[each].array.size for each in (x, target)}
            reshapes = len(sizes) == 1 and wanted.shape and wanted.is_static and 0 not in sizes
            x = self.call("reshape", x, newshape=wanted.shape) if reshapes else self._scalar(x)
        names = ["logical_xor"] if wanted.dtype == "bool" else ["subtract", "add", "maximum"]
        for name in names[self.choices.chance(0.25) * (len(names) > 1) :]:
            with contextlib.suppress(Undefined):
                return self.call(name, target, x)
        raise Undefined("the two do not combine")

    def _same(self, x: int, y: int) -> bool:
        values = self.scope.values
        return self.type(x) == self.type(y) and values[x].array.shape == values[y].array.shape

    def _scalar(self, x: int) -> int:
        if not self.type(x).shape:
            return x
        return self.call("all" if self.type(x).dtype == "bool" else self.choices.pick(("max", "min")), x)

    def test(self, x: int) -> int:
        """A condition on the elements of `x`, which is near its threshold but not on it."""
        scalar = self._scalar(x)
        value: Estimate = self.scope.values[scalar]
        dtype = value.array.dtype.name
        if dtype == "bool":
            return scalar
        threshold, names = value.array, ["greater", "less", "greater_equal", "not_equal"]
        if is_float(dtype):
            threshold = np.asarray(np.round(float(value.array), 1) + self.choices.pick((-0.25, 0.25)))
            names = names[:2]
        return self.call(self.choices.pick(names), scalar, self.constant(threshold, dtype))

    def condition(self, x: int) -> int:
        if self.choices.chance(0.6):
            return self.test(x)
        return self.scope.given(np.array(self.choices.chance(0.5))).node

    def either(self, x: int, then: int, otherwise: int) -> int:
        """An `if` whose branches have no effects, and end."""
        index = self.if_(self.condition(x), then, otherwise)
        self.stock.two_way.add(index)
        return index

    def closure(self, body: Callable[..., int], *samples: int) -> int:
        """`body(builder, *params)` gives the result."""
        return self.inner().abstract(body, samples)

    def function_value(self, body: Callable[..., int], *samples: int) -> int:
        """A closure, or the name of a global function."""
        if self.choices.chance(0.35):
            return self.define(self.apart().abstract(body, samples))
        return self.closure(body, *samples)

    def abstract(self, body: Callable[..., int], samples: Sequence[int]) -> int:
        params = [self.variable(sample) for sample in samples]
        return self.function(params, body(self, *params))

    def definition_of(self, function: int) -> Node:
        node = self.editor.nodes[function]
        return self.editor.nodes[self.editor.functions[node.name]] if node.kind is Kind.GLOBAL else node

    def sample_result(self, function: int) -> int:
        return self.definition_of(function).args[-1]


def fold_step(builder: Builder, state: int, element: int) -> int:
    """The body of a function that takes an element into its state."""
    return builder.merge(builder.step(state) if builder.choices.chance(0.6) else state, element)
