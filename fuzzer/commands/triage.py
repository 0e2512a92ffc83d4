"""`relayfuzz show`, `mark` and `issue`."""

import re
import shlex
import urllib.parse
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fuzzer.commands.results import folder_argument, open_campaign
from fuzzer.options import Refusal

if TYPE_CHECKING:
    from corpus.store import Reader
    from fuzzer.triage import Entry

_LONGEST_LINK = 8000  # GitHub refuses a little more
id_argument = click.argument("finding", metavar="ID")


def entry_named(store: Reader, name: str) -> Entry:
    """Any part of an id will do, if it is in no other."""
    from fuzzer.triage import entries

    found = [entry for entry in entries(store) if name in entry.id]
    if len(found) != 1:
        problem = f"is part of {len(found)} ids" if found else "is no finding"
        raise Refusal(f"{name!r} {problem} of {store.folder}. `relayfuzz findings` lists them.")
    return found[0]


def _report_text(store: Reader, entry: Entry) -> str:
    """As the user has left it."""
    path = store.folder / "findings" / entry.id / "report.md"
    return (
        path.read_text(encoding="utf-8-sig", errors="replace")
        if path.is_file()
        else store.cards()[entry.id]["report"]
    )


@click.command()
@folder_argument
@id_argument
def show(folder: Path, finding: str) -> None:
    """Print one finding's report."""
    with open_campaign(folder) as store:
        entry = entry_named(store, finding)
        # The state ends with the first word of the mark.
        state = entry.state.removesuffix(entry.mark.state) + str(entry.mark) if entry.mark else entry.state
        click.echo(f"{entry.id}, hit {entry.hits} times. {state}".strip(), err=True)
        click.echo(_report_text(store, entry), nl=False)


@click.command()
@folder_argument
@id_argument
@click.option("--filed", metavar="URL", help="It has been reported there.")
@click.option("--ignored", is_flag=True, help="Nobody will fix it.")
@click.option("--duplicate-of", metavar="ID", help="It has the same cause as that one.")
@click.option("--clear", is_flag=True, help="Take its mark away.")
def mark(
    folder: Path, finding: str, filed: str | None, ignored: bool, duplicate_of: str | None, clear: bool
) -> None:
    """Mark a finding, also while its campaign runs."""
    from corpus.marks import Mark
    from corpus.store import StoreError, set_mark
    from fuzzer.dashboard import write_dashboard

    if sum(map(bool, (filed, ignored, duplicate_of, clear))) != 1:
        raise Refusal("Give one of --filed, --ignored, --duplicate-of and --clear.")
    with open_campaign(folder) as store:
        name = entry_named(store, finding).id
        chosen = Mark("filed", filed) if filed else Mark("ignored") if ignored else None
        if duplicate_of:
            chosen = Mark("duplicate", entry_named(store, duplicate_of).id)
            if chosen.note == name:
                raise Refusal("A finding cannot be a duplicate of itself.")
        try:
            set_mark(folder, name, chosen)
            write_dashboard(store)
        except (StoreError, OSError) as error:
            raise Refusal(str(error)) from error
    click.echo(f"{name}: {chosen or 'no mark'}")


@click.command()
@folder_argument
@id_argument
@click.option("--repo", metavar="OWNER/NAME", required=True, help="The GitHub repository to file it in.")
@click.option("--gh", is_flag=True, help="Print a `gh issue create` line in place of a link.")
def issue(folder: Path, finding: str, repo: str, gh: bool) -> None:
    """Print a link or a command that files a finding. Nothing is sent."""
    named = re.fullmatch(r"(?:(?:https://)?([\w.-]+\.\w+)/)?(\w[\w.-]*/[\w.-]+?)(?:\.git)?/?", repo, re.ASCII)
    if not named:
        raise Refusal(f"--repo: {repo!r} is not OWNER/NAME, or the address of a repository.")
    with open_campaign(folder) as store:
        entry = entry_named(store, finding)
        body = _report_text(store, entry)
    if not entry.is_open:
        click.echo(f"Note that {entry.id} is {entry.mark or entry.state or 'a duplicate'}.", err=True)
    title, place = entry.summary["title"], (folder / "findings" / entry.id).absolute()
    if heading := re.match(r"# (.+)", body):
        title, body = heading[1].strip(), body[heading.end() :].lstrip()
    query = urllib.parse.urlencode({"title": title, "body": body})
    link = f"https://{named[1] or 'github.com'}/{named[2]}/issues/new?{query}"
    if not gh and len(link) > _LONGEST_LINK:
        click.echo("The report is too long for a link, so this command files it.", err=True)
    if gh or len(link) > _LONGEST_LINK:
        where = "/".join(filter(None, named.groups()))
        options = "--repo", where, "--title", title, "--body-file", str(place / "report.md")
        click.echo(f"gh issue create {shlex.join(options)}")
    else:
        click.echo(link)
    if (place / "data.npz").exists():
        click.echo(f"Attach {place / 'data.npz'} to the issue, in a zip file.", err=True)
