"""The body of one function while it is being generated."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from generators.motifs.motif import Canvas, Motif
from generators.sizes import COMMON_DTYPES, MAX_ELEMENTS, draw_dimension, draw_shape, require_comparable
from generators.values import draw_array
from program.choices import Choices
from program.editing import Editor
from program.estimate import QUICK, Estimate, estimate_call
from program.ir import Kind, Node
from program.operators import registry
from program.operators.site import MAX_RANK, Operand, Shape
from program.operators.spec import Operator, given, require
from program.types import FLOATS, TensorType, TupleType, Type


class Scope(Canvas):
    """Holds the values that calls may use, and evaluates each call as it is added."""

    def __init__(
        self, editor: Editor, choices: Choices, dtypes: Sequence[str], inherited: Scope | None = None
    ):
        self.editor, self.choices, self.allowed = editor, choices, dtypes
        self.values: dict[int, Any] = inherited.values if inherited else {}
        self.pool: list[int] = []  # tensors, oldest first
        self.params: list[int] = []
        self._spec: Operator | None = None  # of the call that is being drawn
        self._offered: Operand | None = None  # what that call must take as its first tensor
        self._motif_calls: list[int] = []

    def add_call(self, spec: Operator) -> int:
        """Raises `Undefined`, with nothing added, if the drawn call has no defined and stable result."""
        with self._attempt(spec):
            operands, attrs = spec.draw(self)
            # Calls mostly leave out what is the default, as people's do.
            attrs = {
                name: value
                for name, value in given(attrs).items()
                if value != spec.defaults.get(name) or self.choices.chance(0.25)
            }
            return self._call(spec, [self._argument(operand) for operand in operands], attrs)

    def add_motif(self, motif: Motif) -> list[int]:
        """Its calls. Raises `Undefined`, with nothing added, if the motif gives up."""
        self._motif_calls = []
        with self._attempt(None):
            motif.draw(self)
        return self._motif_calls

    def call(self, name: str, /, *operands: Operand | list[Operand], **attrs: Any) -> Operand:
        return self.fields(name, *operands, **attrs)[0]

    def fields(self, name: str, /, *operands: Operand | list[Operand], **attrs: Any) -> list[Operand]:
        arguments = [self._argument(operand) for operand in operands]
        return self._results(self._call(registry()[name], arguments, given(attrs)))

    def apply(self, name: str, data: Operand) -> Operand:
        self._offered = data
        index = self.add_call(registry()[name])
        return self._results(index)[0]

    def _results(self, index: int) -> list[Operand]:
        self._motif_calls.append(index)
        return [self._operand(each) for each in self.pool if each >= index]

    @contextlib.contextmanager
    def _attempt(self, spec: Operator | None) -> Iterator[None]:
        outer, self._spec = self._spec, spec
        pool, params = list(self.pool), list(self.params)
        try:
            yield
        except Exception:
            self.pool, self.params = pool, params
            raise
        finally:
            self._spec, self._offered = outer, None

    def add(self, node: Node, value: Any) -> int:
        """Add a node with its value, and offer its tensors to later calls."""
        index = self.editor.add(node)
        self.values[index] = value
        if isinstance(node.type, TupleType):
            for position, (field, type_) in enumerate(zip(value, node.type.fields, strict=True)):
                self.add(Node(Kind.ITEM, (index,), attrs={"index": position}, type=type_), field)
        else:
            self.pool.append(index)
        return index

    def add_tuple(self, fields: Sequence[int]) -> int:
        index = self.editor.add_tuple(fields)
        self.values[index] = tuple(self.values[field] for field in fields)
        return index

    def add_param(self, value: Estimate, type_: Type | None = None) -> int:
        self.params.append(self.add(Node(Kind.VAR, type=type_ or TensorType.of(value.array)), value))
        return self.params[-1]

    def recent(self, options: Sequence[int]) -> int:
        """One of the options, mostly a late one, so that calls form chains."""
        reach = self.choices.weighted({1: 3, 3: 2, len(self.editor.nodes): 2})
        return self.choices.pick(options[::-1][:reach])

    def tensor(
        self,
        dtypes: Sequence[str] | str | None = None,
        *,
        rank: int | range = range(MAX_RANK + 1),
        shape: Shape | None = None,
        low: float | None = None,
        high: float | None = None,
        where: Callable[[Shape], bool] | None = None,
    ) -> Operand:
        options = (
            [dtypes] if isinstance(dtypes, str) else dtypes or (self._spec.dtypes if self._spec else FLOATS)
        )
        ranks = [rank] if isinstance(rank, int) else rank

        def suits(drawn: Shape) -> bool:
            return (
                drawn == tuple(shape)
                if shape is not None
                else len(drawn) in ranks and (not where or where(drawn))
            )

        def fits(index: int) -> bool:
            array, type_ = self.values[index].array, self.editor.nodes[index].type
            return (
                isinstance(type_, TensorType)
                and type_.dtype in options
                and (dtypes is not None or type_.dtype in self.allowed)
                and (type_.is_static or bool(self._spec and self._spec.elementwise))
                and suits(array.shape)
                and (low is None or bool((array >= low).all()))
                and (high is None or bool((array <= high).all()))
            )

        if offered := self._offered:
            self._offered = None
            require(fits(offered.node), "the operator does not take this operand")
            return offered
        fitting = [index for index in self.pool if fits(index)]
        if fitting and not self.choices.chance(0.08 if shape is None else 0.45):
            return self._operand(self.recent(fitting))
        drawn = (
            tuple(shape)
            if shape is not None
            else next(filter(suits, (self.shape(rank) for _ in range(40))), None)
        )
        require(drawn is not None and math.prod(drawn) <= MAX_ELEMENTS, "no shape fits")
        # An operand such as an index has its own dtypes, whatever the campaign is aimed at.
        dtype = self.dtype(options) if dtypes is None or set(options) & set(self.allowed) else options[0]
        array = draw_array(self.choices, drawn or (), dtype, low, high)
        return (
            self.constant(array)
            if self.choices.chance(0.05 if shape is None else 0.45)
            else self._input(array)
        )

    def given(self, array: np.ndarray) -> Operand:
        return self.constant(array) if self.choices.chance(0.4) else self._input(array)

    def constant(self, array: np.ndarray) -> Operand:
        array = np.asarray(array)
        return self._operand(
            self.add(Node(Kind.CONST, type=TensorType.of(array), value=array), Estimate(array))
        )

    def runtime_shape(self, shape: Shape) -> Operand:
        sizes = np.array(shape, self.choices.pick(("int32", "int64")))
        # No tensor's shape holds the special values of `reshape`.
        if min(shape) < 1 or self.choices.chance(0.25):
            return self._input(sizes)
        source = self.tensor(self.allowed, shape=shape)
        attrs = {"dtype": sizes.dtype.name}
        node = Node(Kind.CALL, (source.node,), "shape_of", attrs, TensorType.of(sizes))
        return self._operand(self.add(node, Estimate(sizes)))

    def dtype(self, options: Sequence[str]) -> str:
        weights = {dtype: COMMON_DTYPES.get(dtype, 1) for dtype in options if dtype in self.allowed}
        require(bool(weights), "the campaign allows none of these dtypes")
        return self.choices.weighted(weights)

    def dimension(self) -> int:
        return draw_dimension(self.choices)

    def shape(self, rank: int | range = range(MAX_RANK + 1)) -> Shape:
        return draw_shape(self.choices, rank)

    def _input(self, array: np.ndarray) -> Operand:
        return self._operand(self.add_param(Estimate(np.asarray(array))))

    def _operand(self, index: int) -> Operand:
        return Operand(index, self.values[index].array)

    def _argument(self, operand: Operand | list[Operand]) -> int:
        return (
            operand.node if isinstance(operand, Operand) else self.add_tuple([each.node for each in operand])
        )

    def _call(self, spec: Operator, args: list[int], attrs: dict[str, Any]) -> int:
        value = estimate_call(spec, tuple(self.values[arg] for arg in args), attrs, QUICK)
        require_comparable(value)
        call = Node(Kind.CALL, tuple(args), spec.name, attrs, self._predict(spec, args, value))
        if not spec.first_field_only:
            return self.add(call, value)
        index = self.editor.add(call)
        self.values[index] = value
        field = Node(Kind.ITEM, (index,), attrs={"index": 0}, type=self._predict(spec, args, value[0]))
        return self.add(field, value[0])

    def _predict(self, spec: Operator, args: list[int], value: Any) -> Type:
        if isinstance(value, tuple):
            return TupleType(tuple(self._predict(spec, args, field) for field in value))
        sizes: list[int | None] = [None] * value.array.ndim if spec.dynamic else list(value.array.shape)
        if spec.elementwise:
            types = (self.editor.nodes[arg].type for arg in args)
            shapes = [type_.shape for type_ in types if isinstance(type_, TensorType)]
            for axis in range(-len(sizes), 0):
                # `Any` broadcast with a size above 1 is that size.
                meeting = {shape[axis] for shape in shapes if len(shape) >= -axis}
                if None in meeting and meeting <= {None, 1}:
                    sizes[axis] = None
        return TensorType(tuple(sizes), value.array.dtype.name)
