"""Offloading to a made-up compiler. It has no code generator, so its functions are inlined before a run."""

from program.choices import Choices
from program.ir import Program
from program.operators.spec import literal, require
from program.passes.patterns import draw_table
from program.passes.spec import REWRITES, Pass, transform, with_options
from program.passes.traits import FUNCTIONAL, WITHOUT_PATTERN, Trait

_COMPILER = "toy"
# A cut between such a call and its field 0 would leave the other fields in use.
_UNSUITED = FUNCTIONAL | Trait.TRAINING_OUTPUTS
_OFFLOADED = Trait.PARTITIONS | Trait.COMPOSITES


def _draw_composites(choices: Choices, program: Program) -> str:
    return transform("MergeComposite", draw_table(choices, program, _COMPILER))


def _collage(table: str, depth: int, cost: int) -> str:
    """Collage needs a compiler that is a kind of target, and TVM's example is one."""
    depths = {"relay.collage.tvm_max_depth": depth, "relay.collage.byoc_max_depth": depth}
    return (
        f'relay.op.contrib.register_pattern_table("example_target_hook", lambda: {table})\n'
        f"with tvm.transform.PassContext(config={literal(depths)}) as context:\n"
        '    targets = [tvm.target.Target("llvm"), tvm.target.Target("example_target_hook")]\n'
        "    compilation = tvm.target.make_compilation_config(context, targets)\n"
        f'    costs = relay.collage.MockCostEstimator({{"llvm": 2, "example_target_hook": {cost}}})\n'
        "    mod = relay.transform.CollagePartition(compilation, costs)(mod)"
    )


def _draw_collage(choices: Choices, program: Program) -> str:
    table = draw_table(choices, program, "example_target_hook")
    return _collage(table, choices.integer(1, 4), choices.pick((1, 1, 3)))


def _draw_registration(choices: Choices, program: Program) -> str:
    require(bool(program.calls), "there is no call to offload")
    supported = sorted(choices.subset(sorted(set(program.operators)), at_least=1))
    register = f'tvm.ir.register_op_attr(name, "target.{_COMPILER}", lambda call: True)'
    return f"[{register} for name in {literal(supported)}] and mod"


def _draw_annotation(choices: Choices, _: Program) -> str:
    options = {"include_non_call_ops": False} if choices.chance(0.3) else {}
    return transform("AnnotateTarget", literal([_COMPILER]), **options)


PASSES = [
    Pass(
        "MergeComposite",
        _draw_composites,
        probe=transform("MergeComposite", "[]"),
        refuses=_UNSUITED,
        adds=REWRITES | Trait.COMPOSITES,
    ),
    Pass(
        "AnnotateTarget",
        _draw_annotation,
        traced_as=("AnnotateTargetFunc",),
        refuses=_UNSUITED,
        accepts=Trait.COMPOSITES,
        adds=REWRITES | Trait.ANNOTATED,
        prepared_by=("RegisterOperators", "MergeComposite"),
    ),
    Pass(
        "MergeCompilerRegions",
        needs=Trait.ANNOTATED,
        accepts=Trait.ANNOTATED | Trait.COMPOSITES,
        prepared_by=("AnnotateTarget",),
    ),
    Pass(
        "PartitionGraph",
        with_options("PartitionGraph", mod_name=("default", "default", "net"), bind_constants=(True, False)),
        weight=3,
        needs=Trait.ANNOTATED,
        accepts=Trait.ANNOTATED | Trait.COMPOSITES,
        adds=REWRITES | Trait.PARTITIONS,
        removes=Trait.ANNOTATED,
        prepared_by=("MergeCompilerRegions", "AnnotateTarget"),
    ),
    Pass(
        "OutlineCompilerFunctionsWithExistingGlobalSymbols",
        with_options("OutlineCompilerFunctionsWithExistingGlobalSymbols", compiler_filter=("", _COMPILER)),
        traced_as=("OutlineCompilerFunctions",),
        needs=Trait.EMBEDDED_PARTITIONS,
        accepts=Trait.EMBEDDED_PARTITIONS | _OFFLOADED,
        adds=Trait.UNTYPED | Trait.PARTITIONS,
        removes=Trait.EMBEDDED_PARTITIONS,
        prepared_by=("Inline",),
    ),
    Pass(
        "MarkCompilerFunctionsAsExtern",
        with_options("MarkCompilerFunctionsAsExtern", compiler_filter=("", _COMPILER)),
        needs=Trait.PARTITIONS,
        refuses=Trait.QNN,  # whose scales may have become parameters, and would stay so
        accepts=_OFFLOADED,
        adds=Trait.UNTYPED | Trait.EXTERN | Trait.GLOBALS,
        removes=Trait.PARTITIONS,
        prepared_by=("PartitionGraph",),
    ),
    Pass(
        "InlineCompilerFunctionsBoundTo",
        # The list is read from the module as it is by then, so this cannot be a part of a `Sequential`.
        "relay.transform.InlineCompilerFunctionsBoundTo("
        '[name for name, f in mod.functions.items() if f.attrs and "Compiler" in f.attrs])(mod)',
        is_pass=False,
        needs=Trait.PARTITIONS,
        accepts=_OFFLOADED,
        adds=REWRITES | Trait.UNTYPED,
        removes=Trait.PARTITIONS,
        prepared_by=("PartitionGraph",),
    ),
    Pass(
        "CollagePartition",
        _draw_collage,
        is_pass=False,
        is_statement=True,
        weight=3,
        probe=_collage("[]", 2, 1),
        # Its design leaves what runs before it to a build: no lets, and no operator without a fusion pattern.
        refuses=_UNSUITED | WITHOUT_PATTERN | Trait.LETS | Trait.BRANCHES | Trait.GLOBALS | Trait.ANY,
        adds=REWRITES | Trait.UNTYPED | Trait.DEVICES | Trait.PARTITIONS | Trait.COMPOSITES | Trait.UNJUDGED,
    ),
]

HELPERS = [
    Pass(
        "RegisterOperators",
        _draw_registration,
        is_pass=False,
        refuses=Trait.REGISTERED,
        accepts=Trait.COMPOSITES | Trait.UNTYPED,
        adds=Trait.REGISTERED,
    ),
    Pass(
        "UnmarkExtern",
        'tvm.IRModule({name: f.without_attr("Extern") for name, f in mod.functions.items()})',
        is_pass=False,
        needs=Trait.EXTERN,
        accepts=Trait.EXTERN | Trait.COMPOSITES,
        adds=Trait.UNTYPED,
        removes=Trait.EXTERN,
    ),
]
