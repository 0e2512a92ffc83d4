"""Passes that change the arithmetic. `oracles/lossy.py` says what each may cost."""

from __future__ import annotations

from program.case import Config
from program.ir import Program
from program.passes.spec import REWRITES, Options, Pass, with_options
from program.passes.traits import FUNCTIONAL, Trait

_KEEP_OUTPUTS = "relay.ToMixedPrecision.keep_orig_output_dtype"


def _mixes_quietly(options: Options, _: Program, config: Config) -> bool:
    """By default the outputs change their dtype, and mode 0 is a request to fail on most operators."""
    return bool(dict(config.options).get(_KEEP_OUTPUTS)) and options.get("missing_op_mode") != 0


PASSES = [
    Pass("FastMath", level=4),
    Pass(
        "ToMixedPrecision",
        with_options(
            "ToMixedPrecision",
            mixed_precision_type=("float16", "float16", "bfloat16"),
            missing_op_mode=(1, 2),
        ),
        weight=4,
        context=lambda _: {_KEEP_OUTPUTS: True},
        # It is documented for float32 graphs, and says that it casts only tensors and tuples.
        refuses=FUNCTIONAL | Trait.OTHER_FLOATS | Trait.QNN,
        suits=_mixes_quietly,
        adds=REWRITES | Trait.OTHER_FLOATS,
    ),
    Pass(
        "FakeQuantizationToInteger",
        with_options(
            "FakeQuantizationToInteger", use_qat=(False, False, True), optional_qnn_ops=(None, ["nn.softmax"])
        ),
        weight=4,
        suits=lambda options, *_: not options.get("hard_fail"),  # a request to fail where no rule applies
    ),
    # Both are Legalize with another table of rules.
    Pass(
        "qnn.Legalize",
        "relay.qnn.transform.Legalize()",
        traced_as=("Legalize",),
        level=1,
        needs_target=True,
        removes=Trait.QNN_LEGALIZED,
    ),
    Pass(
        "qnn.CanonicalizeOps",
        "relay.qnn.transform.CanonicalizeOps()",
        traced_as=("Legalize",),
        level=1,
        needs_target=True,
        removes=Trait.QNN_CANONICAL,
    ),
]
