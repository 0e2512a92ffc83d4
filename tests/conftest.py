import pytest

from harness.client import Worker


@pytest.fixture(scope="session")
def worker():
    with Worker() as started:
        yield started
