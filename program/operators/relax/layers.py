"""Convolutions, pools, attention, losses, quantization and the operators on images."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from program.operators.layouts import reorder
from program.operators.movement import NOT_SCALAR, require_same
from program.operators.relax.deriving import Base, Derived, adapted, alike, native, relay, unchanged
from program.operators.site import Draft, Operand, Site
from program.operators.spec import Operator, require, require_fits
from program.types import FLOATS, IEEE_FLOATS

_DECLARED = ("channels", "kernel_size")  # Relay's repeat the sizes of the weight
_NARROW_LEVELS = ("int8", "uint8", "int16", "uint16")


def _convolution(name: str) -> Derived:
    spec = alike(name, without=_DECLARED)
    assert spec.translate
    strict = spec.translate

    def translate(site: Site, *operands: Operand, **attrs: Any) -> Draft:
        return strict(site, *operands, **attrs | dict.fromkeys(_DECLARED))

    return replace(spec, translate=translate)


def _conv1d(
    base: Base,
    x: np.ndarray,
    weight: np.ndarray,
    *,
    strides: Sequence[int] = (1,),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    groups: int = 1,
    data_layout: str = "NCW",
    kernel_layout: str = "OIW",
    out_layout: str = "",
    out_dtype: str = "",
) -> Any:
    """Relay documents groups over one axis only where the weight's sizes are declared."""
    channels, _, width = reorder(weight.shape, kernel_layout, "OIW")
    layouts = {"data_layout": data_layout, "kernel_layout": kernel_layout, "out_layout": out_layout}
    geometry = {"strides": strides, "padding": padding, "dilation": dilation, "groups": groups}
    return base(
        x, weight, channels=channels, kernel_size=(width,), out_dtype=out_dtype, **layouts, **geometry
    )


def _convolutions() -> Iterator[Operator]:
    yield adapted("nn.conv1d", "nn.conv1d", _conv1d, _convolution("nn.conv1d").translate)
    yield from map(_convolution, ("nn.conv2d", "nn.conv3d"))
    yield from (_convolution(f"nn.conv{rank}d_transpose") for rank in (1, 2, 3))


def _require_three_sizes(_: np.ndarray, *, output_size: Sequence[int] | None, **__: object) -> None:
    require(len(output_size or ()) != 1, "the constructor makes two sizes of one, and refuses those")


def _pools() -> Iterator[Operator]:
    for rank in (1, 2, 3):
        yield alike(f"nn.max_pool{rank}d")
        yield alike(f"nn.avg_pool{rank}d", defaults={"count_include_pad": rank != 2})
        yield alike(f"nn.adaptive_avg_pool{rank}d", check=_require_three_sizes if rank == 3 else None)
    for kind in ("max", "avg"):
        yield alike(f"nn.{kind}_pool2d_grad", f"grad.{kind}_pool2d_backward", without=("dilation",))


def _attention(
    query: np.ndarray,
    key: np.ndarray,
    value: np.ndarray,
    *bias: np.ndarray,
    scale: float | None = None,
    causal_mask: str | None = None,
    dtypes: Sequence[str],
) -> Any:
    require_same(dtypes)
    require(query.shape[::2] == key.shape[::2] and key.shape[:3] == value.shape[:3], "no reference for this")
    scores = np.einsum("bqnh,bknh->bnqk", query, key)
    require_fits(np.einsum("bqnh,bknh->bnqk", np.abs(query), np.abs(key)), dtypes[0])
    scores = scores * (1 / math.sqrt(query.shape[-1]) if scale is None else scale)
    scores = scores + sum(np.broadcast_to(each, scores.shape) for each in bias)
    if causal_mask:
        queries, keys = scores.shape[-2:]
        diagonal = {"TopLeft": 0, "BottomRight": abs(queries - keys)}[causal_mask]
        scores = np.where(np.tri(queries, keys, diagonal), scores, -np.inf)
    return np.einsum("bnqk,bknh->bqnh", scipy.special.softmax(scores, -1), value)


