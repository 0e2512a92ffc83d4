"""The pass registry: every module in this package may list its specs in `PASSES`.

Steps that are no passes of TVM's, but set one up or undo it, are listed in `HELPERS`.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

from program.case import Config, Step, can_execute
from program.choices import Choices
from program.devices import is_workable
from program.discovery import listed_for
from program.ir import RELAY, Kind, Node, Program
from program.operators.quantized_levels import QNN_LOWERING
from program.passes.spec import Pass, options_in
from program.passes.traits import BEYOND_DATAFLOW, STAGES, Trait, traits_of

# The step that rids a module of each trait. Earlier ones go first.
REMEDIES = {
    Trait.UNTYPED: "InferType",
    Trait.CONTINUATIONS: "un_cps",
    Trait.ANNOTATED: "PartitionGraph",
    Trait.EMBEDDED_PARTITIONS: "OutlineCompilerFunctionsWithExistingGlobalSymbols",
    Trait.PARTITIONS: "InlineCompilerFunctionsBoundTo",
    Trait.EXTERN: "UnmarkExtern",
    Trait.FUSED: "DefuseOps",
    Trait.COMPOSITES: "DefuseOps",
    Trait.QNN_LEGALIZED: "qnn.Legalize",
    Trait.QNN_CANONICAL: "qnn.CanonicalizeOps",
    Trait.NORMALIZATIONS: "SimplifyInference",
    Trait.TRAINING_OUTPUTS: "SimplifyInference",
    Trait.SHARING: "ToANormalForm",
}
_REFUSED_BY = {
    "graph": STAGES | BEYOND_DATAFLOW | Trait.ANY,
    "aot": STAGES | BEYOND_DATAFLOW | Trait.ANY,
    "vm": STAGES | Trait.LIFTED,
}
_ONLY_LEGALIZED = "nn.conv2d_backward_weight"  # and the debug executor does not legalize
_FAMILIES = (
    ("PrintAndParse", "AnnotateSpans"),
    ("FoldScaleAxis", "BackwardFoldScaleAxis", "ForwardFoldScaleAxis"),
    (
        "BatchingOps",
        "CombineParallelConv2D",
        "CombineParallelConv2d",
        "CombineParallelDense",
        "CombineParallelBatchMatmul",
    ),
    ("AlterOpLayout", "ConvertLayout"),
    ("SimplifyExpr", "SimplifyExprPostAlterOp"),
    ("Inline", "InlineGlobals"),
    ("qnn.CanonicalizeOps", "QnnCanonicalize"),
    ("qnn.Legalize", "QnnLegalize"),
    ("FirstOrderGradient", "gradient"),
)
_STRUCTURAL = (
    *(
        "PrintAndParse",
        "SaveAndLoad",
        "ToANormalForm",
        "ToBasicBlockNormalForm",
        "ToGraphNormalForm",
        "ToCPS",
    ),
    "DataflowUseInplaceCalls",
    *("PartialEvaluate", "DeadCodeElimination", "Inline", "LambdaLift", "EtaExpand", "Defunctionalization"),
    *(
        "MergeComposite",
        "AnnotateTarget",
        "MergeCompilerRegions",
        "PartitionGraph",
        "PlanDevices",
        "DivToMul",
    ),
    *("EliminateCommonSubexpr", "ToMixedPrecision", "FlexibleShapeDispatch", "DefuseOps"),
    *("CanonicalizeBindings", "TopologicalSort", "ConvertToDataflow", "ToNonDataflow", "Normalize"),
    *("InlinePrivateFunctions", "ExpandTupleArguments", "RemoveUnusedParameters", "RemoveUnusedOutputs"),
    *("FuseOpsByPattern", "FuseTIR", "StaticPlanBlockMemory", "KillAfterLastUse", "VMShapeLower"),
)
_EMPTY = Program((Node(Kind.TUPLE), Node(Kind.FUNCTION, (0,))), {"main": 1})


def passes(dialect: str = RELAY) -> dict[str, Pass]:
    return listed_for(dialect, __name__, "PASSES")


def spec_of(name: str, dialect: str = RELAY) -> Pass | None:
    """The spec of any step that can be drawn."""
    return passes(dialect).get(name) or listed_for(dialect, __name__, "HELPERS").get(name)


def is_legal(config: Config, program: Program) -> bool:
    """Whether each step, and then the executor, gets a module of the kind that it is meant for."""
    traits = traits_after(config, program)
    return (
        traits is not None
        and can_execute(config.executor, program)
        and is_workable(config)
        and not (config.executor == "debug" and _ONLY_LEGALIZED in program.operators)
        and set(missing_lowering(config, program)) <= set(config.required)
        and not executor_obstacles(config, traits, program)
    )


def missing_lowering(config: Config, program: Program) -> tuple[str, ...]:
    """Some operators have no kernels, and the passes that lower them are documented to start at level 1."""
    if not config.executor or config.opt_level > 0:
        return ()
    has_qnn = bool(Trait.QNN & traits_of(program))
    return QNN_LOWERING * has_qnn + ("Legalize",) * (_ONLY_LEGALIZED in program.operators)


def pass_family(name: str | None) -> str | None:
    """Passes that run the same code share a family, so that their faults count once."""
    return next((family[0] for family in _FAMILIES if name in family), name)


def ignores_operators(family: str) -> bool:
    """Whether a pass has no code of its own for each operator. Of one that we do not know, it may have."""
    return is_low_level(family) or family in _STRUCTURAL


def is_low_level(name: str) -> bool:
    """Whether a pass works on kernels."""
    return name.startswith(("tir.", "tirx.", "s_tir."))


def traits_after(config: Config, program: Program) -> Trait | None:
    """What the steps leave, or None if one of them gets a module that it is not meant for."""
    traits = traits_of(program)
    for spec, step in _running(config, program):
        if spec.obstacles(traits) or (spec.needs_target and not config.targeted):
            return None
        if config.checked and not spec.keeps_type:
            return None
        if spec.suits and not spec.suits(options_in(step.source), program, config):
            return None
        traits = spec.after(traits)
    return traits


def executor_obstacles(config: Config, traits: Trait, program: Program) -> Trait:
    """Those of the `traits_after` the steps that are the steps' doing. `can_execute` judges the program."""
    if config.executor is None:
        return traits & Trait.CONTINUATIONS  # `main` would not fit its inputs
    # The program may have had the same trait, in a function that is never called.
    added = reduce(lambda so_far, each: each[0].after(so_far), _running(config, program), Trait.NONE)
    return traits & (added | ~traits_of(program)) & _REFUSED_BY.get(config.executor, STAGES)


