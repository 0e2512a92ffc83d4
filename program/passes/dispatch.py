"""FlexibleShapeDispatch, which copies `main` for several sizes of one axis."""

from program.case import Config
from program.choices import Choices
from program.ir import Kind, Program
from program.operators import registry
from program.operators.spec import require
from program.passes.spec import REWRITES, Options, Pass, transform
from program.passes.traits import BEYOND_DATAFLOW, Trait
from program.types import TensorType, is_float


def _shape(program: Program, index: int) -> tuple[int | None, ...]:
    type_ = program.nodes[index].type
    return type_.shape if isinstance(type_, TensorType) else ()


def _inputs_along(program: Program, axis: int) -> list[int]:
    """The positions of the inputs that have the result's rank, and its size along the axis."""
    result = _shape(program, program.result)
    shapes = (_shape(program, param) for param in program.params)
    return [n for n, shape in enumerate(shapes) if len(shape) == len(result) and shape[axis] == result[axis]]


def _works_at_any_size(options: Options, program: Program, config: Config) -> bool:
    """The caller vouches for that. It holds for elementwise calls whose other operands broadcast."""
    axis, indices = options.get("axis", 0), options.get("input_indices", [0])
    from_end = axis - len(_shape(program, program.result))
    if config.bound or from_end >= 0 or not set(indices) <= set(_inputs_along(program, axis)):
        return False
    flexible = {program.params[position] for position in indices}
    for index, node in enumerate(program.nodes):
        if node.kind is Kind.CALL:
            spec = registry().get(node.name)
            if not (spec and spec.elementwise and isinstance(node.type, TensorType)):
                return False
            if options.get("auto_pad") and not is_float(node.type.dtype):
                return False  # the padding could make an integer operation trap
        elif index not in flexible:
            broadcasts = ((1,) * -from_end + _shape(program, index))[from_end] == 1
            if node.kind not in (Kind.VAR, Kind.CONST, Kind.FUNCTION) or not broadcasts:
                return False
    return all(program.users[param] for param in flexible)


def _draw(choices: Choices, program: Program) -> str:
    shape = _shape(program, program.result)
    require(bool(shape), "the result has no axis")
    axis = choices.integer(0, len(shape) - 1)
    size, indices = shape[axis], _inputs_along(program, axis)
    require(bool(size and indices), "no input runs along that axis")
    sizes = sorted({each for step in (-1, 0, 1, 3) if (each := (size or 0) + step) > 0})
    padding = {"auto_pad": True, "pad_value": choices.pick((0, 1))} if choices.chance(0.4) else {}
    buckets = sorted(choices.subset(sizes, at_least=1))
    return (
        transform("FlexibleShapeDispatch", buckets=buckets, axis=axis, input_indices=indices, **padding)
        + "(mod)"
    )


PASSES = [
    Pass(
        "FlexibleShapeDispatch",
        _draw,
        is_pass=False,  # a plain callable, which a `Sequential` does not take
        weight=4,  # few programs suit it
        keeps_type=False,
        probe=transform("FlexibleShapeDispatch", buckets=[2]) + "(mod)",
        elementwise_only=True,
        refuses=BEYOND_DATAFLOW | Trait.REWRITTEN | Trait.ANY | Trait.QNN,
        suits=_works_at_any_size,
        adds=REWRITES | Trait.UNTYPED | Trait.GLOBALS | Trait.BRANCHES | Trait.ANY,
    ),
]
