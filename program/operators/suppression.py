"""Operators that choose among scored boxes. As in MXNet, -1 fills the places of those that are dropped."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from program.ir import Attrs
from program.operators.movement import checked_indices
from program.operators.sampling import WIDE_FLOATS, require_clear
from program.operators.site import Draft, Site
from program.operators.spec import Operator, python_call, require

_Picks = Sequence[Sequence[int]]  # for each image, the boxes that stay


def _moved_up(rows: np.ndarray, picks: _Picks) -> np.ndarray:
    result = np.full_like(rows, -1)
    for image, kept in enumerate(picks):
        result[image, : len(kept)] = rows[image, list(kept)]
    return result


def _require_columns(boxes: np.ndarray, id_index: int, *columns: int) -> None:
    used = [*columns, id_index] if id_index != -1 else list(columns)
    require(boxes.ndim == 3 and len(set(used)) == len(used), "wrong rank, or the columns overlap")
    checked_indices(np.array(used), boxes.shape[2])


def _get_valid_counts(
    boxes: np.ndarray,
    threshold: np.ndarray,
    *,
    score_threshold: Any = None,  # the Call node has this attribute too, and never sets it
    id_index: int = 0,
    score_index: int = 1,
) -> Any:
    _require_columns(boxes, id_index, score_index)
    require(threshold.ndim == 0, "the threshold is not a scalar")
    require_clear(boxes[..., score_index], threshold)
    valid = boxes[..., score_index] > threshold
    if id_index != -1:
        valid &= boxes[..., id_index] >= 0
    picks = [np.flatnonzero(each).tolist() for each in valid]
    places = np.broadcast_to(np.arange(valid.shape[1]), valid.shape)
    return valid.sum(1), _moved_up(boxes, picks), _moved_up(places, picks)


def _draw_get_valid_counts(site: Site) -> Draft:
    choices = site.choices
    boxes = site.tensor(shape=(choices.integer(1, 3), site.dimension(), choices.pick((6, 6, 5))))
    score_index, id_index = choices.pick(((1, 0), (0, -1), (1, -1), (0, 1), (4, 2)))
    threshold = site.given(np.array(choices.pick((0.125, 0.625, -0.375)), "float32"))
    return [boxes, threshold], {"id_index": id_index, "score_index": score_index}


def _spell_get_valid_counts(*operands: str, score_threshold: Any = None, **attrs: Any) -> str:
    return python_call("relay.vision.get_valid_counts", *operands, **attrs) + ".astuple()"


def _overlaps(corners: np.ndarray) -> np.ndarray:
    """Intersection over union, for each pair."""
    first, last = corners[:, :2], corners[:, 2:]
    require(last - first > 0.01 * np.abs(corners).max(initial=0), "a box is crossed, or too thin to measure")
    common = (np.minimum(last[:, None], last) - np.maximum(first[:, None], first)).clip(0).prod(-1)
    areas = (last - first).prod(-1)
    return common / (areas[:, None] + areas - common)


def _survivors(scores: np.ndarray, rivals: np.ndarray, top_k: int, most: int) -> list[int]:
    require(len(set(scores.tolist())) == len(scores) and (scores > 0).all(), "ties, or not scores")
    kept: list[int] = []
    for box in np.argsort(-scores)[: top_k if top_k > 0 else None]:
        if not rivals[box, kept].any():
            kept.append(box)
    return kept[: most if most > 0 else None]


def _non_max_suppression(
    boxes: np.ndarray,
    counts: np.ndarray,
    indices: np.ndarray,
    most: np.ndarray,
    threshold: np.ndarray,
    *,
    force_suppress: bool = False,
    top_k: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = 0,
    return_indices: bool = True,
    invalid_to_bottom: bool = False,
    dtypes: Sequence[str],
) -> Any:
    _require_columns(boxes, id_index, score_index, *range(coord_start, coord_start + 4))
    require(counts.shape == boxes.shape[:1] and indices.shape == boxes.shape[:2], "the shapes differ")
    require(set(dtypes[1:4]) == {"int32"} and most.ndim == threshold.ndim == 0, "wrong dtype or rank")
    require(most != 0 and top_k != 0 and 0 < threshold < 1, "a limit of zero is not documented")
    require(return_indices or invalid_to_bottom, "what a suppressed row holds is not documented")
    require(indices < boxes.shape[1], "an index names no box of the original data")
    require((indices >= 0) | (np.arange(boxes.shape[1]) >= counts[:, None]), "a valid box has no index")
    picks = []
    for rows, count in zip(boxes, checked_indices(counts, boxes.shape[1] + 1), strict=True):
        overlaps = _overlaps(rows[:count, coord_start : coord_start + 4])
        require_clear(overlaps, threshold)
        classes = rows[:count, id_index] if id_index != -1 else np.zeros(count)
        require((classes >= 0) & (classes % 1 == 0), "not a class")
        rivals = (overlaps > threshold) & ((classes[:, None] == classes) | bool(force_suppress))
        picks.append(_survivors(rows[:count, score_index], rivals, top_k, int(most)))
    if return_indices:
        return _moved_up(indices, picks), np.array([[len(kept)] for kept in picks])
    return _moved_up(boxes, picks)


def _draw_non_max_suppression(site: Site) -> Draft:
    choices, rng = site.choices, site.choices.rng()
    batch, count = shape = choices.integer(1, 2), choices.integer(1, 8)
    # (columns, id_index, score_index, coord_start)
    width, id_index, score_index, start = choices.pick(
        ((6, 0, 1, 2), (6, 0, 1, 2), (5, -1, 0, 1), (6, 5, 4, 0))
    )
    boxes = np.zeros((*shape, width))
    boxes[..., id_index] = rng.integers(2, size=shape)
    boxes[..., score_index] = (rng.random(shape).argsort(1) + 1) / 10
    boxes[..., start : start + 4] = rng.uniform((0, 0, 4, 4), (3, 3, 7, 7), (*shape, 4)).round(1)
    valid = rng.integers(count + 1, size=batch) if choices.chance(0.4) else np.full(batch, count)
    indices = rng.random(shape).argsort(1) if choices.chance(0.5) else np.indices(shape)[1]
    integers = (np.array(each, "int32") for each in (valid, indices, choices.pick((-1, -1, 1, 2, 3))))
    dtype = site.dtype(WIDE_FLOATS if choices.chance(0.2) else ("float32",))
    threshold, return_indices = np.array(choices.pick((0.5, 0.3, 0.7)), "float32"), not choices.chance(0.5)
    return [*map(site.given, (boxes.astype(dtype), *integers, threshold))], {
        "force_suppress": choices.chance(0.4),
        "top_k": choices.pick((-1, -1, 2, 4)),
        "coord_start": start,
        "score_index": score_index,
        "id_index": id_index,
        "return_indices": return_indices,
        "invalid_to_bottom": not return_indices,
    }


def _suppression_dtypes(dtypes: Sequence[str], attrs: Attrs) -> str:
    return "int32" if attrs["return_indices"] else dtypes[0]


def _spell_non_max_suppression(*operands: str, **attrs: Any) -> str:
    unwrap = ".astuple()" * bool(attrs.get("return_indices", True))
    return python_call("relay.vision.non_max_suppression", *operands, **attrs) + unwrap


SPECS = [
    Operator(
        "vision.get_valid_counts",
        _get_valid_counts,
        _draw_get_valid_counts,
        WIDE_FLOATS,
        result_dtype=lambda dtypes, _: ("int32", dtypes[0], "int32"),
        spell=_spell_get_valid_counts,
    ),
    Operator(
        "vision.non_max_suppression",
        _non_max_suppression,
        _draw_non_max_suppression,
        WIDE_FLOATS,
        result_dtype=_suppression_dtypes,
        spell=_spell_non_max_suppression,
    ),
]
