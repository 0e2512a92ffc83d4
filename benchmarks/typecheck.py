"""Checks generated programs against TVM's type checker, node by node.

python -m benchmarks.typecheck [--count N] [--seed S]
"""

import re

import click

from generators.aim import Aim
from generators.cases import numbered_case
from harness.client import Worker
from minimizer.examiner import Examiner
from program.ir import Kind, Program
from program.operators import family
from program.operators.reductions import INDEX_FAMILY
from program.script import Script
from program.types import Type, TypeVariable, parts


def _spelled(type_: Type | None) -> str:
    """The type with its variables numbered in order of appearance, since their names mean nothing."""
    names = dict.fromkeys(part.name for part in parts(type_) if isinstance(part, TypeVariable))
    numbers = {repr(name): str(number) for number, name in enumerate(names)}
    return re.sub(r"'\w+'", lambda quoted: numbers.get(quoted[0], quoted[0]), repr(type_))


def _open_types(program: Program) -> set[int]:
    """The outputs that TVM may type otherwise, which is why nothing uses them, and their tuples."""
    has_int64_sizes = any(node.int64_sizes for node in program.nodes)
    found: set[int] = set()
    for index, node in enumerate(program.nodes):
        is_open = node.attrs.get("ceil_mode") or (has_int64_sizes and family(node.name) == INDEX_FAMILY)
        is_last = set(program.users[index]).isdisjoint(program.calls)
        if (is_open and is_last) or (node.kind is Kind.TUPLE and found.intersection(node.args)):
            found.add(index)
    return found


def misprediction(worker: Worker, case) -> str | None:
    typed = Examiner([worker]).retype(case)
    if typed is None:
        return "TVM refuses it"
    # The last node is `main`, whose type the generator does not predict.
    exempt = _open_types(case.program)
    for index, (ours, theirs) in enumerate(zip(case.program.nodes[:-1], typed.program.nodes, strict=False)):
        if index not in exempt and _spelled(ours.type) != _spelled(theirs.type):
            return f"{ours.kind} {ours.name}: predicted {ours.type}, inferred {theirs.type}"
    return None


@click.command(help=__doc__)
@click.option("--count", default=5000)
@click.option("--seed", default=0)
def main(count: int, seed: int) -> None:
    wrong, operators = 0, set()
    with Worker() as worker:
        for number in range(count):
            case = numbered_case(seed, number, Aim())
            operators.update(case.program.operators)
            if problem := misprediction(worker, case):
                wrong += 1
                print(f"program {number}: {problem}", *Script(case).module.lines, sep="\n", flush=True)
    print(
        f"{count - wrong} of {count} programs have the predicted types; they hold {len(operators)} operators"
    )


if __name__ == "__main__":
    main()
