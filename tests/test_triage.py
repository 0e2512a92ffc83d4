"""The morning after a campaign on a TVM with one fault of its own and one that is planted."""

import json
import shlex
import shutil
import sys
import urllib.parse
from xml.etree import ElementTree

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from corpus.store import Reader
from fuzzer.aiming import parse_aim
from tests.campaigns import FAULTY_COS, copy_of_tvm, findings, fuzz_until, seed_that_starts_with
from tests.commands import assert_refused, run

pytestmark = pytest.mark.xdist_group("triage")
AIM = ["--ops", "cos,cast", "--dtypes", "float64,float16", "--executors", "graph", "--opt-levels", "0"]
AIM += ["--no-guidance"]
HOSTILE = "https://example.org/</script><img src=x onerror=\"document.title='run'\">"
CAST = """
import numpy as np
import tvm
from tvm import relay

x = relay.var("x", shape=(3,), dtype="float64")
run = relay.create_executor("graph", mod=tvm.IRModule.from_expr(relay.cast(x + x, "float16"))).evaluate()
np.testing.assert_allclose(run(np.ones(3)).numpy(), 2)
"""


def narrows(case):
    nodes = case.program.nodes
    dtypes = [(nodes[nodes[call].args[0]].type.dtype, nodes[call].type.dtype) for call in case.program.calls]
    return (
        set(case.program.operators) == {"cast"} and dtypes[:1] == [("float64", "float16")] and len(dtypes) < 3
    )


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("night")
    python = copy_of_tvm(
        folder / "tvm", FAULTY_COS.format(fault="pass", factor=" * tvm.tir.const(1.1, out_type.dtype)")
    )
    options = ["--python", python, "--baseline", sys.executable, "--fail-on-new"]
    aim = parse_aim(["cos", "cast"], None, ["float64", "float16"], ["graph"], ["0"], ("none",), ("none",))
    options += ["--seed", seed_that_starts_with(aim, narrows, lambda case: "cos" in case.program.operators)]
    fuzz_until(folder / "out", *AIM, *options, findings=2, status=1)
    return folder / "out", python


@pytest.fixture
def out(night, tmp_path):
    return shutil.copytree(night[0], tmp_path / "out")


def ids(out):
    found = {each["operators"][0]: each["id"] for each in findings(out)}
    return found["cos"], found["cast"]


def test_the_baseline_tells_the_regression_and_only_that_fails_the_job(out):
    cos, cast = ids(out)
    assert {each["id"]: each["regression"] for each in findings(out)} == {cos: True, cast: False}
    assert "new, regression" in run("relayfuzz", "findings", out).stdout
    suite = ElementTree.parse(out / "junit.xml").getroot()
    assert [case.get("name") for case in suite.findall("*[failure]")] == [cos]
    assert [case.get("name") for case in suite.findall("*[skipped]")] == [cast]


def test_a_resume_marks_what_is_fixed_and_keeps_the_marks(out):
    cos, cast = ids(out)
    assert run("relayfuzz", "mark", out, cast[-6:], "--ignored").returncode == 0
    with Reader(out) as store:
        programs = store.counters()["programs"]
    table, said = fuzz_until(out, *AIM, "--fail-on-new", programs=programs + 3)
    assert f"{cos}  is fixed" in said
    assert {each["id"]: each["fixed"] for each in findings(out)} == {cos: True, cast: False}
    assert json.loads((out / "findings" / cos / "finding.json").read_text())["fixed"]
    assert "ignored" in table
    assert "new" not in table


def test_known_faults_are_not_found_again_and_minimize_says_where_they_are_filed(night, out, tmp_path):
    _, cast = ids(out)
    run("relayfuzz", "mark", out, cast, "--filed", "https://example.org/7")
    known = tmp_path / "known.json"
    known.write_text(run("relayfuzz", "export", "known", out).stdout, encoding="utf-8-sig", newline="\r\n")
    assert str(night[0].parent) not in known.read_text()
    fresh = tmp_path / "fresh"
    options = ["--python", night[1], "--known", known, "--fail-on-new"]
    assert fuzz_until(fresh, *AIM, *options, counted="failing runs", programs=12)[0] == "No findings.\n"
    assert "example.org/7" in run("relayfuzz", "export", "known", fresh).stdout
    (tmp_path / "cast.py").write_text(CAST)
    result = run("minimize", "cast.py", "--known", known, "--jobs", "1", cwd=tmp_path)
    assert f"already known as {cast} (filed: https://example.org/7)" in result.stdout
    known.write_text('{"format": 1, "faults": [3]}')
    assert_refused(run("relayfuzz", "fuzz", "--out", fresh, "--known", known), 2, "export known")


