"""Counts what the corpus of a guided campaign reaches beyond a bare import, by the symbols of libtvm.

python -m benchmarks.coverage DIR
"""

import collections
import re
from pathlib import Path

import click
import numpy as np
from elftools.elf.elffile import ELFFile

from corpus.store import Reader
from harness.client import Worker

AREA = re.compile(r"(?:tvm|NS\w*?_)\d+(relay|topi|te|tir|arith|codegen|runtime)\d")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def main(folder: Path) -> None:
    with Reader(folder) as store, Worker() as worker, open(worker.build.library, "rb") as file:
        points, library = store.points(), ELFFile(file)
        text = library.get_section_by_name(".text")
        blocks = points[points < text["sh_offset"] + text["sh_size"]]
        symbols = library.get_section_by_name(".symtab").iter_symbols()
        functions = sorted((each["st_value"], each.name) for each in symbols if each["st_size"])
    starts = np.array([start for start, _ in functions]) - text["sh_addr"] + text["sh_offset"]
    owners = np.searchsorted(starts, blocks, side="right") - 1
    areas = collections.Counter(
        found[1] if (found := AREA.search(functions[at][1])) else "other" for at in owners
    )
    print(f"{len(blocks):,} blocks and {len(points) - len(blocks):,} lines of Python")
    print(", ".join(f"{area} {count:,}" for area, count in areas.most_common()))


if __name__ == "__main__":
    main()
