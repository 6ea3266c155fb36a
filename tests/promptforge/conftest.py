import threading

import pytest

from tests.support.harness import berry  # noqa: F401


@pytest.fixture
def release():
    """For a model server to block on."""
    event = threading.Event()
    yield event
    event.set()
