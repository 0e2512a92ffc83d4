"""Why TVM 0.19 disagrees with a reference on a single call. Only tests read this; campaigns learn.

Each module here lists `FAULTS`: pairs of an explanation and a predicate on the `Call`.
"""

import importlib
import pkgutil
from dataclasses import dataclass

from program.estimate import leaves
from program.evaluator import evaluate, plain
from program.operators import registry


@dataclass
class Call:
    name: str
    operands: list  # arrays, with tuples flattened
    attrs: dict  # defaults included
    results: list  # arrays, as the reference gives them
    has_int64_sizes: bool


def explanation(case):
    index = case.program.calls[-1]
    node, values = case.program.nodes[index], evaluate(case).values
    operands = leaves(tuple(plain(values[arg]) for arg in node.args))
    attrs, is_wide = (
        registry()[node.name].defaults | node.attrs,
        any(n.int64_sizes for n in case.program.nodes),
    )
    call = Call(node.name, operands, attrs, leaves(plain(values[index])), is_wide)
    modules = (
        importlib.import_module(found.name) for found in pkgutil.iter_modules(__path__, f"{__name__}.")
    )
    return next((why for module in modules for why, applies in module.FAULTS if applies(call)), None)
