"""Questions about a module. Each must get an answer, and some have only one right answer."""

from typing import Any

from program.passes.spec import Pass
from program.passes.traits import BEYOND_DATAFLOW, STAGES, WITHOUT_PATTERN, Trait

_MAIN = 'mod["main"]'


def _question(name: str, source: str, **fields: Any) -> Pass:
    defaults: dict[str, Any] = {"weight": 1, "accepts": STAGES, "adds": Trait.NONE}
    return Pass(name, source, is_pass=False, is_statement=True, changes=False, **defaults | fields)


def _analysis(name: str, of: str = "mod", **fields: Any) -> Pass:
    return _question(name, f"relay.analysis.{name}({of})", **fields)


PASSES = [
    _question(
        "structural_equal",
        "copy = tvm.ir.load_json(tvm.ir.save_json(mod))\n"
        "tvm.ir.assert_structural_equal(mod, copy, map_free_vars=True)\n"
        "assert tvm.ir.structural_hash(mod, True) == tvm.ir.structural_hash(copy, True), 'the hashes differ'",
        weight=3,
        reads_attributes=True,
    ),
    _question(
        "free_vars",
        f'assert not relay.analysis.free_vars({_MAIN}), "main has free variables"\n'
        f'assert not relay.analysis.free_type_vars({_MAIN}, mod), "main has free type variables"',
    ),
    _question(
        "check_kind",
        "for function in mod.functions.values():\n    relay.analysis.check_kind(function.checked_type, mod)",
    ),
    _question(
        "CallGraph",
        "graph = relay.analysis.CallGraph(mod)\n"
        "str(graph), [graph.is_recursive(name) for name in mod.get_global_vars()]",
    ),
    _analysis("all_dtypes", _MAIN),
    _analysis("detect_feature", f"{_MAIN}, mod"),
    # These read one dataflow graph.
    _analysis("list_op_freqs", refuses=BEYOND_DATAFLOW, accepts=Trait.NONE),
    _analysis("list_fake_quantized_op_freqs", refuses=BEYOND_DATAFLOW, accepts=Trait.NONE),
    _analysis("extract_fused_functions", refuses=BEYOND_DATAFLOW | WITHOUT_PATTERN, accepts=Trait.NONE),
]
