"""Operators that passes put into a module: fast approximations and annotations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from program.operators import activations, elementwise
from program.operators.site import Draft, Site
from program.operators.spec import Operator, literal, python_call
from program.operators.variants import spec_in
from program.types import DTYPES, SIGNED, float_limits


def _spell_bare(name: str, *arguments: str) -> str:
    return python_call("relay.Call", f"tvm.ir.Op.get({literal(name)})", *arguments)


def _approximation(name: str, exact: Operator, **facts: Any) -> Operator:
    """It may always stray as far as the exact operator may under `FastMath`."""

    def reference(x: np.ndarray, *, dtypes: Sequence[str]) -> Any:
        return exact.reference(x, **exact.keywords({}, dtypes))

    def scale(x: np.ndarray, *, dtypes: Sequence[str], **attrs: Any) -> Any:
        size = np.maximum(np.abs(exact.reference(x, **exact.keywords(attrs, dtypes))), 1)
        return size * (1 + exact.fast_math / (exact.rounding * float(float_limits(dtypes[0]).eps)))

    usual: dict[str, Any] = {
        "reference": reference,
        "spell": lambda x: _spell_bare(name, f"[{x}]"),
        "family": "",
    }
    return replace(exact, name=name, scale=scale, **(usual | facts))


def _draw_cast_hint(site: Site) -> Draft:
    return [site.tensor()], {"dtype": site.choices.pick(SIGNED)}


def _spell_cast_hint(x: str, dtype: str) -> str:
    attrs = python_call("tvm.ir.make_node", literal("relay.attrs.CastHintAttrs"), dtype=dtype)
    return _spell_bare("annotation.cast_hint", f"[{x}]", attrs)


_SOFTMAX = spec_in(activations, "nn.softmax")

SPECS = [
    *(_approximation(f"fast_{name}", spec_in(elementwise, name)) for name in ("erf", "exp", "tanh")),
    _approximation(
        "nn.fast_softmax", _SOFTMAX, reference=_SOFTMAX.reference, spell=None, family=_SOFTMAX.family
    ),
    *(
        Operator(
            f"annotation.{name}", lambda x: x, lambda site: ([site.tensor()], {}), DTYPES, elementwise=True
        )
        for name in ("stop_fusion", "checkpoint")
    ),
    # The dtype is a note for the quantizer. Nothing is cast.
    Operator(
        "annotation.cast_hint",
        lambda x, dtype: x,
        _draw_cast_hint,
        DTYPES,
        result_dtype=lambda dtypes, _: dtypes[0],
        spell=_spell_cast_hint,
        elementwise=True,
    ),
]
