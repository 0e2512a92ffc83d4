"""Discrete Fourier transforms, of a whole axis and of overlapping frames."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from program.operators.movement import NOT_SCALAR, require_same
from program.operators.sampling import WIDE_FLOATS, single_precision
from program.operators.site import Draft, Site
from program.operators.spec import Operator, literal, python_call, require
from program.operators.windows import windows


def _angle_error(magnitudes: np.ndarray, dtype: str) -> float:
    """Over n elements the angles reach 2 pi n, and each term is off by the rounding of its angle."""
    return float(magnitudes.sum(-1).max()) * 2 * math.pi * magnitudes.shape[-1] * single_precision(dtype)


def _dft(real: np.ndarray, imaginary: np.ndarray, inverse: Any = False, *, dtypes: Sequence[str]) -> Any:
    require_same(dtypes)
    require(real.shape == imaginary.shape and real.ndim > 0, "the parts differ or have no axis")
    result = (np.fft.ifft if inverse else np.fft.fft)(real + 1j * imaginary)
    return result.real, result.imag


def _dft_error(real: np.ndarray, imaginary: np.ndarray, inverse: Any, dtypes: Sequence[str]) -> float:
    return _angle_error(np.hypot(real, imaginary), dtypes[0]) / (real.shape[-1] if inverse else 1)


def _draw_dft(site: Site) -> Draft:
    real = site.tensor(rank=NOT_SCALAR)
    return [real, site.tensor(real.dtype, shape=real.shape)], {"inverse": site.choices.chance(0.5)}


def _frames(x: np.ndarray, window: np.ndarray, n_fft: int, hop_length: int) -> np.ndarray:
    return windows(x, (n_fft,), (hop_length,), (1,)) * window


def _stft(
    x: np.ndarray,
    window: np.ndarray,
    *,
    n_fft: int,
    hop_length: int,
    win_length: int,
    normalized: Any = False,
    onesided: Any = True,
    dtypes: Sequence[str],
) -> np.ndarray:
    """`normalized` keeps the energy, as in PyTorch."""
    require(x.ndim in (1, 2) and window.shape == (win_length,), "wrong rank or window")
    require(win_length == n_fft, "where a shorter window lies in the frame is not documented")
    transform = np.fft.rfft if onesided else np.fft.fft
    frames = _frames(x, window.astype(np.float64), n_fft, hop_length)
    spectra = transform(frames, norm="ortho" if normalized else None).swapaxes(-1, -2)
    return np.stack([spectra.real, spectra.imag], -1)


def _stft_error(
    x: np.ndarray, window: np.ndarray, *, n_fft: int, hop_length: int, dtypes: Sequence[str], **_: object
) -> float:
    return _angle_error(np.abs(_frames(x, window, n_fft, hop_length)), dtypes[0])


def _draw_stft(site: Site) -> Draft:
    choices = site.choices
    data = site.tensor(rank=1 if choices.chance(0.08) else 2, where=lambda shape: shape[-1] > 3)
    length = choices.integer(1, min(data.shape[-1] - 1, 9))
    return [data, site.tensor(data.dtype, shape=(length,))], {
        "n_fft": length,
        "hop_length": choices.integer(1, 3),
        "win_length": length,
        "normalized": choices.chance(0.4),
        "onesided": not choices.chance(0.4),
    }


def _spell_stft(x: str, window: str, n_fft: int, **attrs: Any) -> str:
    return python_call("relay.stft", x, literal(n_fft), window={"python": window}, **attrs)


SPECS = [
    Operator(
        "dft",
        _dft,
        _draw_dft,
        WIDE_FLOATS,
        spell=lambda *parts, **attrs: python_call("relay.dft", *parts, **attrs) + ".astuple()",
        rounding=1,
        scale=_dft_error,
    ),
    Operator("stft", _stft, _draw_stft, WIDE_FLOATS, spell=_spell_stft, rounding=1, scale=_stft_error),
]
