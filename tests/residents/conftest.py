import json
import signal

import pytest

from tests.support.harness import run_command, write_routines
from tests.support.hosts import stop_host
from tests.support.processes import eventually


class Shell:
    """The real `berry` command, with a real background host."""

    def __init__(self, home, workspace):
        self.home, self.folder = home, workspace

    def routines(self, **routines):
        write_routines(self.home.agents, routines)

    def attempt(self, *words):
        return run_command(*words, cwd=self.folder)

    def __call__(self, *words):
        done = self.attempt(*words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def lines(self, name, count):
        """Wait until a file in the workspace has this many lines, and give them."""
        path = self.folder / name
        eventually(lambda: path.exists() and len(path.read_text().splitlines()) >= count)
        return path.read_text().splitlines()

    def kill_host(self):
        stop_host(self.home, signal.SIGKILL)


@pytest.fixture
def shell(home, workspace):
    yield Shell(home, workspace)
    stop_host(home)
