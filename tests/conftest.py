"""Every test gets a home of its own, and an environment from which no real model, keyring or browser can be found."""

import gc
import os
import shutil
import signal
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from berry_tui.base import masking
from berry_tui.base.home import Home
from tests.support.harness import berry  # noqa: F401 - It is a fixture.
from tests.support.hosts import stop_host

settings.register_profile(
    "berry",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("berry")
# Hypothesis would draw on the literals of the modules loaded so far, so examples would depend on the tests' order.
providers._get_local_constants = providers.Constants

# The tests start hundreds of processes, and each would compile Berry again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# At Python's 700, the collector goes through all the loaded modules again and again.
gc.set_threshold(50_000)

# A shell has its background jobs ignore this, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


SLOW = (
    # Real models, and other makers' programs.
    *("models/test_live", "models/test_engine", "models/test_reading_ahead", "mcp/test_reference_servers", "remote/"),
    # Crashes, kills and upgrades by the hundred.
    *("simulation/", "faults/", "undo/test_kills", "store/test_upgrading", "store/test_year", "host/test_upgrades"),
    # Each test starts Berry or a server several times, or waits for a real timeout.
    *("benchmarks/test_smoke", "acp/", "journeys/", "cli/test_doctor", "cli/test_record", "cli/test_shell_habits"),
    *("mcp/test_command", "mcp/test_sharing", "mcp/test_faults", "host/test_silent_host", "runtime/test_prefix"),
    *("residents/test_commands", "triggers/test_commands", "unattended/test_environments", "unattended/test_answers"),
    *("sandbox/test_default_mode", "sandbox/test_modes", "scripts/test_interpreters", "plain/test_line_mode"),
)
"""A run of the whole folder leaves these to `--slow`. One that names a part of it runs all of that part."""
TESTS = Path(__file__).parent


def pytest_xdist_auto_num_workers(config):
    """More than there are cores, since many tests wait for a process."""
    return os.cpu_count() + 2


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run the slow tests, which a plain run leaves out")


def pytest_ignore_collect(collection_path, config):
    if [Path(argument).resolve() for argument in config.args] != [TESTS] or TESTS not in collection_path.parents:
        return None
    is_slow = f"{collection_path.relative_to(TESTS).as_posix()}/".startswith(SLOW)
    if config.getoption("slow"):
        return (collection_path.name.startswith("test_") and not is_slow) or None
    return is_slow or None


def pytest_collection_finish():
    gc.freeze()


def pytest_runtest_setup(item):
    for marker, program in (("git", "git"), ("ripgrep", "rg")):
        if item.get_closest_marker(marker) and not shutil.which(program):
            pytest.skip(f"{marker} is not installed")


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
    monkeypatch.setattr(masking, "_keys", {})  # One test's keys would be masked in all later ones.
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
