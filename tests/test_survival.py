"""A campaign under kills, a full disk and a rebuild, on one machine and on a Dask cluster."""

import contextlib
import json
import random
import shutil
import sqlite3
import subprocess
import time

import psutil
import pytest

from corpus.store import Reader
from tests.campaigns import CASTS, FAULTY_COS, copy_of_tvm, findings, start, wait_for
from tests.commands import BIN

FULL_DISK = """
import os, shutil

usage = shutil.disk_usage
shutil.disk_usage = lambda path: usage(path)._replace(free=0) if os.path.exists({flag!r}) else usage(path)
"""


def programs(out):
    with Reader(out) as store:
        return store.counters().get("programs", 0)


def assert_whole(out):
    with contextlib.closing(sqlite3.connect(out / "campaign.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    (finding,) = findings(out)
    assert finding["operators"] == ["cast"]
    assert json.loads((out / "findings" / finding["id"] / "finding.json").read_text())["id"] == finding["id"]
    assert not (out / "errors.log").exists()


@pytest.mark.xdist_group("casts")
def test_kills_and_a_full_disk_lose_nothing_and_cause_no_finding(cast_campaign, tmp_path, monkeypatch):
    out, flag = shutil.copytree(cast_campaign[0], tmp_path / "out"), tmp_path / "full"
    process = start(out, *CASTS)
    wait_for(process, out, programs=programs(out) + 1)
    for _ in range(3):
        with contextlib.suppress(psutil.Error):
            random.Random(programs(out)).choice(
                psutil.Process(process.pid).children(recursive=True)[1:]
            ).kill()
        wait_for(process, out, programs=programs(out) + 2)
    family, before = psutil.Process(process.pid).children(recursive=True), programs(out)
    process.kill()
    process.communicate()
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(family, timeout=3)[1])
    assert_whole(out)

    (tmp_path / "sitecustomize.py").write_text(FULL_DISK.format(flag=str(flag)))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    process = start(out, *CASTS)
    wait_for(process, out, programs=before + 2)
    flag.touch()
    said = process.communicate()[1]
    assert process.returncode == 4
    assert "is full" in said
    assert "Traceback" not in said
    assert_whole(out)


def test_a_rebuild_in_mid_run_stops_the_campaign_with_no_finding(tmp_path):
    python = copy_of_tvm(
        tmp_path / "tvm", FAULTY_COS.format(fault="assert not os.path.exists(__file__ + '~')", factor="")
    )
    out = tmp_path / "out"
    process = start(
        out,
        "--ops",
        "cos",
        "--dtypes",
        "float32",
        "--executors",
        "graph",
        "--python",
        python,
    )
    wait_for(process, out, programs=2)
    source = tmp_path / "tvm" / "tvm" / "relay" / "__init__.py"
    source.write_text(source.read_text() + "\n# rebuilt\n")
    source.with_name("__init__.py~").touch()
    said = process.communicate()[1]
    assert process.returncode == 4
    assert "is not the build that this run began with" in said
    with Reader(out) as store:
        assert (store.listing(), store.count_pending()) == ([], 0)


def test_a_cluster_refuses_another_build_and_survives_the_loss_of_a_worker(tmp_path):
    def dask(*arguments, **environment):
        command = [
            "env",
            *(f"{name}={value}" for name, value in environment.items()),
            BIN / "dask",
            *arguments,
        ]
        common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        started.append(subprocess.Popen([*command, *common], stderr=subprocess.DEVNULL, cwd=tmp_path))
        return started[-1]

    started, out, file = [], tmp_path / "out", tmp_path / "scheduler.json"
    copy_of_tvm(tmp_path / "other", "# another build")
    try:
        dask("scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().endswith("}")):
            assert started[0].poll() is None
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        worker = ["worker", address, "--nthreads", "1", "--no-nanny"]
        doomed, _, _ = dask(*worker), dask(*worker), dask(*worker, PYTHONPATH=tmp_path / "other")
        process = start(out, *CASTS, "--scheduler", address)
        wait_for(process, out, programs=3)
        doomed.kill()
        wait_for(process, out, programs=programs(out) + 6, findings=1)
        process.terminate()
        said = process.communicate()[1]
    finally:
        for each in started:
            each.kill()
            each.wait()
    assert process.returncode == 0, said
    assert said.count("is refused, since the TVM at") == said.count("has gone") == 1
    assert_whole(out)
    with Reader(out) as store:
        assert len(store.fact("progress of seed 1")["unfinished"]) <= 1
