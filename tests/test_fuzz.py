"""Campaigns on real TVM, through the command."""

import itertools
import os
import pty
import re
import shutil
import sqlite3
import time

import pytest

from corpus.store import Reader
from fuzzer.aiming import parse_aim
from generators.cases import numbered_case
from tests.campaigns import (
    CASTS,
    FAULTY_COS,
    assert_fit_to_file,
    findings,
    fuzz_until,
    planted,
    seed_that_starts_with,
    start,
)
from tests.commands import assert_refused, run


@pytest.mark.xdist_group("casts")
def test_a_wrong_result_is_reported_once_and_survives_a_resume(cast_campaign, tmp_path):
    out, stdout, stderr = cast_campaign
    assert stderr.startswith("Testing TVM 0.19.0 (commit c4dc0c2) at /")
    (finding,) = findings(out)
    assert finding["title"] == "[Bug] cast from float64 to float16 gives wrong values"
    assert (finding["kind"], finding["operators"], finding["culprit"]) == ("mismatch", ["cast"], None)
    assert finding["id"] in stdout
    assert "| graph | **fails** |" in assert_fit_to_file(out, finding)

    out = shutil.copytree(out, tmp_path / out.name)
    with Reader(out) as store:
        programs = store.counters()["programs"]
    assert "Resuming" in fuzz_until(out, *CASTS, programs=programs + 5)[1]
    assert [each["id"] for each in findings(out)] == [finding["id"]]
    assert "mismatch 1" in run("relayfuzz", "status", out).stdout
    assert finding["id"] in run("relayfuzz", "findings", out).stdout


def test_a_config_that_always_fails_is_reported_once_and_stepped_around(tmp_path):
    out = tmp_path / "out"
    aim = ["--ops", "abs,add", "--dtypes", "float32", "--executors", "vm", "--opt-levels", "0"]
    fuzz_until(out, *aim, findings=1, programs=25)
    (finding,) = findings(out)
    assert finding["kind"] in ("error", "crash")
    assert 'required_pass=["ToANormalForm"]' in assert_fit_to_file(out, finding)
    with Reader(out) as store:
        assert store.counters()["failing runs"] < store.counters()["runs"] / 3


def test_the_culprit_pass_is_named_and_run_alone(tmp_path):
    out = tmp_path / "out"
    fuzz_until(out, "--ops", "clip,maximum", "--dtypes", "uint64", "--executors", "graph", findings=1)
    finding = next(each for each in findings(out) if "Downcast" in each["title"])
    assert (finding["operators"], finding["culprit"]) == (["clip"], "SimplifyExpr")
    report = assert_fit_to_file(out, finding)
    assert "relay.transform.SimplifyExpr()(mod)" in report
    assert "relay.build" not in report


def test_a_missing_feature_lists_its_operators_and_an_edited_report_stays(tmp_path):
    out = tmp_path / "out"

    def aim_at(name, start):
        """With a seed whose first program gives this operator a dynamic shape."""
        aim = parse_aim([name], None, ["float32"], ["vm"], ["2"], ("none",), ("any",))
        seed = next(n for n in itertools.count(start) if numbered_case(n, 0, aim).other_inputs)
        options = ["--dtypes", "float32", "--executors", "vm", "--opt-levels", "2", "--features", "any"]
        return ["--ops", name, *options, "--no-guidance", "--seed", str(seed)]

    fuzz_until(out, *aim_at("sin", 0), findings=1)
    (finding,) = findings(out)
    assert (finding["kind"], finding["operators"]) == ("unsupported", ["sin"])
    folder = out / "findings" / finding["id"]
    (folder / "report.md").write_text("my own words")

    process = start(out, *aim_at("cos", 1000))
    while process.poll() is None and "cos" not in (folder / "finding.json").read_text():
        time.sleep(0.1)
    process.terminate()
    process.communicate()
    assert [each["also_affected"] for each in findings(out)] == [["cos"]]
    assert (folder / "report.md").read_text() == "my own words"


