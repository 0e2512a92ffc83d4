"""Compares operators' references with the TVM under test, one call at a time.

python -m benchmarks.operators [--count N] [--seed S] GLOB...
"""

import collections
import fnmatch

import click

from generators.programs import Vocabulary, draw_program
from harness.client import Worker
from harness.outcome import Status
from oracles.signature import sign
from oracles.tvm_text import parse_error
from oracles.values import Reference
from program.case import Config
from program.choices import Choices
from program.operators import operators_of
from program.operators.quantized_levels import QNN_LOWERING
from program.operators.spec import Undefined
from program.script import Script

# The debug executor runs the fewest passes, so what differs is the operator itself.
CONFIG = Config("debug", 0, disabled=("tir.CommonSubexprElimTIR",), required=QNN_LOWERING)


def disagreement(worker: Worker, case) -> tuple[str, str] | None:
    outcome = worker.run(case, CONFIG)
    if outcome.status is not Status.OK:
        return str(sign(outcome)), parse_error(outcome.log).message[:700] if not outcome.signal else ""
    if difference := Reference(case).compare(CONFIG, outcome.result):
        expected = getattr(difference.expected, "array", difference.expected)
        return f"wrong {difference.aspect}", f"expected {expected!r:.400}\nactual {difference.actual!r:.400}"
    return None


@click.command(help=__doc__)
@click.option("--count", default=30)
@click.option("--seed", default=0)
@click.argument("globs", nargs=-1, required=True)
def main(count: int, seed: int, globs: tuple[str, ...]) -> None:
    with Worker() as worker:
        for name in (
            name for name in operators_of() if any(fnmatch.fnmatchcase(name, glob) for glob in globs)
        ):
            examples = collections.defaultdict(list)
            agreed = 0
            for index in range(count):
                try:
                    case = draw_program(Choices.seeded(seed, name, index), Vocabulary((name,), max_calls=1))
                except Undefined:
                    examples["no defined call was drawn"].append("")
                    continue
                if found := disagreement(worker, case):
                    source = "\n".join(text for _, text in Script(case).sections(CONFIG))
                    examples[found[0]].append(f"{source}\n{found[1]}")
                else:
                    agreed += 1
            print(f"{name}: {agreed} of {count} agree", flush=True)
            for summary, shown in examples.items():
                print(f"--- {len(shown)} times: {summary}\n{min(shown, key=len)}")


if __name__ == "__main__":
    main()
