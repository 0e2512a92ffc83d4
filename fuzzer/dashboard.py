"""Writes `index.html`: one page with its data inside, which a script draws as text nodes and shapes."""

import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2

from corpus.folders import write_files
from corpus.store import Reader, counted
from fuzzer.triage import distinct
from program.types import TensorType, Type

if TYPE_CHECKING:
    from fuzzer.finding import Finding

_MOST_NODES = 80


def card(finding: Finding) -> dict[str, Any]:
    """What the page shows of one finding. It is stored, so that the page needs no program to be loaded."""
    nodes = finding.case.program.nodes[:-1]
    graph = [
        {
            "label": node.name or (f"field {node.attrs['index']}" if node.kind == "item" else node.kind),
            "kind": node.kind,
            "type": _spelled(node.type),
            "args": node.args,
        }
        for node in nodes
    ]
    return {
        "graph": graph * (len(graph) <= _MOST_NODES),
        "grid": finding.report.grid,
        "report": finding.report.markdown(),
    }


def _spelled(type_: Type | None) -> str:
    return f"{type_.dtype}{list(type_.shape)}".replace("None", "?") if isinstance(type_, TensorType) else ""


def write_dashboard(store: Reader) -> None:
    counters, cards = store.counters(), store.cards()

    findings = [
        {
            **{name: entry.summary[name] for name in ("id", "kind", "culprit", "operators")},
            **{"title": entry.title, "hits": entry.hits, "state": entry.state, "mark": str(entry.mark or "")},
            **{"open": entry.is_open, **cards.get(entry.id, {})},
        }
        for entry in distinct(store)
    ]
    data = {
        "tvm": (store.fact("tvm") or "").partition(" at ")[0],
        "written": datetime.datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        "programs": counters.get("programs", 0),
        "pending": store.count_pending(),
        "history": store.history(),
        "seconds": counted(counters, "seconds"),
        "operators": dict.fromkeys(store.fact("operators") or (), 0) | counted(counters, "compared"),
        "passes": dict.fromkeys(store.fact("passes") or (), 0) | counted(counters, "fired"),
        "findings": findings,
    }
    write_files(store.folder, {"index.html": _template().render(data=data).encode()})


@cache
def _template() -> jinja2.Template:
    return jinja2.Environment(loader=jinja2.PackageLoader("fuzzer"), autoescape=True).get_template(
        "dashboard.html"
    )
