"""`relayfuzz export`."""

from importlib import resources
from pathlib import Path

import click

from fuzzer.commands.results import folder_argument, open_campaign
from fuzzer.options import FOLDER, Refusal, require_empty


@click.group()
def export() -> None:
    """Write a campaign's findings in a form for a team's repository."""


@export.command()
@folder_argument
def known(folder: Path) -> None:
    """Print the causes and marks, for --known."""
    import fuzzer.finding  # noqa: F401  # the classes of what is stored
    from fuzzer.known import known_text

    with open_campaign(folder) as store:
        click.echo(known_text(store))


@export.command()
@folder_argument
@click.option("--out", type=FOLDER, required=True, help="A new or empty folder.")
def pytest(folder: Path, out: Path) -> None:
    """Write a regression test for each finding that is neither ignored nor a duplicate."""
    import fuzzer.finding  # noqa: F401
    from corpus.folders import write_files

    with open_campaign(folder) as store:
        marks = store.marks()
        reports = [finding.report for finding in store.findings()]
    dropped = {name for name, mark in marks.items() if mark.state != "filed"}
    reports = [report for report in reports if not (report.duplicate_of or report.id in dropped)]
    try:
        require_empty(out)
        template = resources.files("fuzzer") / "templates" / "test_findings.py.txt"
        write_files(out, {"test_findings.py": template.read_bytes()})
        for report in reports:
            files = {name: content for name, content in report.files().items() if name != "report.md"}
            write_files(out / report.id, files)
    except OSError as error:
        raise Refusal(f"{out} cannot be written: {error.strerror}.") from error
    click.echo(f"Wrote {len(reports)} tests to {out}", err=True)
