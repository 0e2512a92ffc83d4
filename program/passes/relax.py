"""Relax's passes. Every one of them runs at any opt level."""

from functools import partial
from typing import Any

from program.case import Config
from program.choices import Choices
from program.ir import RELAX, Program
from program.operators.spec import literal, require
from program.passes.spec import REWRITES, Draw, Options, Pass, transform_in, with_options
from program.passes.traits import Trait
from program.types import tensors

_LAYOUTS = {
    "relax.nn.conv1d": (("NWC", "OWI"), ("NWC", "WIO"), ("NCW", "OIW")),
    "relax.nn.conv2d": (("NHWC", "OHWI"), ("NHWC", "HWIO"), ("NCHW", "OIHW"), ("NCHW4c", "OIHW4o")),
    "relax.nn.conv3d": (("NDHWC", "ODHWI"), ("NDHWC", "DHWIO"), ("NCDHW", "OIDHW")),
}
_PATTERNS = {
    "matmul_bias": 'relax.dpl.make_fused_bias_activation_pattern("relax.matmul", with_bias=True)',
    "conv2d_relu": 'relax.dpl.make_fused_bias_activation_pattern("relax.nn.conv2d", False, "relax.nn.relu")',
    "add": 'relax.dpl.is_op("relax.add")(relax.dpl.wildcard(), relax.dpl.wildcard())',
}
_options = partial(with_options, dialect=RELAX)
_transform = partial(transform_in, RELAX)


def _spec(name: str, draw: Draw | str | None = None, **facts: Any) -> Pass:
    return Pass(name, draw or _transform(name), **facts)


def _draw_layouts(choices: Choices, program: Program) -> str:
    wanted = {name: choices.pick(options) for name, options in _LAYOUTS.items() if name in program.operators}
    require(bool(wanted), "there is no convolution")
    return _transform("ConvertLayout", literal(wanted))


def _draw_patterns(choices: Choices, _: Program) -> str:
    patterns = ", ".join(f'("acme.{name}", {_PATTERNS[name]})' for name in choices.subset(list(_PATTERNS), 1))
    options = {"bind_constants": False} if choices.chance(0.5) else {}
    return _transform("FuseOpsByPattern", f"[{patterns}]", **options)


def _normalizes_in_mode(training: bool, _: Options, program: Program, __: Config) -> bool:
    """These passes are documented to impose their mode on every `batch_norm`."""
    calls = (node for node in program.nodes if node.name == "relax.nn.batch_norm")
    return all(bool(call.attrs.get("training", True)) == training for call in calls)


def _has_float_layers(_: Options, program: Program, __: Config) -> bool:
    """The pass is documented to take float32 alone. Integers may be there, but in no layer that it casts."""
    layers = (node for node in program.nodes if node.name.startswith(("relax.matmul", "relax.nn.conv")))
    return all(tensor.dtype == "float32" for layer in layers for tensor in tensors(layer.type))


def _draw_depth(choices: Choices) -> Options:
    return {"relax.FuseOps.max_depth": choices.integer(1, 4)} if choices.chance(0.2) else {}


_FOR_INFERENCE = partial(_normalizes_in_mode, False)

RELAX_PASSES = [
    _spec("CanonicalizeBindings", weight=3),
    _spec("EliminateCommonSubexpr", _options("EliminateCommonSubexpr", call_only=(False, True))),
    _spec("DeadCodeElimination"),
    _spec("FoldConstant", weight=3),
    _spec("Normalize", changes=False, weight=1),
    _spec(
        "TopologicalSort",
        _options(
            "TopologicalSort",
            order=("depth-first", "breadth-first"),
            direction=("from-inputs", "from-outputs"),
        ),
    ),
    _spec("ToNonDataflow", weight=1),
    _spec(
        "ConvertToDataflow", _options("ConvertToDataflow", min_size=(2, 1)), prepared_by=("ToNonDataflow",)
    ),
    _spec("LambdaLift", removes=Trait.CLOSURES),
    _spec("InlinePrivateFunctions", refuses=Trait.RECURSION),
    _spec("ExpandTupleArguments"),
    _spec("RemoveUnusedParameters"),
    _spec("RemoveUnusedOutputs"),
    _spec("DecomposeOpsForInference", suits=_FOR_INFERENCE),
    _spec("DecomposeOpsForTraining", suits=partial(_normalizes_in_mode, True), weight=1),
    _spec("FoldBatchnormToConv2D", suits=_FOR_INFERENCE),
    _spec("CombineParallelMatmul", weight=3),
    _spec("AdjustMatmulOrder", weight=3),
    _spec("ExpandMatmulOfSum"),
    _spec("ReorderTakeAfterMatmul"),
    _spec("ReorderPermuteDimsAfterConcat"),
    _spec("FuseTransposeMatmul", weight=3),
    _spec("RemoveRedundantReshape"),
    _spec("ConvertLayout", _draw_layouts, weight=6, probe=_transform("ConvertLayout", "{}")),
    _spec(
        "ToMixedPrecision",
        refuses=Trait.OTHER_FLOATS,
        suits=_has_float_layers,
        adds=REWRITES | Trait.OTHER_FLOATS,
        weight=3,
    ),
    _spec("FastMathTransform", weight=1),
    _spec("DataflowUseInplaceCalls", weight=4),
    _spec("FuseOpsByPattern", _draw_patterns),
    _spec("LegalizeOps", adds=REWRITES | Trait.LEGALIZED, weight=1),
    _spec(
        "AnnotateTIROpPattern",
        needs=Trait.LEGALIZED,
        adds=Trait.PATTERNED,
        prepared_by=("LegalizeOps",),
        weight=1,
    ),
    _spec(
        "FuseOps",
        _options("FuseOps", fuse_opt_level=(-1, 0, 1, 2, 3)),
        context=_draw_depth,
        needs=Trait.PATTERNED,
        adds=REWRITES | Trait.GROUPED,
        prepared_by=("AnnotateTIROpPattern",),
    ),
    _spec("FuseTIR", needs=Trait.GROUPED, prepared_by=("FuseOps",)),
    _spec("RewriteDataflowReshape", needs=Trait.LEGALIZED, prepared_by=("LegalizeOps",), weight=1),
]
