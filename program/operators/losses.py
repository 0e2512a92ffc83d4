"""Loss functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from program.operators.movement import USUAL_INDEX_DTYPES, checked_indices, draw_indices, require_same
from program.operators.site import Draft, Site
from program.operators.spec import Operator, require, require_fits
from program.types import FLOATS, SIGNED, float_limits


def _total(terms: np.ndarray, dtype: str) -> Any:
    require_fits(np.abs(terms).sum(), dtype)
    return terms.sum()


def _mean_surprise(logarithms: np.ndarray, targets: np.ndarray, dtypes: Sequence[str]) -> Any:
    """The mean over the batch, whose members are the rows."""
    require_same(dtypes)
    require(logarithms.ndim == 2 and logarithms.shape == targets.shape and targets.size, "the shapes differ")
    return -_total(logarithms * targets, dtypes[0]) / len(targets)


def _cross_entropy(predictions: np.ndarray, targets: np.ndarray, *, dtypes: Sequence[str]) -> Any:
    require(predictions >= float(float_limits(dtypes[0]).tiny), "a prediction has no logarithm")
    return _mean_surprise(np.log(predictions), targets, dtypes)


def _with_logits(logits: np.ndarray, targets: np.ndarray, *, dtypes: Sequence[str]) -> Any:
    allowed = 4 * float(float_limits(dtypes[0]).eps) * np.abs(logits).max(initial=1)
    require(
        np.abs(scipy.special.logsumexp(logits, -1)) <= allowed,
        "whether logits get normalized is not documented",
    )
    return _mean_surprise(logits, targets, dtypes)


def _draw_cross_entropy(site: Site) -> Draft:
    predictions = site.tensor(rank=2, low=0.01)
    return [predictions, site.tensor(predictions.dtype, shape=predictions.shape, low=0, high=1)], {}


def _draw_with_logits(site: Site) -> Draft:
    targets = site.tensor(rank=2, low=0, high=1)
    logits = scipy.special.log_softmax(site.choices.rng().uniform(-2, 2, targets.shape), -1)
    return [site.given(logits.astype(targets.dtype)), targets], {}


def _nll_loss(
    predictions: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    *,
    reduction: str = "mean",
    ignore_index: int = -100,
    dtypes: Sequence[str],
) -> Any:
    """As in PyTorch and ONNX, a weight belongs to a class, and the mean divides by the weights that count."""
    batch, classes, *rest = predictions.shape
    require(dtypes[0] == dtypes[2] and dtypes[1] in SIGNED, "wrong dtypes")
    require(targets.shape == (batch, *rest) and weights.shape == (classes,), "the shapes differ")
    require_fits(ignore_index, dtypes[1])
    counted = targets != ignore_index
    chosen = checked_indices(np.where(counted, targets, 0), classes)
    shares = weights[chosen] * counted
    losses = -np.take_along_axis(predictions, chosen[:, None], 1)[:, 0] * shares
    if reduction == "mean":
        require((shares >= 0).all() and shares.any(), "the weights may add up to zero")
        return _total(losses, dtypes[0]) / _total(shares, dtypes[0])
    return _total(losses, dtypes[0]) if reduction == "sum" else {"none": losses}[reduction]


def _draw_nll_loss(site: Site) -> Draft:
    choices, predictions = site.choices, site.tensor(rank=range(2, 5))
    batch, classes, *rest = predictions.shape
    targets = draw_indices(site, (batch, *rest), classes, USUAL_INDEX_DTYPES)
    return [predictions, targets, site.tensor(predictions.dtype, shape=(classes,), low=0.1)], {
        "reduction": choices.pick(("mean", "sum", "none")),
        "ignore_index": choices.integer(0, classes - 1) if choices.chance(0.5) else -100,
    }


def _terms(_: np.ndarray, targets: np.ndarray, *__: np.ndarray, reduction: str = "", **___: object) -> int:
    return 1 if reduction == "none" else targets.size


# A term is a product, perhaps of a logarithm, and the sum is divided once.
SPECS = [
    Operator("nn.cross_entropy", _cross_entropy, _draw_cross_entropy, FLOATS, rounding=2, terms=_terms),
    Operator(
        "nn.cross_entropy_with_logits",
        _with_logits,
        _draw_with_logits,
        FLOATS,
        rounding=2,
        terms=_terms,
        steady=(0,),
    ),
    Operator("nn.nll_loss", _nll_loss, _draw_nll_loss, FLOATS, rounding=2, terms=_terms),
]
