"""Dataflow patterns that match a given part of a program."""

from program.choices import Choices
from program.ir import Kind, Program
from program.operators.spec import literal, require
from program.types import TensorType

PATTERNS = "relay.dataflow_pattern"
ANYTHING = f"{PATTERNS}.wildcard()"
_DEPTH = 3


def draw_table(choices: Choices, program: Program, compiler: str) -> str:
    """The source of a pattern table, as a vendor registers one."""
    require(bool(program.calls), "there is no call to match")
    roots = choices.shuffled(program.calls)[: choices.integer(1, 2)]
    rows = (
        f'("{compiler}.pattern{number}", {_pattern(choices, program, root, _DEPTH)}, lambda match: True)'
        for number, root in enumerate(roots)
    )
    return f"[{', '.join(rows)}]"


def _pattern(choices: Choices, program: Program, index: int, depth: int) -> str:
    pattern, type_ = _structure(choices, program, index, depth), program.nodes[index].type
    if not (isinstance(type_, TensorType) and type_.is_static and choices.chance(0.25)):
        return pattern
    shape, dtype = literal(type_.shape), literal(type_.dtype)
    narrowings = f"has_dtype({dtype})", f"has_shape({shape})", f"has_type(relay.TensorType({shape}, {dtype}))"
    return f"{pattern}.{choices.pick(narrowings)}"


def _structure(choices: Choices, program: Program, index: int, depth: int) -> str:
    node = program.nodes[index]
    if node.kind is Kind.CONST and choices.chance(0.5):
        return f"{PATTERNS}.is_constant()"
    if node.kind not in (Kind.CALL, Kind.TUPLE, Kind.ITEM) or depth == 0:
        return ANYTHING
    parts = ", ".join(_pattern(choices, program, arg, choices.integer(0, depth - 1)) for arg in node.args)
    if node.kind is Kind.TUPLE:
        return f"{PATTERNS}.is_tuple([{parts}])"
    if node.kind is Kind.ITEM:
        return f"{PATTERNS}.is_tuple_get_item({parts}, {node.attrs['index']})"
    calls = (program.nodes[call] for call in program.calls)
    alike = [call.name for call in calls if len(call.args) == len(node.args)] or [node.name]
    names = dict.fromkeys([choices.pick(alike)] * choices.chance(0.2) + [node.name])
    operators = " | ".join(f"{PATTERNS}.is_op({literal(name)})" for name in names)
    call = f"({operators})({parts})" if len(names) > 1 else f"{operators}({parts})"
    if depth == _DEPTH and choices.chance(0.2):
        return f'{call}.optional({PATTERNS}.is_op("nn.relu"))'
    return call
