"""Offloading to a made-up compiler. It has no code generator, so its functions are inlined before a run."""

from __future__ import annotations

from program.choices import Choices
from program.ir import Kind, Program
from program.operators.spec import literal, require
from program.passes.spec import REWRITES, Pass, transform, with_options
from program.passes.traits import FUNCTIONAL, Trait

_COMPILER = "toy"
_PATTERNS = "relay.dataflow_pattern"
# A cut between such a call and its field 0 would leave the other fields in use.
_UNSUITED = FUNCTIONAL | Trait.TRAINING_OUTPUTS
_OFFLOADED = Trait.PARTITIONS | Trait.COMPOSITES


def _pattern(choices: Choices, program: Program, index: int, depth: int) -> str:
    node = program.nodes[index]
    if node.kind is Kind.CONST and choices.chance(0.5):
        return f"{_PATTERNS}.is_constant()"
    if node.kind is not Kind.CALL or depth == 0:
        return f"{_PATTERNS}.wildcard()"
    operands = (_pattern(choices, program, arg, choices.integer(0, depth - 1)) for arg in node.args)
    return f"{_PATTERNS}.is_op({literal(node.name)})({', '.join(operands)})"


def _draw_composites(choices: Choices, program: Program) -> str:
    require(bool(program.calls), "there is no call to match")
    roots = choices.shuffled(program.calls)[: choices.integer(1, 2)]
    table = (
        f'("{_COMPILER}.pattern{number}", {_pattern(choices, program, root, depth=3)})'
        for number, root in enumerate(roots)
    )
    return transform("MergeComposite", f"[{', '.join(table)}]")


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
