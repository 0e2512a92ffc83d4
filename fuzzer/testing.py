"""Hypothesis strategies for testing a pass in a pytest suite of one's own, on whichever TVM that imports."""

import fnmatch
from collections.abc import Sequence
from typing import Any

from hypothesis import strategies

from generators.aim import Aim
from generators.programs import Vocabulary
from generators.strategies import cases
from oracles.values import Reference
from program.case import Case, Config
from program.operators import operators_of
from program.script import Script
from program.serial import from_plain
from program.types import DTYPES


class Example:
    """A typed module, inputs on which its result is defined, and the means to check that result."""

    def __init__(self, case: Case) -> None:
        self._case = case
        script = Script(case, inline_everything=True)
        inputs = ", ".join(map(script.arrays.spell, case.inputs.values()))
        self.source = "\n".join(
            [*filter(None, (text for _, text in script.typed_module())), f"inputs = [{inputs}]"]
        )
        names: dict[str, Any] = {}
        exec(f"import numpy as np, tvm\nfrom tvm import relay\n{self.source}", names)
        self.mod = names["mod"]
        self.inputs = names["inputs"]

    def check(self, result: Any, opt_level: int = 2) -> None:
        """Assert that what an executor returned for `inputs` is right. Level 4 allows for `FastMath`."""
        from harness.worker.relay_adapter import to_numpy

        difference = Reference(self._case).compare(Config(opt_level=opt_level), from_plain(to_numpy(result)))
        if difference:
            expected = getattr(difference.expected, "array", difference.expected)
            raise AssertionError(
                f"wrong {difference.aspect} in result{''.join(f'[{i}]' for i in difference.path)}:\n"
                f"expected {expected!r}\nactual   {difference.actual!r}"
            )

    def __repr__(self) -> str:
        return f"\n{self.source}\n"


def modules(
    ops: Sequence[str] = ("*",),
    dtypes: Sequence[str] = DTYPES,
    max_calls: int = 8,
    dataflow_only: bool = True,
) -> strategies.SearchStrategy[Example]:
    """Examples that shrink. `ops` holds globs; without `dataflow_only`, the whole language is drawn."""
    operators = [name for name in operators_of() if any(fnmatch.fnmatch(name, glob) for glob in ops)]
    vocabulary = Vocabulary(tuple(operators), tuple(dtypes), max_calls, dataflow_only)
    if not vocabulary.specs:
        raise ValueError(f"no operator matches {list(ops)} and takes any of {list(dtypes)}")
    return cases(Aim(vocabulary)).map(Example)
