"""Runs campaigns on real TVM through the command, and checks what they write."""

import importlib.util
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from corpus.store import Reader, StoreError
from generators.cases import numbered_case
from tests.commands import BIN, run

HEADINGS = ["Expected behavior", "Actual behavior", "Environment", "Steps to reproduce", "Triage"]
CASTS = ["--ops", "cast*,negative", "--dtypes", "float64,float16", "--executors", "graph"]
FAULTY_COS = """
import ctypes, os
import tvm
from tvm import relay, topi

def compute(attrs, inputs, out_type):
    {fault}
    return [topi.cos(inputs[0]){factor}]

def strategy(attrs, inputs, out_type, target):
    chosen = relay.op.OpStrategy()
    chosen.add_implementation(compute, relay.op.strategy.schedule_injective)
    return chosen

relay.op.op.register_strategy("cos", tvm.target.override_native_generic_func("planted")(strategy), level=99)
"""


def start(out, *options, **streams):
    command = [
        BIN / "relayfuzz",
        "fuzz",
        "--out",
        out,
        "--time",
        "2m",
        "--jobs",
        "1",
        "--seed",
        "1",
        *("--passes", "none", "--features", "none"),
        *options,
    ]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen(command, text=True, start_new_session=True, **streams)


def seed_that_starts_with(aim, *wanted):
    """Under --no-guidance its first programs fit these tests, so a campaign need not wait for its luck."""
    fitting = (
        seed
        for seed in itertools.count()
        if all(fits(numbered_case(seed, number, aim)) for number, fits in enumerate(wanted))
    )
    return str(next(fitting))


def wait_for(process, out, findings=0, programs=1, counted="programs", titled=""):
    while process.poll() is None:
        try:
            with Reader(out) as store:
                done = len(store.listing()) >= findings and not (findings and store.count_pending())
                done &= not titled or any(titled in each["title"] for each, _, _ in store.listing())
                counters = store.counters()
                if done and counters.get("programs", 0) >= programs and counters.get(counted):
                    return
        except StoreError:
            pass
        time.sleep(0.1)
    pytest.fail(f"the campaign ended first: {process.communicate()}")


def fuzz_until(out, *options, status=0, **goal):
    """Run a campaign until it has got far enough, and end it with Ctrl-C."""
    process = start(out, *options)
    wait_for(process, out, **goal)
    family = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    stdout, stderr = process.communicate()
    assert process.returncode == status, stderr
    assert "Traceback" not in stderr
    assert not (out / "errors.log").exists()
    psutil.wait_procs(family, timeout=3)
    assert not [each for each in family if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
    return stdout, stderr


def findings(out):
    return json.loads(run("relayfuzz", "findings", out, "--json").stdout)


def assert_fit_to_file(out, finding, python="python"):
    folder = out / "findings" / finding["id"]
    assert json.loads((folder / "finding.json").read_text()) == finding
    report = assert_whole_report(folder, python)
    assert str(out.parent) not in report
    return report


def assert_whole_report(folder, python="python"):
    finding = json.loads((folder / "finding.json").read_text())
    assert finding["confirmed"]
    report = (folder / "report.md").read_text()
    assert report.startswith(f"# {finding['title']}\n")
    assert re.findall(r"^### (.*)", report, re.M) == HEADINGS
    assert (folder / "repro.py").read_text() in report
    assert sys.prefix not in report
    result = run(python, folder / "repro.py", cwd="/")
    name = signal.Signals(-result.returncode).name if result.returncode < 0 else ""
    assert result.returncode != 0
    assert re.search(finding["pattern"], result.stdout + result.stderr + name)
    return report


def planted(folder, source):
    """An interpreter whose TVM has run this source."""
    (folder / "sitecustomize.py").write_text(source)
    return _wrapper(folder)


def copy_of_tvm(folder, source, interpreter=None):
    """An interpreter for another build: links to the files of ours, but this source ends `tvm.relay`."""
    ours = Path(importlib.util.find_spec("tvm").origin).parent
    skipped = shutil.ignore_patterns("src", "include", "3rdparty")
    shutil.copytree(ours, folder / "tvm", ignore=skipped, copy_function=os.symlink)
    (changed := folder / "tvm" / "relay" / "__init__.py").unlink()
    changed.write_text(f"{(ours / 'relay' / '__init__.py').read_text()}\n{source}")
    for cached in (folder / "tvm" / "relay" / "__pycache__").glob("__init__.*"):
        cached.unlink()
    return _wrapper(folder, interpreter)


def _wrapper(folder, interpreter=None):
    python = folder / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={folder} exec {interpreter or sys.executable} "$@"\n')
    python.chmod(0o755)
    return python