@pytest.mark.parametrize(
    ("kind", "fault", "factor"),
    [
        ("crash", "ctypes.string_at(0)", ""),
        ("hang", "__import__('time').sleep(1000)", ""),
        pytest.param(
            "memory", "kept = [bytearray(b'x' * 10**7) for _ in range(300)]", "", marks=pytest.mark.thorough
        ),
        pytest.param("mismatch", "pass", " * 1.002", marks=pytest.mark.thorough),
    ],
)
def test_a_planted_fault_is_reduced_and_its_reproducer_passes_on_stock_tvm(tmp_path, kind, fault, factor):
    python = planted(tmp_path, FAULTY_COS.format(fault=fault, factor=factor))
    out = tmp_path / "out"
    aim = ["--ops", "cos,abs", "--dtypes", "float32", "--executors", "graph", "--opt-levels", "0"]
    parsed = parse_aim(["cos", "abs"], None, ["float32"], ["graph"], ["0"], ("none",), ("none",))
    seed = seed_that_starts_with(parsed, lambda case: sorted(case.program.operators) == ["abs", "cos"])
    aim += ["--no-guidance", "--seed", seed] * (kind != "crash")
    fuzz_until(out, *aim, "--python", python, "--timeout", "1s", "--memory", "400M", titled="cos")
    (finding,) = findings(out)
    assert (finding["kind"], finding["operators"]) == (kind, ["cos"])
    assert_fit_to_file(out, finding, python)
    assert run("python", out / "findings" / finding["id"] / "repro.py").returncode == 0


def test_the_end_of_the_time_is_no_failure(tmp_path):
    result = run(
        "relayfuzz", "fuzz", "--out", tmp_path, "--time", "5s", "--ops", "abs", "--executors", "debug"
    )
    assert (result.returncode, result.stdout) == (0, "No findings.\n")


def test_a_terminal_gets_a_live_status_and_a_second_campaign_is_refused(tmp_path):
    ours, theirs = pty.openpty()
    process = start(tmp_path, "--ops", "abs", stderr=theirs, env=os.environ | {"TERM": "xterm"})
    shown = b""
    while not re.search(rb"left: [1-9]\d* programs", shown):
        shown += os.read(ours, 1000)
    assert b"\x1b[2K" in shown
    assert_refused(run("relayfuzz", "fuzz", "--out", tmp_path), 2, "Another campaign")
    process.terminate()
    assert process.wait() == 0


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--frobnicate"], 2, ["--frobnicate"]),
        (["--time", "soon"], 2, ["soon", "10m"]),
        (["--time", "0s"], 2, ["--time"]),
        (["--memory", "4"], 2, ["4G"]),
        (["--memory", "20M"], 4, ["--memory"]),
        (["--ops", "conv2d"], 2, ["conv2d", "nn.conv2d"]),
        (["--skip-ops", "*"], 2, ["no operator"]),
        (["--dtypes", "float8"], 2, ["float8", "float16"]),
        (["--executors", "jit"], 2, ["jit", "graph"]),
        (["--opt-levels", "5"], 2, ["--opt-levels"]),
        (["--ops", "sqrt", "--dtypes", "int8"], 2, ["No program"]),
        (["--python", "/bin/true"], 4, ["cannot import TVM"]),
    ],
)
def test_bad_options_change_nothing(tmp_path, options, status, words):
    assert_refused(
        run("relayfuzz", "fuzz", "--out", tmp_path / "out", "--time", "20s", *options), status, *words
    )
    assert not list(tmp_path.iterdir())


def test_unusable_folders_are_left_as_they_are(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    assert_refused(run("relayfuzz", "fuzz", "--out", tmp_path), 2, "thesis.tex")
    assert_refused(run("relayfuzz", "fuzz", "--out", tmp_path / "thesis.tex"), 2, "is a file")
    assert_refused(run("relayfuzz", "fuzz", "--out", tmp_path / "thesis.tex" / "out"), 2, "cannot be written")
    assert_refused(run("relayfuzz", "status", tmp_path), 2, "holds no campaign")
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize(
    ("sql", "words"), [("PRAGMA user_version = 99", "newer"), ("CREATE TABLE a (b)", "not written")]
)
def test_a_foreign_database_is_refused_untouched(tmp_path, sql, words):
    database = tmp_path / "campaign.sqlite"
    sqlite3.connect(database).executescript(sql).connection.close()
    before = database.read_bytes()
    assert_refused(run("relayfuzz", "fuzz", "--out", tmp_path), 2, words)
    assert_refused(run("relayfuzz", "findings", tmp_path), 2, words)
    assert database.read_bytes() == before
