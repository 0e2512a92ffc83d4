"""Passes that rewrite the calls of a graph into others."""

from program.case import Config
from program.choices import Choices
from program.ir import Program
from program.operators.spec import literal
from program.passes.spec import REWRITES, Options, Pass, transform, with_options
from program.passes.traits import WITHOUT_PATTERN, Trait
from program.types import tensors

_BRANCHES = (3, 2, 2, 4)
_COMBINERS = ("CombineParallelConv2d", "CombineParallelDense", "CombineParallelBatchMatmul")
_FOLDERS = ("BackwardFoldScaleAxis", "ForwardFoldScaleAxis", "FoldConstant")
_LATER = ("AlterOpLayout", "AlterOpLayout", "SimplifyExpr")
# A build runs its passes on the `main` of a partitioned module too.
_OFFLOADED = Trait.PARTITIONS


def _draw_elimination(choices: Choices, program: Program) -> str:
    if not (program.calls and choices.chance(0.25)):
        return transform("EliminateCommonSubexpr")
    operator = f"relay.op.get({literal(choices.pick(program.operators))})"
    return transform("EliminateCommonSubexpr", f"lambda e: isinstance(e, relay.Call) and e.op == {operator}")


def _fewest_arguments(program: Program) -> int:
    """A piece has two inputs and an output. A dynamic tensor brings its sizes and strides as arguments."""
    types = (tensor for node in program.nodes for tensor in tensors(node.type))
    return 3 * max((1 + 2 * len(tensor.shape) for tensor in types if not tensor.is_static), default=1)


def _draw_split(choices: Choices, program: Program) -> str:
    limit = 0 if choices.chance(0.05) else _fewest_arguments(program) + choices.pick((0, 0, 1, 2, 4))
    return transform("SplitArgs", max_function_args=limit)


def _leaves_room(options: Options, program: Program, _: Config) -> bool:
    return not 0 < options.get("max_function_args", 0) < _fewest_arguments(program)


def _draw_depth(choices: Choices) -> Options:
    return {"relay.FuseOps.max_depth": choices.integer(1, 4)} if choices.chance(0.2) else {}


PASSES = [
    Pass("SimplifyExpr", weight=5, accepts=_OFFLOADED),
    Pass(
        "SimplifyInference",
        removes=Trait.NORMALIZATIONS | Trait.TRAINING_OUTPUTS,
        followed_by=("FoldScaleAxis", "SimplifyExpr"),
    ),
    Pass("CanonicalizeOps", level=3, accepts=_OFFLOADED),
    Pass("CanonicalizeCast", level=3, refuses=WITHOUT_PATTERN, accepts=_OFFLOADED),
    Pass("EliminateCommonSubexpr", _draw_elimination, level=3, accepts=_OFFLOADED),
    Pass("FoldConstant", with_options("FoldConstant", fold_qnn=(False, True)), level=2, accepts=_OFFLOADED),
    Pass("DivToMul"),
    Pass("FoldExplicitPadding", weight=3, traced_as=(" FoldExplicitPadding",)),  # the space is TVM's
    Pass("FlattenAtrousConv"),
    Pass("DynamicToStatic", weight=3, level=2, keeps_type=False),
    Pass("ForwardFoldScaleAxis", level=3),
    Pass("BackwardFoldScaleAxis", level=3),
    Pass("FoldScaleAxis", traced_as=_FOLDERS, level=3, is_sequence=True, followed_by=_LATER),
    Pass(
        "CombineParallelConv2D",
        with_options("CombineParallelConv2D", min_num_branches=_BRANCHES),
        traced_as=("CombineParallelConv2d",),
        followed_by=_LATER,
        level=4,
        refuses=WITHOUT_PATTERN,
    ),
    Pass(
        "CombineParallelDense",
        with_options("CombineParallelDense", min_num_branches=_BRANCHES, to_batch=(True, False)),
        followed_by=_LATER,
        level=4,
        refuses=WITHOUT_PATTERN,
    ),
    Pass(
        "CombineParallelBatchMatmul",
        with_options("CombineParallelBatchMatmul", min_num_branches=_BRANCHES),
        level=4,
        refuses=WITHOUT_PATTERN,
    ),
    Pass(
        "BatchingOps",
        traced_as=_COMBINERS,
        level=4,
        is_sequence=True,
        refuses=WITHOUT_PATTERN,
        followed_by=_LATER,
    ),
    Pass("SplitArgs", _draw_split, level=1, suits=_leaves_room),
    Pass(
        "FuseOps",
        with_options("FuseOps", fuse_opt_level=(-1, 0, 1, 2, 3)),
        weight=3,
        context=_draw_depth,
        refuses=WITHOUT_PATTERN,
        adds=REWRITES | Trait.FUSED,
        built_share=0.5,  # a kernel that no schedule takes shows only when it is lowered
    ),
    Pass(
        "DefuseOps",
        level=3,
        # It is the inverse of FuseOps, and takes any function literal for a kernel with no free variables.
        refuses=Trait.CLOSURES,
        accepts=Trait.FUSED | Trait.COMPOSITES,
        removes=Trait.FUSED | Trait.COMPOSITES,
        prepared_by=("FuseOps",),
    ),
]
