"""Every test gets a home of its own, and an environment from which no real model, keyring or browser can be found."""

import os
import shutil
import signal
import threading

import pytest
from hypothesis import settings

from berry_tui.base.home import Home
from tests.support.harness import berry  # noqa: F401 - It is a fixture.
from tests.support.hosts import stop_host

settings.register_profile("berry", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("berry")


# A shell has its background jobs ignore this, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("ripgrep") and not shutil.which("rg"):
        pytest.skip("ripgrep is not installed")


@pytest.fixture(autouse=True, scope="session")
def user_folder(tmp_path_factory):
    """Berry reads other clients' files in the user's folder, so no test gets the real one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("user")))
        for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def home(request, tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL", "_AUTH_TOKEN")) or name.startswith(("BERRY_", "OLLAMA_")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("BERRY_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("BERRY_LOCAL_SERVERS", "")
    monkeypatch.setenv("BERRY_NOTIFY", "")
    monkeypatch.setenv("BROWSER", "")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    home = Home.find()
    if "systemctl" not in request.fixturenames:
        # Or the first schedule would ask this machine's own service manager whether Berry starts at login.
        (home.folder() / "told-of-reboots").touch()
    yield home
    stop_host(home)


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "work"
    folder.mkdir()
    return folder


@pytest.fixture
def release():
    """For a model server to block on."""
    event = threading.Event()
    yield event
    event.set()
