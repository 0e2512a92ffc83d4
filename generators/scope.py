"""The body of one function while it is being generated."""

import contextlib
import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from generators.any_dimensions import predict_type, takes_any
from generators.motifs.motif import Canvas, Motif
from generators.sizes import (
    COMMON_DTYPES,
    EMPTY_SHARE,
    INT64_SHARE,
    MAX_ELEMENTS,
    draw_dimension,
    draw_shape,
    emptied,
    require_comparable,
)
from generators.steering import Steering
from generators.translating import counterpart, translated
from generators.values import draw_array
from program.choices import Choices
from program.editing import Editor
from program.estimate import QUICK, Estimate, estimate_call, leaves
from program.ir import RELAY, Kind, Node
from program.operators import registry
from program.operators.reductions import INDEX_FAMILY
from program.operators.site import MAX_RANK, Draft, Operand, Shape
from program.operators.spec import Operator, Undefined, given, require
from program.types import FLOATS, TensorType, TupleType, Type, tensors


class Scope(Canvas):
    """Holds the values that calls may use, and evaluates each call as it is added."""

    def __init__(self, editor: Editor, choices: Choices, dtypes: Sequence[str], has_any: bool = False):
        self.editor, self.choices, self.allowed = editor, choices, dtypes
        self.dialect = editor.case.program.dialect
        self.has_any = has_any  # whether new inputs may have `Any` dimensions
        self.any_sizes: set[int] = set()  # those that the `Any` dimensions have under the case's inputs
        self.takes_inputs = True  # False in a function whose parameters are fixed
        self.values: dict[int, Any] = {}
        self.pool: list[int] = []  # tensors, oldest first
        self.params: list[int] = []
        self.has_empties: bool = choices.chance(EMPTY_SHARE)
        self.has_int64_sizes = self.dialect == RELAY and choices.chance(INT64_SHARE)  # Relax has no others
        self._spec: Operator | None = None  # of the call that is being drawn
        self.steering: Steering | None = None  # if set, the next new operand gets a rare dtype and rank
        self._offered: Operand | None = None  # what that call must take as its first tensor
        self._motif_calls: list[int] = []

    def inner(self) -> Scope:
        """A scope inside this one. What it adds stays out of this one's sight."""
        scope = copy.copy(self)
        scope.pool = list(self.pool)
        return scope

    def apart(self, takes_inputs: bool) -> Scope:
        """The scope of another global function."""
        scope = copy.copy(self)
        scope.pool, scope.params, scope.takes_inputs = [], [], takes_inputs
        return scope

    def add_call(self, spec: Operator) -> int:
        """Raises `Undefined`, with nothing added, if the drawn call has no defined and stable result."""
        with self.attempt(spec):
            return self._call(spec, *self._spelled(spec, spec.draw(self)))

    def add_last_call(self, spec: Operator) -> int:
        """One from the spec's `draw_last`. Later calls do not get it."""
        assert spec.draw_last
        with self.attempt(spec):
            return self._unoffered(spec, *self._spelled(spec, spec.draw_last(self)))

    def _spelled(self, spec: Operator, draft: Draft) -> tuple[list[int], dict[str, Any]]:
        """Calls mostly leave out what is the default, as people's do."""
        operands, attrs = draft
        attrs = {
            name: value
            for name, value in given(attrs).items()
            if value != spec.defaults.get(name) or self.choices.chance(0.25)
        }
        return [self._argument(operand) for operand in operands], attrs

    def add_motif(self, motif: Motif) -> list[int]:
        """Its calls. Raises `Undefined`, with nothing added, if the motif gives up."""
        self._motif_calls = []
        with self.attempt():
            motif.draw(self)
        return self._motif_calls

    def call(self, name: str, /, *operands: Operand | list[Operand], **attrs: Any) -> Operand:
        return self.fields(name, *operands, **attrs)[0]

    def fields(self, name: str, /, *operands: Operand | list[Operand], **attrs: Any) -> list[Operand]:
        name, (own, attrs) = translated(self, name, (operands, attrs))
        arguments = [self._argument(operand) for operand in own]
        return self._results(self._call(registry()[name], arguments, given(attrs)))

    def output(self, name: str, /, *operands: Operand, **attrs: Any) -> None:
        arguments = [operand.node for operand in operands]
        self._motif_calls.append(self._unoffered(registry()[name], arguments, given(attrs)))

    def apply(self, name: str, data: Operand) -> Operand:
        self._offered = data
        index = self.add_call(registry()[counterpart(self.dialect, name)])
        return self._results(index)[0]

    def _results(self, index: int) -> list[Operand]:
        self._motif_calls.append(index)
        return [self.operand(each) for each in self.pool if each >= index]

    @contextlib.contextmanager
    def attempt(self, spec: Operator | None = None) -> Iterator[None]:
        """What is added inside is withdrawn if an exception leaves."""
        outer, self._spec = self._spec, spec
        offered, taken = len(self.pool), len(self.params)
        try:
            yield
        except Exception as error:
            del self.pool[offered:], self.params[taken:]
            # A draw may ask for the least element, or for any position, of a tensor that has none.
            if self._takes_empty and isinstance(error, ValueError | IndexError | ZeroDivisionError):
                raise Undefined("an operand is empty") from error
            raise
        finally:
            self._spec, self._offered = outer, None

    def add(self, node: Node, value: Any) -> int:
        """Add a node with its value, and offer its tensors to later calls."""
        return self.offer(self.editor.add(node), value)

    def offer(self, index: int, value: Any) -> int:
        self.values[index] = value
        if isinstance(whole := self.editor.nodes[index].type, TupleType):
            for position, (field, type_) in enumerate(zip(value, whole.fields, strict=True)):
                self.add(Node(Kind.ITEM, (index,), attrs={"index": position}, type=type_), field)
        else:
            self.pool.append(index)
        return index

    def add_tuple(self, fields: Sequence[int]) -> int:
        index = self.editor.add_tuple(fields)
        self.values[index] = tuple(self.values[field] for field in fields)
        return index

    def add_param(self, value: Estimate, type_: Type | None = None) -> int:
        type_ = type_ or TensorType.of(value.array)
        # Only a tensor's own sizes are printed with their dtype.
        variable = Node(Kind.VAR, type=type_, int64_sizes=self._draw_int64() * isinstance(type_, TensorType))
        self.params.append(self.add(variable, value))
        return self.params[-1]

    def _draw_int64(self) -> tuple[str, ...]:
        """Faults show where sizes of both dtypes meet."""
        return ("shape",) * (self.has_int64_sizes and self.choices.chance(0.6))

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
                and (type_.is_static or self._takes_any(is_data=shape is None))
                and suits(array.shape)
                and (array.size > 0 or self._takes_empty)
                and (low is None or bool((array >= low).all()))
                and (high is None or bool((array <= high).all()))
            )

        if offered := self._offered:
            self._offered = None
            require(fits(offered.node), "the operator does not take this operand")
            return offered
        fitting = [index for index in self.pool if fits(index)]
        if shape is None and self.empties(0.6):
            fitting = [index for index in fitting if not self.values[index].array.size]
        if fitting and not self.choices.chance(0.08 if shape is None else 0.45):
            return self.operand(self.recent(fitting))
        steering, self.steering = self.steering, None
        if steering and self._spec and shape is None:
            usable = [dtype for dtype in options if dtype in self.allowed] or options
            # Of a few only, since some that an operator lists may never give a defined call.
            options = [steering.rarest(self._spec.name, self.choices.shuffled(usable)[:5])]
            rank = steering.rarest(self._spec.name, self.choices.shuffled(ranks)[:3])
        drawn = (
            tuple(shape)
            if shape is not None
            else next(filter(suits, (self.shape(rank) for _ in range(40))), None)
        )
        require(drawn is not None and math.prod(drawn) <= MAX_ELEMENTS, "no shape fits")
        # An operand such as an index has its own dtypes, whatever the campaign is aimed at.
        dtype = self.dtype(options) if dtypes is None or set(options) & set(self.allowed) else options[0]
        array = draw_array(self.choices, drawn or (), dtype, low, high)
        if self.takes_inputs and not (type_ := self._draw_type(array, is_data=shape is None)).is_static:
            return self.operand(self.add_param(Estimate(array), type_))
        return self._source(array, 0.05 if shape is None else 0.45)

    def _takes_any(self, is_data: bool) -> bool:
        return self._spec is not None and takes_any(self._spec, is_data)

    def _draw_type(self, array: np.ndarray, is_data: bool) -> TensorType:
        """The type of a new input. Dimensions of one size are mostly `Any` together, as calls tie them."""
        if not (self.has_any and self._takes_any(is_data)):
            return TensorType.of(array)
        sizes = [size for size in array.shape if size > 1]
        if is_data and sizes:
            self.any_sizes.add(self.choices.pick(sizes) if self.choices.chance(0.5) else sizes[0])
        shape = (
            None if size in self.any_sizes and self.choices.chance(0.9) else size for size in array.shape
        )
        return TensorType(tuple(shape), array.dtype.name)

    def input(self, array: np.ndarray) -> Operand:
        return self._input(array)

    def given(self, array: np.ndarray) -> Operand:
        return self._source(array, 0.4)

    def _source(self, array: np.ndarray, constant_share: float) -> Operand:
        is_constant = not self.takes_inputs or self.choices.chance(constant_share)
        return self.constant(array) if is_constant else self._input(array)

    def constant(self, array: np.ndarray) -> Operand:
        array = np.asarray(array)
        return self.operand(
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
        return self.operand(self.add(node, Estimate(sizes)))

    def dtype(self, options: Sequence[str]) -> str:
        weights = {dtype: COMMON_DTYPES.get(dtype, 1) for dtype in options if dtype in self.allowed}
        require(bool(weights), "the campaign allows none of these dtypes")
        return self.choices.weighted(weights)

    def dimension(self) -> int:
        return 0 if self.empties(0.3) else draw_dimension(self.choices)

    def shape(self, rank: int | range = range(MAX_RANK + 1)) -> Shape:
        shape = draw_shape(self.choices, rank)
        return emptied(self.choices, shape) if shape and self.empties(0.7) else shape

    def empties(self, chance: float) -> bool:
        return self._takes_empty and self.choices.chance(chance)

    @property
    def _takes_empty(self) -> bool:
        return self.has_empties and self._spec is not None and self._spec.takes_empty

    def _input(self, array: np.ndarray) -> Operand:
        require(self.takes_inputs, "the function's parameters are fixed")
        return self.operand(self.add_param(Estimate(np.asarray(array))))

    def operand(self, index: int) -> Operand:
        return Operand(index, self.values[index].array)

    def _argument(self, operand: Operand | list[Operand]) -> int:
        return (
            operand.node if isinstance(operand, Operand) else self.add_tuple([each.node for each in operand])
        )

    def _call(self, spec: Operator, args: list[int], attrs: dict[str, Any]) -> int:
        require(not (self.has_int64_sizes and spec.family == INDEX_FAMILY), "its dtype is open")
        index = self._unoffered(spec, args, attrs)
        value = self.values[index]
        require_comparable(value)
        require(self._takes_empty or all(leaf.array.size for leaf in leaves(value)), "the result is empty")
        if not spec.first_field_only:
            return self.offer(index, value)
        field = Node(Kind.ITEM, (index,), attrs={"index": 0}, type=tensors(self.editor.nodes[index].type)[0])
        return self.add(field, value[0])

    def _unoffered(self, spec: Operator, args: list[int], attrs: dict[str, Any]) -> int:
        """A new call that is not in the pool."""
        operands = tuple(self.values[arg] for arg in args)
        value = estimate_call(spec, operands, attrs, QUICK)
        types = [tensor for arg in args for tensor in tensors(self.editor.nodes[arg].type)]
        type_ = predict_type(spec, operands, types, attrs, value)
        wide = self._draw_int64() if attrs.get("shape") else ()
        index = self.editor.add(Node(Kind.CALL, tuple(args), spec.name, attrs, type_, int64_sizes=wide))
        self.values[index] = value
        return index
