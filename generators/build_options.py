"""Settings of the pass context that change how a program is built, and must not change its result."""

from collections.abc import Collection
from typing import Any

from program.case import RELAX_EXECUTORS
from program.choices import Choices
from program.ir import RELAX, RELAY

_SHARE = 0.15
_RELAY_OPTIONS: dict[str, tuple[Any, ...]] = {
    "relay.FuseOps.max_depth": (1, 2, 3),
    "relay.remove_standalone_reshapes.enable": (False,),
    "tir.disable_assert": (True,),
    "tir.disable_storage_rewrite": (True,),
    "tir.disable_vectorize": (True,),
    "tir.enable_equiv_terms_in_cse_tir": (True,),
    "tir.instrument_bound_checkers": (True,),
    "tir.noalias": (False,),
    "tir.HoistIfThenElse": ({"support_block_scope_hosting": True},),
    "tir.LoopPartition": ({"partition_const_loop": True},),
    "tir.Simplify": (
        {"transitively_prove_inequalities": True},
        {"convert_boolean_to_and_of_ors": True},
        {"apply_constraints_to_boolean_branches": True},
    ),
    "tir.UnrollLoop": ({"auto_max_step": 16}, {"auto_max_extent": 4}, {"explicit_unroll": False}),
}
_RELAX_OPTIONS: dict[str, tuple[Any, ...]] = {
    "relax.FuseOps.max_depth": (1, 2, 3),
    "tirx.disable_cse_tir": (True,),
    "tirx.disable_storage_rewrite": (True,),
    "tirx.disable_vectorize": (True,),
    "tirx.noalias": (False,),
}
# It takes seconds on a small kernel, so it is kept to programs of one call.
_SLOW_OPTIONS: dict[str, tuple[Any, ...]] = {"tir.RemoveNoOp": ({"use_dataflow_analysis": True},)}
# The unified static memory planner, which only the aot executor heeds.
_PLANNER, _ALGORITHM = "tir.usmp.enable", "tir.usmp.algorithm"
_ALGORITHMS = ("greedy_by_size", "greedy_by_conflicts", "hill_climb")
OPTION_NAMES = {RELAY: (*_RELAY_OPTIONS, *_SLOW_OPTIONS, _PLANNER, _ALGORITHM), RELAX: tuple(_RELAX_OPTIONS)}


def draw_build_options(
    choices: Choices, known: Collection[str], executor: str, calls: int
) -> tuple[tuple[str, Any], ...]:
    """Mostly none. `known` names those that the TVM under test has."""
    if executor == "aot" and _ALGORITHM in known and choices.chance(0.5):
        return (_PLANNER, True), (_ALGORITHM, choices.pick(_ALGORITHMS))
    options = _RELAY_OPTIONS | _SLOW_OPTIONS if calls <= 1 else _RELAY_OPTIONS
    options = _RELAX_OPTIONS if executor in RELAX_EXECUTORS else options
    names = [name for name in options if name in known]
    if not names or not choices.chance(_SHARE):
        return ()
    return tuple((name, choices.pick(options[name])) for name in choices.shuffled(names)[:2])
