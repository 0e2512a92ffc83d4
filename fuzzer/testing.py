"""Hypothesis strategies for testing a pass in a pytest suite of one's own, on whichever TVM that imports."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hypothesis import strategies

from fuzzer.aiming import parse_aim
from generators.cases import Aim
from generators.programs import Vocabulary
from generators.strategies import cases
from oracles.values import Reference
from program.case import Case, Config
from program.script import IMPORTS, Script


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
        exec(f"{IMPORTS}\n{self.source}", names)
        self.mod = names["mod"]
        self.inputs = names["inputs"]

    def check(self, result: Any, opt_level: int = 2) -> None:
        """Assert that what an executor returned for `inputs` is right. Level 4 allows for `FastMath`."""
        from harness.worker.relay_adapter import to_numpy
        from program.serial import from_plain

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
    ops: Sequence[str] | None = None,
    dtypes: Sequence[str] | None = None,
    max_calls: int = 8,
    dataflow_only: bool = True,
) -> strategies.SearchStrategy[Example]:
    """Examples that shrink. `ops` holds globs; without `dataflow_only`, the whole language is drawn."""
    chosen = parse_aim(ops=ops, dtypes=dtypes).vocabulary
    return cases(Aim(Vocabulary(chosen.operators, chosen.dtypes, max_calls, dataflow_only))).map(Example)
