"""Draws schedules, and the small programs that give them something to work on."""

from dataclasses import replace

from generators.programs import Vocabulary, draw_program
from program.case import Case, Move, Schedule
from program.choices import Choices
from program.ir import Program
from program.schedules import EVOLVE, PRIMITIVES, TE, primitives_for
from program.types import tensors

# The operators that AutoTVM has templates for, with their weights.
_TEMPLATED = {
    **{"nn.conv2d": 8, "nn.dense": 4, "nn.batch_matmul": 2, "qnn.conv2d": 2, "qnn.dense": 1},
    **{"nn.conv3d": 1, "nn.conv2d_transpose": 1, "nn.conv1d": 1, "nn.contrib_conv2d_NCHWc": 1},
}
_REDUCING = {
    **dict.fromkeys(("sum", "nn.softmax", "nn.avg_pool2d", "nn.max_pool2d"), 2),
    **dict.fromkeys(("mean", "max", "argmax", "prod", "variance", "any", "nn.layer_norm", "nn.matmul"), 1),
    **dict.fromkeys(("nn.log_softmax", "nn.global_avg_pool2d", "nn.lrn", "nn.adaptive_avg_pool2d"), 1),
}
_NEIGHBOURS = ("add", "multiply", "nn.relu", "nn.pad", "cast", "transpose", "reshape", "nn.bias_add", "exp")
_MOST_CALLS = 3
_FACTORS = {2: 4, 3: 2, 4: 6, 5: 1, 8: 2, 16: 1}
_MOVE_SHARES = (0.06, 0.35)  # in a long schedule, the earlier moves leave the later ones little to work on
_VECTOR_SHARE = 0.6  # default schedules leave most of a code generator's vector types unused
_SEEDS = 1000


def draw_schedule(choices: Choices, target: str, source: str, program: Program) -> Schedule:
    seed = choices.integer(0, _SEEDS)
    if source != TE:
        return Schedule(source, seed, (EVOLVE,) * (source != "AutoTVM" and choices.chance(0.3)))
    share = choices.pick(_MOVE_SHARES)
    names = [
        name
        for name in primitives_for(target)
        for _ in range(PRIMITIVES[name].most)
        if choices.chance(_VECTOR_SHARE if name == "vectorize" else share)
    ]
    if "reduce_across_threads" in names:  # it binds its stage for good
        names = [name for name in names if name in ("inline", "cache_read", "reduce_across_threads")]
    return Schedule(source, seed, tuple(_draw_move(choices, name, program) for name in names))


def _draw_move(choices: Choices, name: str, program: Program) -> Move:
    parameters, factors = PRIMITIVES[name].parameters, _FACTORS
    if name == "vectorize" and choices.chance(0.85):  # a loop with a remainder mostly stays scalar
        rows = [each.shape[-1] or 1 for each in tensors(program.nodes[program.result].type) if each.shape]
        factors = {size: weight for size, weight in _FACTORS.items() if any(row % size == 0 for row in rows)}
    values = (
        choices.weighted(factors or _FACTORS) if each == "factor" else choices.integer(0, 5)
        for each in parameters
    )
    return Move(name, tuple(values))


def draw_kernel(choices: Choices, vocabulary: Vocabulary, templated: bool = False) -> Case:
    """A few static calls, mostly around a layer or a reduction. Raises `Undefined`."""
    weights = _TEMPLATED if templated else _TEMPLATED | _REDUCING
    weigh = vocabulary.steering.weight
    anchors = {name: weigh(name, weight) for name, weight in weights.items() if name in vocabulary.operators}
    small = replace(vocabulary, max_calls=_MOST_CALLS, graph_only=True, constructs=())
    if not anchors or choices.chance(0.3):  # motifs have the layouts and dtypes that templates are for
        return draw_program(choices, replace(small, passes=("AlterOpLayout", "qnn.Legalize") * templated))
    neighbours = tuple(name for name in _NEIGHBOURS if name in vocabulary.operators and choices.chance(0.2))
    anchor = choices.weighted(anchors)
    small = replace(small, operators=(anchor, *neighbours), motifs=(), max_calls=1 + min(2, len(neighbours)))
    return draw_program(choices, small)
