import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from harness.client import Worker, WorkerSettings
from harness.outcome import Status
from harness.scratch import Invocation, run_script
from harness.worker import landlock
from oracles.tvm_text import parse_error

both_ways = pytest.mark.parametrize("fresh", [True, False], ids=["fresh", "fork"])

# Each check holds in plain Python too.
FILE_WORK = """
    import glob, os, pathlib, shutil, sys
    import numpy as np

    home = pathlib.Path(sys.argv[1])
    open("notes.txt", "a").write("!")
    assert (home / "project/notes.txt").read_text() == "notes!"
    np.save(home / "elsewhere/saved.npy", np.arange(3))
    assert np.load("../elsewhere/saved.npy").sum() == 3
    (home / "elsewhere/kept.txt").write_text("new")
    assert open("../elsewhere/kept.txt").read() == "new"
    os.chmod(home / "elsewhere/deep/a.txt", 0o600)
    os.symlink(home / "elsewhere/deep/a.txt", "link")
    open("link", "w").write("through a link")
    shutil.copytree(home / "elsewhere/deep", "copy")
    os.rename(home / "elsewhere/deep", home / "elsewhere/moved")
    open(home / "elsewhere/moved/inner/b.txt", "r+").write("B")
    assert sorted(os.listdir(home / "elsewhere")) == ["kept.txt", "many", "moved", "saved.npy"]
    assert [name for _, _, names in os.walk("copy") for name in names] == ["a.txt", "b.txt"]
    for number in range(0, 600, 2):
        os.remove(home / f"elsewhere/many/{number}")
    assert len(glob.glob(f"{home}/elsewhere/many/*")) == 300
    shutil.rmtree(home / "elsewhere")
    assert not os.path.exists(home / "elsewhere/kept.txt")
    os.makedirs(home / "elsewhere/again")
    os.remove(__file__)
"""


@pytest.fixture
def home(tmp_path):
    files = {
        "project/notes.txt": "notes",
        "project/sibling.py": "VALUE = 7",
        "library/shared.py": "VALUE = 8",
        "elsewhere/kept.txt": "kept",
        "elsewhere/deep/a.txt": "a",
        "elsewhere/deep/inner/b.txt": "b",
        **{f"elsewhere/many/{number}": "" for number in range(600)},
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def snapshot(folder):
    return {path: (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def run_untouched(worker, home, text, *, name="my scrípt.py", test=None, **options):
    (home / "project" / name).write_text(textwrap.dedent(text))
    before = snapshot(home)
    arguments = (str(home),) if test is None else ()
    run = run_script(worker, Invocation(Path(name), arguments, test, home / "project"), **options)
    assert snapshot(home) == before
    return run


def assert_passes(run):
    assert run.outcome.status is Status.OK, run.outcome.log


@both_ways
def test_a_script_runs_as_in_python(worker, home, fresh):
    text = """
        import inspect, os, pickle, sys
        import sibling
        sys.path.append(os.path.join(os.path.dirname(__file__), "..", "library"))
        import shared

        def own(): pass

        assert __name__ == "__main__" and pickle.loads(pickle.dumps(own)) is own
        assert (sibling.VALUE, shared.VALUE, len(sys.argv)) == (7, 8, 2)
        assert sys.path[0] == os.path.dirname(__file__) == os.getcwd()
        assert inspect.getsource(own) == "def own(): pass\\n"
        print("reached")
        sys.exit(0)
    """
    run = run_untouched(worker, home, "raise SystemExit(5)", source=textwrap.dedent(text), fresh=fresh)
    assert_passes(run)
    assert run.outcome.log == "reached\n"


def test_the_file_work_holds_in_plain_python(home):
    (home / "project/work.py").write_text(textwrap.dedent(FILE_WORK))
    subprocess.run([sys.executable, "work.py", home], cwd=home / "project", check=True)


@both_ways
def test_python_sees_its_changes_and_the_user_does_not(worker, home, fresh):
    assert_passes(run_untouched(worker, home, FILE_WORK, fresh=fresh))


@both_ways
def test_tvm_saves_and_reloads_by_absolute_path(worker, home, fresh):
    text = """
        import sys, tvm
        from tvm import te

        a = te.placeholder((2,))
        b = te.compute((2,), lambda i: a[i] + 1)
        kernel = tvm.build(te.create_schedule(b.op), [a, b])
        for path in (sys.argv[1] + "/elsewhere/kernel.ll", "kernel.ll"):
            kernel.save(path)
            tvm.runtime.load_module(path)
    """
    assert_passes(run_untouched(worker, home, text, fresh=fresh))


def test_current_tvm_saves_and_reloads_by_absolute_path(relax_python, home):
    text = """
        import sys, tvm
        from tvm import te

        a = te.placeholder((2,))
        kernel = tvm.tirx.build(te.create_prim_func([a, te.compute((2,), lambda i: a[i] + 1)]), "llvm")
        path = sys.argv[1] + "/elsewhere/kernel.ll"
        kernel.write_to_file(path)
        tvm.runtime.load_module(path)
    """
    with Worker(WorkerSettings(relax_python)) as relax:
        assert_passes(run_untouched(relax, home, text, fresh=False))


@pytest.mark.skipif(landlock.version() < 3, reason="this kernel cannot confine writes")
@both_ways
def test_c_code_and_subprocesses_are_confined(worker, home, fresh):
    text = """
        import ctypes, multiprocessing, os, sys

        kept = sys.argv[1] + "/elsewhere/kept.txt"
        assert ctypes.CDLL(None).unlink(kept.encode()) == -1
        assert os.system(f"echo lost > {kept}") != 0
        assert os.system("echo changed > notes.txt && echo quiet > /dev/null") == 0
        assert open("notes.txt").read() == "changed\\n"
        multiprocessing.Lock()
    """
    assert_passes(run_untouched(worker, home, text, fresh=fresh))


@both_ways
def test_pytest_ends_with_the_first_failure(worker, home, fresh):
    text = """
        import pytest, sibling

        @pytest.mark.parametrize("n", [1, 7])
        def test_it(n, tmp_path):
            (tmp_path / "file").write_text("")
            if n == sibling.VALUE:
                raise KeyError("seven")
    """
    run = run_untouched(worker, home, text, name="test_mine.py", test="", fresh=fresh)
    error = parse_error(run.outcome.log)
    assert (run.outcome.status, error.type) == (Status.ERROR, "KeyError")
    assert [frame.file for frame in error.python] == [str(home / "project/test_mine.py")]
    assert run.recorded("test") == ["test_it[7]"]
    assert_passes(run_untouched(worker, home, text, name="test_mine.py", test="test_it[1]", fresh=fresh))
