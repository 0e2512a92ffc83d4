"""Passes that change the arithmetic. `oracles/lossy.py` says what each may cost."""

from typing import Any

from program.case import Config
from program.choices import Choices
from program.ir import Kind, Program
from program.operators.spec import python_call
from program.passes.spec import REWRITES, Options, Pass, with_options
from program.passes.traits import BEYOND_DATAFLOW, FUNCTIONAL, Trait

_KEEP_OUTPUTS = "relay.ToMixedPrecision.keep_orig_output_dtype"
_QUANTIZED_LAYERS = ("nn.conv1d", "nn.conv2d", "nn.dense", "nn.batch_matmul")


def _mixes_quietly(options: Options, _: Program, config: Config) -> bool:
    """By default the outputs change their dtype, and mode 0 is a request to fail on most operators."""
    return bool(dict(config.options).get(_KEEP_OUTPUTS)) and options.get("missing_op_mode") != 0


def _is_float_model(_: Options, program: Program, config: Config) -> bool:
    """It is documented to take a model of floats, with its parameters."""
    weights = (program.nodes[node.args[1]] for node in program.nodes if node.name in _QUANTIZED_LAYERS)
    return all(
        getattr(node.type, "dtype", "") == "float32"
        and (node.kind is Kind.CONST or (node.kind is Kind.VAR and node.name in config.bound))
        for node in weights
    )


def _quantization(**options: Any) -> str:
    # The default way to scale weights calls a function that NumPy 2 no longer has.
    settings = python_call("relay.quantize.qconfig", weight_scale="max", skip_conv_layers=[], **options)
    return f"with {settings}:\n    mod = relay.quantize.quantize(mod)"


def _draw_quantization(choices: Choices, _: Program) -> str:
    options = {
        "skip_dense_layer": False,
        "rounding": "TONEAREST",
        "round_for_shift": False,
        "global_scale": 4.0,
    }
    return _quantization(**{name: options[name] for name in sorted(choices.subset(list(options)))})


PASSES = [
    Pass(
        "quantize",
        _draw_quantization,
        is_pass=False,
        is_statement=True,
        weight=1,  # it builds a kernel for each weight
        probe=_quantization(),
        refuses=BEYOND_DATAFLOW | Trait.LETS | Trait.ANY | Trait.REWRITTEN | Trait.OTHER_FLOATS | Trait.QNN,
        suits=_is_float_model,
        adds=REWRITES | Trait.UNJUDGED,
    ),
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
            "FakeQuantizationToInteger", use_qat=(False, True), optional_qnn_ops=(None, ["nn.softmax"])
        ),
        weight=4,
        followed_by=("qnn.CanonicalizeOps",),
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
