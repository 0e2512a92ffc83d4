"""Passes over the language: normal forms, functions and evaluation."""

from program.case import Config
from program.choices import Choices
from program.ir import Program
from program.passes.spec import REWRITES, Options, Pass, replacing_main, transform, with_options
from program.passes.traits import BEYOND_DATAFLOW, NEED_NEIGHBOURS, Trait, traits_of

_FUNCTIONS = Trait.CLOSURES | Trait.STORED_FUNCTIONS
_MODULE_PASS = REWRITES | Trait.UNTYPED  # only function passes end with InferType
_NAMES_ALL = Trait.REWRITTEN | Trait.UNTYPED | Trait.LETS
_BINDS_FUNCTIONS = {Trait.CLOSURES | Trait.GLOBALS: Trait.STORED_FUNCTIONS}


def _draw_expansion(choices: Choices, _: Program) -> str:
    """It refuses to expand nothing."""
    expanded = choices.subset(("expand_global_var", "expand_constructor"), at_least=1)
    return transform("EtaExpand", **dict.fromkeys(sorted(expanded), True))


def _heeds_effects(options: Options, program: Program, _: Config) -> bool:
    return not (options.get("ignore_impurity") and traits_of(program) & Trait.REFERENCES)


PASSES = [
    Pass(
        "ToANormalForm",
        level=1,
        refuses=NEED_NEIGHBOURS,
        accepts=Trait.FUSED,
        adds=_NAMES_ALL,
        removes=Trait.SHARING,
        brings={**_BINDS_FUNCTIONS, Trait.FUSED: _FUNCTIONS},  # DefuseOps cannot see a kernel behind a `let`
    ),
    Pass(
        "ToBasicBlockNormalForm",
        level=1,
        accepts=Trait.PARTITIONS,
        adds=_MODULE_PASS,
        brings={BEYOND_DATAFLOW: Trait.LETS, **_BINDS_FUNCTIONS},
    ),
    Pass(
        "ToGraphNormalForm",
        level=1,
        refuses=Trait.REFERENCES,  # only `let` puts effects in order
        accepts=Trait.FUSED,
        removes=Trait.LETS,
        prepared_by=("ToANormalForm",),
    ),
    Pass(
        "DeadCodeElimination",
        with_options("DeadCodeElimination", inline_once=(False, True), ignore_impurity=(False, False, True)),
        weight=3,
        level=1,
        accepts=Trait.FUSED | Trait.PARTITIONS,
        suits=_heeds_effects,
        adds=Trait.REWRITTEN | Trait.UNTYPED,
        prepared_by=("PartialEvaluate", "ToANormalForm"),
    ),
    Pass(
        "PartialEvaluate",
        weight=4,
        traced_as=("PartialEval",),
        level=1,
        refuses=NEED_NEIGHBOURS | Trait.SHARING,
        adds=_NAMES_ALL,
        brings=_BINDS_FUNCTIONS,
    ),
    Pass(
        "ToCPS",
        replacing_main('relay.transform.to_cps(mod["main"], mod)'),
        is_pass=False,
        refuses=NEED_NEIGHBOURS | Trait.SHARING,
        adds=_NAMES_ALL | _FUNCTIONS | Trait.POLYMORPHISM | Trait.CONTINUATIONS,
    ),
    Pass(
        "Defunctionalization",
        replacing_main('relay.transform.Defunctionalization(mod["main"], mod)'),
        is_pass=False,
        # Its source lists these assumptions. It substitutes arguments, which would repeat their effects.
        refuses=Trait.STORED_FUNCTIONS | Trait.REFERENCES,
        adds=_MODULE_PASS,
        brings={Trait.GLOBALS: Trait.DATA_TYPES | Trait.CLOSURES},
    ),
    Pass(
        "LambdaLift",
        level=1,
        refuses=Trait.LIFTED,
        accepts=Trait.FUSED,
        adds=_MODULE_PASS,
        brings={Trait.CLOSURES: Trait.GLOBALS | Trait.LIFTED | Trait.STORED_FUNCTIONS},
    ),
    Pass(
        "EtaExpand",
        _draw_expansion,
        level=1,
        adds=_MODULE_PASS,
        brings={Trait.GLOBALS | Trait.DATA_TYPES: _FUNCTIONS},
    ),
    Pass(
        "Inline",
        traced_as=("InlineGlobals",),
        level=1,
        accepts=Trait.PARTITIONS | Trait.COMPOSITES,
        adds=_MODULE_PASS,
        removes=Trait.PARTITIONS,
        brings={Trait.PARTITIONS: Trait.EMBEDDED_PARTITIONS},
        prepared_by=("MarkInline", "PartitionGraph"),
    ),
    Pass(
        "RemoveUnusedFunctions",
        with_options("RemoveUnusedFunctions", entry_functions=(None, ["main"])),
        level=1,
        accepts=Trait.FUSED | Trait.PARTITIONS | Trait.COMPOSITES,
        adds=Trait.NONE,
        prepared_by=("ToCPS", "Defunctionalization"),
    ),
    Pass(
        "LazyGradientInit",
        weight=1,
        level=2,
        # It wraps each tensor of one function in a cell, which it fills from the tensor's static type.
        refuses=BEYOND_DATAFLOW | NEED_NEIGHBOURS | Trait.SHARING | Trait.ANY,
        adds=Trait.REWRITTEN
        | _FUNCTIONS
        | Trait.LETS
        | Trait.GLOBALS
        | Trait.DATA_TYPES
        | Trait.POLYMORPHISM,
    ),
]

HELPERS = [
    Pass(
        "un_cps",
        replacing_main('relay.transform.un_cps(mod["main"])'),
        is_pass=False,
        needs=Trait.CONTINUATIONS,
        accepts=Trait.CONTINUATIONS,
        adds=Trait.UNTYPED,
        removes=Trait.CONTINUATIONS,
    ),
    Pass(
        "MarkInline",
        'tvm.IRModule({name: f if name.name_hint == "main" else f.with_attr("Inline", 1)'
        " for name, f in mod.functions.items()}, mod.type_definitions)",
        is_pass=False,
        needs=Trait.GLOBALS,
        # Inline insists on inlining whatever is marked, and it substitutes arguments but not types.
        refuses=Trait.RECURSION | Trait.REFERENCES | Trait.POLYMORPHISM | Trait.LIFTED,
        adds=Trait.NONE,
    ),
]