def _draw_attention(biased: bool, site: Site) -> Draft:
    """It is documented for float16 alone."""
    choices, small = site.choices, partial(site.tensor, site.dtype(("float16",)), low=-1, high=1)
    query = small(rank=4, where=lambda shape: shape[-1] <= 8)
    (batch, queries, heads, width), keys = query.shape, choices.integer(1, 5)
    operands = [query, *(small(shape=(batch, keys, heads, size)) for size in (width, choices.integer(1, 4)))]
    leading = (1 if choices.chance(0.3) else size for size in (batch, heads, queries))
    operands += [small(shape=(*leading, keys))] if biased else []
    mask = choices.pick((None, None, "TopLeft", "BottomRight"))
    return operands, {"scale": choices.pick((None, 0.5, 1.0)), "causal_mask": mask}


def _spell_attention(
    name: str, *operands: str, scale: float | None = None, causal_mask: str | None = None
) -> str:
    options = [f"scale=T.float32({scale})"] * (scale is not None) + [f'causal_mask="{causal_mask}"'] * bool(
        causal_mask
    )
    return f"R.nn.{name}({', '.join((*operands, *options))})"


def _attention_spec(name: str) -> Operator:
    return native(
        f"nn.{name}",
        _attention,
        partial(_draw_attention, name != "attention"),
        FLOATS,
        spell=partial(_spell_attention, name),
        family="relax.nn.attention",
        rounding=2,
        terms=lambda query, key, *_, **__: query.shape[-1] + key.shape[1],
        fast_math=1e-4,
    )


def _cross_entropy(predictions: np.ndarray, labels: np.ndarray, *, dtypes: Sequence[str]) -> Any:
    """Unlike Relay's, it is documented for any logits and any rank."""
    require_same(dtypes)
    require(predictions.ndim and predictions.shape == labels.shape, "the shapes differ")
    require_fits(np.abs(predictions * labels).sum(), dtypes[0])
    return -(predictions * labels).sum() / (len(labels) if labels.ndim > 1 else 1)


def _draw_cross_entropy(site: Site) -> Draft:
    predictions = site.tensor(rank=NOT_SCALAR)
    return [predictions, site.tensor(predictions.dtype, shape=predictions.shape, low=0, high=1)], {}


def _nll_loss(
    base: Base,
    predictions: np.ndarray,
    targets: np.ndarray,
    *weights: np.ndarray,
    reduction: str = "mean",
    ignore_index: int = -100,
    dtypes: Sequence[str],
) -> Any:
    (shares,) = weights or [np.ones(predictions.shape[1])]
    attrs = {"reduction": reduction, "ignore_index": ignore_index}
    return base(predictions, targets, shares, **attrs, dtypes=[*dtypes, dtypes[0]][:3])


def _draw_nll_loss(site: Site) -> Draft:
    operands, attrs = relay("nn.nll_loss").draw(site)
    return operands[: site.choices.pick((3, 3, 2))], attrs


def _require_levels(x: np.ndarray, *_: np.ndarray, out_dtype: str, **__: object) -> None:
    require(x.ndim > 0, "a scalar has no channel axis")
    require(out_dtype in (*_NARROW_LEVELS, *FLOATS), "no meaning for this dtype")


def _require_rounding(_: np.ndarray, *, rounding_method: str, **__: object) -> None:
    require(rounding_method in ("", "round", "floor", "ceil"), "no reference for this rounding")


SPECS = [
    *_convolutions(),
    *_pools(),
    *map(alike, ("nn.softmax", "nn.log_softmax", "nn.dropout")),
    alike("nn.prelu", dtypes=IEEE_FLOATS),  # its type rule refuses bfloat16
    *map(_attention_spec, ("attention", "attention_bias")),
    native(
        "nn.cross_entropy_with_logits",
        _cross_entropy,
        _draw_cross_entropy,
        FLOATS,
        rounding=2,
        terms=lambda predictions, *_, **__: predictions.size,
    ),
    adapted(
        "nn.nll_loss",
        "nn.nll_loss",
        _nll_loss,
        unchanged,
        draw=_draw_nll_loss,
    ),
    alike("qnn.quantize", "quantize", check=_require_levels),
    alike("qnn.dequantize", "dequantize", check=_require_levels),
    alike(
        "image.resize2d", defaults={"cubic_alpha": -0.75, "rounding_method": "round"}, check=_require_rounding
    ),
    alike("image.resize3d", defaults={"cubic_alpha": -0.75}, check=_require_rounding),
    # `grid_sample` has no spec: its documentation and its type rule give the grid different layouts.
    alike("image.affine_grid", renamed={"target_shape": "size"}),
    *map(alike, ("vision.roi_align", "vision.roi_pool")),
]
