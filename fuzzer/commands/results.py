"""`relayfuzz status` and `relayfuzz findings`."""

import collections
import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fuzzer.options import FOLDER, Refusal

if TYPE_CHECKING:
    from corpus.store import Reader

folder_argument = click.argument("folder", metavar="DIR", type=FOLDER)


def open_campaign(folder: Path) -> Reader:
    from corpus.store import Reader, StoreError

    try:
        return Reader(folder)
    except StoreError as error:
        raise Refusal(str(error)) from error


@click.command()
@folder_argument
def status(folder: Path) -> None:
    """Say how far a campaign has got, and where its time went."""
    from corpus.store import counted
    from fuzzer.display import clock
    from fuzzer.triage import distinct

    with open_campaign(folder) as store:
        counters = collections.defaultdict(float, store.counters())
        kinds = collections.Counter(entry.summary["kind"] for entry in distinct(store))
        rows = {"Testing": store.fact("tvm"), "Seed": store.fact("seed")}
        pending, kept = store.count_pending(), len(store.case_numbers())
    seconds = counted(counters, "seconds")
    total = sum(seconds.values())
    programs, runs, calls = (f"{counters[name]:,.0f}" for name in ("programs", "runs", "calls"))
    by_kind = ", ".join(f"{kind} {count}" for kind, count in kinds.items())
    shares = (f"{value / (total or 1):.1%} {name}" for name, value in sorted(seconds.items()))
    fired = sum(count > 0 for count in counted(counters, "fired").values())
    rows |= {
        "Programs": f"{programs}, in {runs} runs of {calls} calls",
        "Compared": f"{counters['comparisons']:,.0f} results, "
        f"{counters['inconclusive comparisons'] / (counters['comparisons'] or 1):.1%} inconclusively; "
        f"{len(counted(counters, 'compared'))} operators; "
        f"{fired} passes changed a program",
        "Coverage": f"{counters['points']:,.0f} blocks and lines, by {kept:,} kept cases"
        if kept
        else "not measured",
        "Failing runs": f"{counters['failing runs']:,.0f}, of which {pending} await reduction and "
        f"{counters['unrepeatable failures']:.0f} did not happen again",
        "Findings": f"{kinds.total()} ({by_kind})" if kinds else "none",
        "Job time": ", ".join([clock(total), *shares]),
    }
    if counters["errors of our own"]:
        rows["Own errors"] = f"{counters['errors of our own']:.0f}, in {folder / 'errors.log'}"
    for name, text in rows.items():
        click.echo(f"{name:<14}{text}")


@click.command()
@folder_argument
@click.option("--json", "as_json", is_flag=True, help="Print a list of the finding.json objects.")
def findings(folder: Path, as_json: bool) -> None:
    """List a campaign's findings, open ones first, and of those wrong results and crashes."""
    from fuzzer.display import print_findings
    from fuzzer.triage import distinct, entries

    with open_campaign(folder) as store:
        if as_json:
            click.echo(json.dumps([entry.summary for entry in entries(store)], indent=2))
        else:
            print_findings(distinct(store))
