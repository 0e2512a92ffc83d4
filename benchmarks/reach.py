"""Says what a campaign has reached: how often each pass changed a program, and which operators were compared.

relayfuzz fuzz --out DIR --time 10m && python -m benchmarks.reach DIR
"""

import collections
from pathlib import Path

import click

from corpus.store import Reader
from program.operators import operators_of
from program.passes import passes


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def main(folder: Path) -> None:
    with Reader(folder) as store:
        counts = collections.Counter({name: int(value) for name, value in store.counters().items()})
    print(f"{'Pass':<52}{'Applied':>8}{'Changed':>9}")
    for name, spec in passes().items():
        note = "" if spec.changes else "  (meant to change nothing)"
        print(f"{name:<52}{counts[f'applied {name}']:>8}{counts[f'fired {name}']:>9}{note}")
    idle = [name for name, spec in passes().items() if spec.changes and not counts[f"fired {name}"]]
    print(f"\nNever changed a program: {', '.join(idle) or 'none'}")
    compared = sorted((counts[f"compared {name}"], name) for name in operators_of())
    print(f"Operators compared with their reference: {sum(bool(n) for n, _ in compared)} of {len(compared)}")
    print(f"Median comparisons of an operator: {compared[len(compared) // 2][0]}")
    print("Fewest:", ", ".join(f"{name} {count}" for count, name in compared[:25]))
    inconclusive, comparisons = counts["inconclusive comparisons"], counts["comparisons"]
    print(
        f"Inconclusive: {inconclusive} of {comparisons} comparisons ({inconclusive / (comparisons or 1):.1%})"
    )
    ours = counts["CPU of builds in relayfuzz"]
    builds, alone = ours + counts["CPU of builds in TVM"] or 1, counts["CPU of passes"] or 1
    print(
        f"Build tier: {60 * counts['calls'] / builds:.0f} calls a CPU minute, {ours / builds:.0%} of it ours"
    )
    print(f"Pass-only tier: {60 * counts['programs for passes'] / alone:.0f} programs a CPU minute")


if __name__ == "__main__":
    main()
