"""The files of a finding's folder."""

import json
import re
from dataclasses import dataclass
from functools import cache

import jinja2

from harness.client import Build
from minimizer.culprit import Grid
from minimizer.reproducer import Reproducer
from program.dialect import DIALECTS
from program.serial import storable

_LONGEST_SOURCE = 50_000  # GitHub takes 65,536 characters in all
_LONGEST_OUTPUT = 6_000
_SUMMARY = (
    *("id", "title", "kind", "operators", "also_affected", "culprit", "target", "requires", "pattern"),
    *("confirmed", "flaky", "duplicate_of", "fixed", "regression"),
)

storable(Reproducer)


@storable
@dataclass(frozen=True)
class Upstream:
    """How the Relax form of a Relay finding fares on current TVM."""

    standing: str  # "still fails", "fails otherwise", "passes" or "no equivalent"
    version: str
    detail: str = ""  # the title of the Relax report, or why there is no equivalent
    source: str = ""  # the Relax reproducer


@storable
@dataclass(frozen=True)
class Report:
    id: str
    title: str  # without the `[Bug] ` that the files put before it
    kind: str
    pattern: str
    reproducer: Reproducer
    build: Build
    expected: str
    actual: str
    output: str = ""
    notes: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()
    also_affected: tuple[str, ...] = ()  # operators on which the same fault was seen
    culprit: str | None = None
    grid: Grid = ()
    workaround: str = ""
    target: str = "llvm"
    requires: tuple[str, ...] = ()
    label: str = "flow:relay"
    confirmed: bool = False
    flaky: bool = False
    duplicate_of: str | None = None
    fixed: bool = False  # on the build that the campaign last ran on
    regression: bool | None = None  # whether it passes on the baseline, where that is known
    upstream: Upstream | None = None  # once it has been tried on current TVM

    def summary(self) -> dict[str, object]:
        """The content of `finding.json`."""
        upstream = {"upstream": self.upstream.standing} if self.upstream else {}
        return {name: getattr(self, name) for name in _SUMMARY} | {"title": f"[Bug] {self.title}"} | upstream

    def markdown(self) -> str:
        rows: dict[str, list[str]] = {}
        for executor, _, cell in self.grid:
            rows.setdefault(executor, []).append(cell)
        source, builds = self.reproducer.source, DIALECTS[self.build.dialect].builds
        levels = sorted({level for _, level, _ in self.grid})
        if builds and len(levels) == 1:
            rows = {builds[executor]: cells for executor, cells in rows.items() if executor in builds}
        return _template().render(
            report=self,
            output=self.output[:_LONGEST_OUTPUT],
            rows=rows,
            header=["Built with", "Result"] if builds and len(levels) == 1 else ["opt_level", *levels],
            source=source if len(source) <= _LONGEST_SOURCE else "",
        )

    def files(self) -> dict[str, bytes]:
        """`finding.json` comes last, so that a folder that has one is whole."""
        summary = json.dumps(self.summary(), indent=2) + "\n"
        return self.reproducer.files() | {
            "report.md": self.markdown().encode(),
            "finding.json": summary.encode(),
        }


def _fenced(text: str, language: str = "") -> str:
    """A code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("minimizer")
    environment = jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["fenced"] = _fenced
    return environment.get_template("report.md.jinja")
