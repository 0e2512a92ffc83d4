"""`relayfuzz toolchain`, with wheels that are made here, and the names and folders that --python takes."""

import importlib.util
import os
import signal
import subprocess
import time
import zipfile
from pathlib import Path

import pytest

from tests.commands import BIN, assert_refused, run

OURS = Path(importlib.util.find_spec("tvm").origin).parent


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("RELAYFUZZ_TOOLCHAINS", str(tmp_path / "tool chains"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    return tmp_path / "tool chains"


def toolchain(*arguments, env=None):
    return run("relayfuzz", "toolchain", *arguments, env=env)


def wheel(folder, source):
    with zipfile.ZipFile(path := folder / "acme_tvm-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr("tvm/__init__.py", source)
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: acme-tvm\nVersion: 1.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"acme_tvm-1.0.dist-info/{name}", text)
    return path


def tvm_of(name, env=None):
    python = toolchain("path", name, env=env).stdout.strip()
    return run(python, "-c", "import tvm; print(tvm.__version__)", env=env).stdout.strip()


def contents(home):
    return sorted(path.name for path in home.iterdir() if path.name not in (".lock", ".wrappers"))


def test_a_toolchain_gives_its_tvm_the_literals_that_ast_had(home, tmp_path):
    source = "from ast import Num, Str\n__version__ = f'{Num(1).n} {isinstance(Num(1), Str)}'"
    assert toolchain("create", "acme", "--with", wheel(tmp_path, source)).returncode == 0
    assert tvm_of("acme") == "1 False"


def test_a_toolchain_is_created_named_kept_through_a_failed_install_and_removed(home, tmp_path):
    (source_build := tmp_path / "source" / "tvm").mkdir(parents=True)
    (source_build / "__init__.py").write_text("__version__ = 'from source'")
    selecting = {"PYTHONPATH": str(source_build.parent)}
    acme = wheel(tmp_path, "__version__ = '0.9+acme'")
    made = toolchain("create", "acme", "--with", acme, env=selecting)
    assert made.stdout == f"{home}/acme/bin/python\n", made.stderr
    assert "is there already" in toolchain("create", "acme", "--with", acme).stderr
    listed = {line.split()[0]: line for line in toolchain().stdout.splitlines()}
    assert "TVM 0.9+acme" in listed["acme"]
    assert "not created" in listed["relax"]
    assert "built in" in listed["relay"]
    assert tvm_of("acme", selecting) == "0.9+acme"
    assert_refused(run("relayfuzz", "doctor", env={"RELAYFUZZ_PYTHON": "acme"}), 4, f"{home}/acme/bin/python")

    before = contents(home)
    failed = toolchain("create", "acme", "--with", tmp_path / "lost-1.0-py3-none-any.whl")
    assert_refused(failed, 4, "pip cannot install", "lost-1.0", "Nothing has changed")
    assert contents(home) == before
    assert tvm_of("acme") == "0.9+acme"

    assert toolchain("remove", "acme").returncode == 0
    assert not contents(home)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_install_leaves_no_toolchain(home, tmp_path, number):
    slow = tmp_path / "slow"
    slow.write_text(f"#!/bin/sh\ntouch {tmp_path}/begun\nexec sleep 5\n")
    slow.chmod(0o755)
    command = [BIN / "relayfuzz", "toolchain", "create", "relax", "--base", slow]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    while process.poll() is None and not (tmp_path / "begun").exists():
        time.sleep(0.02)
    os.kill(process.pid, number)
    said = process.communicate()[1]
    if number == signal.SIGKILL:
        assert_refused(toolchain("path", "relax"), 4, "is not there yet")
        assert_refused(toolchain("create", "relax", "--base", "false"), 4, "cannot make an environment")
    else:
        assert said.endswith("Interrupted. Nothing has changed.\n")
    assert not contents(home)


def test_an_install_under_nohup_outlives_its_terminal(home, tmp_path):
    hanging_up = tmp_path / "python"
    hanging_up.write_text("#!/bin/sh\nkill -HUP $PPID\necho the install went on\nexit 1\n")
    hanging_up.chmod(0o755)
    command = ["nohup", BIN / "relayfuzz", "toolchain", "create", "relax", "--base", hanging_up]
    assert "the install went on" in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["toolchain", "create", "nightly"], 2, "relay, relax, latest"),
        (["toolchain", "create", "../up", "--with", "x"], 2, "cannot be a name"),
        (["toolchain", "create", "relax", "--base", "python0"], 2, "python0"),
        (["toolchain", "remove", "relay"], 2, "was created"),
        (["toolchain", "path", "nightly"], 2, "No toolchain"),
        (["doctor", "--python", "latest"], 4, "relayfuzz toolchain create latest"),
        (["fuzz", "--baseline", "latest"], 4, "relayfuzz toolchain create latest"),
        (["replay", ".", "--python", "latest", "--bisect", "x"], 128, "relayfuzz toolchain create latest"),
        (["doctor", "--python", "/usr/share"], 4, "nor a source tree"),
    ],
)
def test_bad_input_is_refused(home, arguments, status, words):
    assert_refused(run("relayfuzz", *arguments), status, words)


def test_a_folder_of_the_user_is_never_replaced(home):
    (home / "relax").mkdir(parents=True)
    assert_refused(toolchain("create", "relax"), 4, "in the way")
    assert contents(home) == ["relax"]


def test_a_source_tree_is_tested_by_its_path(home, tmp_path):
    tree = tmp_path / "my tvm"
    (tree / "python").mkdir(parents=True)
    (tree / "python" / "tvm").symlink_to(OURS)
    (tree / "build").mkdir()
    result = run("relayfuzz", "operators", "--python", tree)
    assert result.stdout.splitlines()[0].endswith(f"at {tree}/python/tvm"), result.stderr


def test_the_current_wheel_goes_by_its_name(relax_python):
    assert toolchain("path", "relax").stdout.strip() == relax_python
    assert tvm_of("relax", {"PYTHONPATH": str(OURS.parent), "TVM_LIBRARY_PATH": str(OURS)}).startswith("0.27")
