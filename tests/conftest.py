import pytest

from harness.client import Worker
from tests import toolchains


@pytest.fixture(scope="session")
def worker():
    with Worker() as started:
        yield started


@pytest.fixture(scope="session")
def relax_python():
    """The path of the interpreter of current TVM, which `--python relax` names too."""
    return toolchains.relax()
