"""Run folders that were written in each format version. They are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

from corpus.store import FORMAT_VERSION, Reader
from program.dialect import script_for
from tests.campaigns import findings, fuzz_until
from tests.commands import run

RUNS = Path(__file__).with_name("runs")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_run_opens_whole_and_resumes(tmp_path, version):
    out = shutil.copytree(RUNS / f"format-{version}", tmp_path / "out")
    stored = {path.parent.name: json.loads(path.read_text()) for path in out.glob("findings/*/finding.json")}
    assert len(stored) == 3
    assert {each["id"]: each for each in findings(out)} == stored
    with Reader(out) as store:
        programs, marks = store.counters()["programs"], store.marks()
    ((filed, mark),) = marks.items()
    assert mark.note == "https://example.com/issues/1"
    assert mark.note in run("relayfuzz", "export", "known", out).stdout

    _, said = fuzz_until(out, "--ops", "negative", "--no-guidance", programs=programs + 1)
    assert "Resuming" in said
    assert all(each == stored.get(each["id"], each) for each in findings(out))
    assert (out / "findings" / filed / "report.md").read_text() in run("relayfuzz", "show", out, filed).stdout
    with Reader(out) as store:
        assert store.marks() == marks
        cases = [store.case(number) for number in store.case_numbers()]
    assert len(cases) == 3
    assert all(script_for(case).sections(case.config) for case in cases)