def _running(config: Config, program: Program) -> Iterator[tuple[Pass, Step]]:
    for step in config.steps:
        if (spec := spec_of(step.name, program.dialect)) and not spec.is_skipped(config):
            yield spec, step


def appended(config: Config, spec: Pass, step: Step) -> Config:
    """The config with one more step, which runs at any opt level and has the scope that it needs."""
    is_gated = spec.level > 0 and (spec.is_sequence or (config.sequential and spec.is_pass))
    return replace(
        config,
        steps=(*config.steps, step),
        required=tuple(dict.fromkeys(config.required + spec.tvm_names * is_gated)),
        targeted=config.targeted or spec.needs_target,
    )


def runnable(config: Config, program: Program, executor: str) -> Config | None:
    """The config on this executor, with steps added that undo fusion, partitioning and so on, if any do."""
    config = replace(config, executor=executor)
    config = replace(
        config, required=tuple(dict.fromkeys(config.required + missing_lowering(config, program)))
    )
    for _ in range(2 * len(REMEDIES)):
        traits = traits_after(config, program)
        if traits is None or not (obstacles := executor_obstacles(config, traits, program)):
            break
        spec = remedy_for(obstacles)
        if spec and traits & Trait.UNTYPED:
            spec = remedy_for(Trait.UNTYPED)
        if spec is None:
            break
        config = appended(config, spec, _plainest(spec))
    return config if is_legal(config, program) else None


def remedy_for(obstacles: Trait) -> Pass | None:
    return next((spec_of(name) for trait, name in REMEDIES.items() if trait in obstacles), None)


def probe(name: str, dialect: str = RELAY) -> tuple[Step, ...]:
    """Steps that work on any small static program inside a target's scope, if TVM has the pass at all."""
    return (_plainest(passes(dialect)[name]),)


def _plainest(spec: Pass) -> Step:
    if spec.probe:
        return Step(spec.name, spec.probe, spec.is_pass, spec.is_statement)
    return spec.step(Choices(lambda lowest, _: lowest), _EMPTY)