def test_bisect_and_exported_tests_follow_the_build(night, out, tmp_path):
    cos, _ = ids(out)
    builds = {night[1]: 1, sys.executable: 0, "/bin/false": 125}
    for python, status in builds.items():
        assert run("relayfuzz", "replay", out, "--bisect", cos, "--python", python).returncode == status
    assert run("relayfuzz", "replay", out, "--bisect", "nothing").returncode == 128
    run("relayfuzz", "export", "pytest", out, "--out", tmp_path / "tests")
    printed = run("pytest", "-q", cwd=tmp_path / "tests").stdout
    assert "1 failed, 1 xfailed" in printed
    assert "XPASS(strict)" in printed


def test_filing_prints_a_link_or_a_command_with_the_report_as_edited(out):
    cos, _ = ids(out)
    report = out / "findings" / cos / "report.md"
    link = urllib.parse.urlsplit(run("relayfuzz", "issue", out, cos, "--repo", "acme/tvm").stdout.strip())
    query = urllib.parse.parse_qs(link.query)
    assert (link.netloc, link.path) == ("github.com", "/acme/tvm/issues/new")
    assert f"# {query['title'][0]}\n\n{query['body'][0]}" == report.read_text()
    report.write_text("# My title\n\nMy text")
    link = run("relayfuzz", "issue", out, cos, "--repo", "acme/tvm").stdout.strip()
    assert link.endswith("?title=My+title&body=My+text")
    run("relayfuzz", "mark", out, cos, "--filed", "there")
    assert run("relayfuzz", "show", out, cos).stderr.endswith(". regression, filed: there\n")
    report.write_text("My own words. " * 1000)
    assert run("relayfuzz", "show", out, cos).stdout == report.read_text()
    command = shlex.split(
        run("relayfuzz", "issue", out, cos, "--repo", "https://git.example.org/a/b.git").stdout
    )
    assert command[:5] == ["gh", "issue", "create", "--repo", "git.example.org/a/b"]
    assert command[-2:] == ["--body-file", str(report)]
    assert_refused(run("relayfuzz", "issue", out, cos, "--repo", "a/b; ls"), 2, "OWNER/NAME")
    assert_refused(run("relayfuzz", "show", out, "mismatch"), 2, "2 ids")
    assert_refused(run("relayfuzz", "mark", out, cos, "--duplicate-of", cos), 2, "itself")


def test_the_dashboard_sorts_filters_and_copies_and_text_stays_text(out):
    cos, cast = ids(out)
    run("relayfuzz", "mark", out, cos, "--filed", HOSTILE)
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--no-sandbox", "--disable-background-networking"):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:

        def all_of(selector):
            return browser.find_elements(By.CSS_SELECTOR, selector)

        def listed():
            return [cell.text for cell in all_of("td.id")]

        browser.get((out / "index.html").as_uri())
        assert listed() == [cast, cos]
        for expected in (sorted([cos, cast]), sorted([cos, cast], reverse=True)):
            all_of("th button")[0].click()
            assert listed() == expected
        all_of("#filter")[0].send_keys("COS")
        assert listed() == [cos]
        all_of("tr.finding")[0].click()
        assert "cos" in [label.text for label in all_of(".graph text")]
        assert len(all_of(".grid td.fails")) >= 14
        assert HOSTILE in all_of(".detail")[0].text
        assert (browser.title, all_of("img")) == ("relayfuzz", [])
        browser.set_permissions("clipboard-read", "granted")
        all_of("button.copy")[0].click()
        copied = browser.execute_async_script("navigator.clipboard.readText().then(arguments[0])")
        assert copied == (out / "findings" / cos / "report.md").read_text()
        assert not browser.get_log("browser")
