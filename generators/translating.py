"""Turns a call of a Relay operator into calls of Relax's that mean the same."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from program.ir import RELAX
from program.operators import operators_of, registry
from program.operators.relax.deriving import PREFIX, Derived
from program.operators.site import Draft, Operand
from program.operators.spec import Undefined, given, require
from program.relax.printer import COPY

if TYPE_CHECKING:
    from generators.motifs.motif import Canvas

_Call = tuple[str, Draft]


@cache
def _counterparts() -> dict[str, list[Derived]]:
    found: dict[str, list[Derived]] = {}
    for spec in operators_of(RELAX).values():
        if isinstance(spec, Derived) and spec.translate:
            found.setdefault(spec.origin, []).append(spec)
    return found


def _is_own(dialect: str, name: str) -> bool:
    return dialect != RELAX or name.startswith(PREFIX)


def counterpart(dialect: str, name: str) -> str:
    """The dialect's operator that is drawn in the place of this one. Raises `Undefined`."""
    if _is_own(dialect, name):
        return name
    require(name in _counterparts(), f"Relax has no {name}")
    return _counterparts()[name][0].name


def translated(canvas: Canvas, name: str, draft: Draft) -> _Call:
    """The last of the calls, which is yet to be added. Raises `Undefined`."""
    if _is_own(canvas.dialect, name) or name == COPY:
        return name, draft
    operands, attrs = draft[0], registry()[name].defaults | given(draft[1])
    if name in _COMPOUNDS:
        return _COMPOUNDS[name](canvas, *operands, **attrs)
    reason = f"Relax has no {name}"
    for spec in _counterparts().get(name, ()):
        assert spec.translate
        try:
            new, settings = spec.translate(canvas, *operands, **attrs)
        except Undefined as refusal:
            reason = str(refusal)
            continue
        return spec.name, (
            new,
            {key: value for key, value in settings.items() if value != spec.defaults.get(key)},
        )
    raise Undefined(reason)


def _matmul(
    canvas: Canvas,
    a: Operand,
    b: Operand,
    out_dtype: str,
    transpose_a: bool = False,
    transpose_b: bool = True,
    **_: object,
) -> _Call:
    def oriented(matrix: Operand, is_transposed: bool) -> Operand:
        axes = None if matrix.rank == 2 else (*range(matrix.rank - 2), matrix.rank - 1, matrix.rank - 2)
        return canvas.call("relax.permute_dims", matrix, axes=axes) if is_transposed else matrix

    return "relax.matmul", ([oriented(a, transpose_a), oriented(b, transpose_b)], {"out_dtype": out_dtype})


def _bias_add(canvas: Canvas, x: Operand, bias: Operand, axis: int) -> _Call:
    trailing = x.rank - 1 - axis % max(x.rank, 1)
    column = canvas.call("relax.reshape", bias, shape=(-1, *[1] * trailing)) if trailing > 0 else bias
    return "relax.add", ([x, column], {})


def _global_pool(_: Canvas, x: Operand, layout: str, **__: object) -> _Call:
    return "relax.nn.adaptive_avg_pool2d", ([x], {"output_size": (1, 1), "layout": layout})


def _upsampling(
    _: Canvas, x: Operand, scale_h: float, scale_w: float, layout: str, method: str, align_corners: bool
) -> _Call:
    size = tuple(
        round(x.shape[layout.index(axis)] * scale) for axis, scale in (("H", scale_h), ("W", scale_w))
    )
    mode = "align_corners" if align_corners else "asymmetric"
    attrs = {"size": size, "layout": layout, "method": method.removeprefix("bi")}
    rounding = "round" if align_corners else "floor"
    return "relax.image.resize2d", (
        [x],
        attrs | {"coordinate_transformation_mode": mode, "rounding_method": rounding},
    )


_COMPOUNDS: dict[str, Callable[..., _Call]] = {
    **dict.fromkeys(("nn.dense", "nn.matmul", "nn.batch_matmul"), _matmul),
    "nn.bias_add": _bias_add,
    "nn.global_avg_pool2d": _global_pool,
    "nn.upsampling": _upsampling,
    "trunc_mod": lambda _, *operands: ("relax.mod", (operands, {})),
    "cast_like": lambda _, x, like: ("relax.astype", ([x], {"dtype": like.dtype})),
    "broadcast_to_like": lambda _, x, like: ("relax.broadcast_to", ([x], {"shape": like.shape})),
}
