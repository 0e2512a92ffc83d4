"""The tests run on an editable install, which would hide a file that a real one lacks."""

import shutil
from pathlib import Path

from tests.commands import run

ROOT = Path(__file__).parent.parent
PACKAGES = ("corpus", "fuzzer", "generators", "harness", "minimizer", "oracles", "program")


def files_in(folder):
    found = (path for package in PACKAGES for path in (folder / package).rglob("*"))
    return {path.relative_to(folder) for path in found if path.is_file()}


def test_an_install_has_every_file_of_the_packages(tmp_path):
    source = tmp_path / "source"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "README.md"):
        shutil.copy(ROOT / name, source)
    result = run(
        "python", "-c", "import setuptools; setuptools.setup()", "build_py", "-d", "../built", cwd=source
    )
    assert result.returncode == 0, result.stderr
    assert files_in(tmp_path / "built") == files_in(source)
