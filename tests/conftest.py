import os

import pytest

from harness.client import Worker
from tests import toolchains
from tests.campaigns import CASTS, fuzz_until

# The threads that NumPy and SciPy start would only spin, in each of some thousand processes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
OF_QUICK_TESTS = ("test_operators.py", "test_motifs.py", "test_reduction.py", "test_explain.py")


def pytest_collection_modifyitems(items):
    """With the quick tests last, all cores finish together."""
    items.sort(key=lambda item: item.path.name in OF_QUICK_TESTS)


@pytest.fixture(scope="session")
def worker():
    with Worker() as started:
        yield started


@pytest.fixture(scope="session")
def relax_python():
    """The path of the interpreter of current TVM, which `--python relax` names too."""
    return toolchains.relax()


@pytest.fixture(scope="session")
def cast_campaign(tmp_path_factory):
    """The folder and the output of a guided campaign with one finding. Copy it to change it.

    Tests in the xdist group "casts" share one.
    """
    out = tmp_path_factory.mktemp("casts") / "résultats de nuit"
    return out, *fuzz_until(out, *CASTS, findings=1, programs=6, counted="mutants")
