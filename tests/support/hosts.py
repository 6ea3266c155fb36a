"""The background hosts that tests start."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from berry_tui.base.home import shipped_agents
from berry_tui.base.host_process import host_log
from berry_tui.base.locks import FileLock
from berry_tui.base.own_code import FOLDER
from tests.support.fork_server import Fork, can_fork
from tests.support.processes import eventually, is_gone


def host_pid(home):
    return FileLock(home.data / "host.lock").holder()


def fork_host(home):
    """A quick start for a home's first host. A client starts each later one itself."""
    if can_fork() and not (log := host_log(home)).exists() and not host_pid(home):
        with Path(os.devnull).open() as nothing, log.open("a") as output:
            streams = nothing.fileno(), output.fileno(), output.fileno()
            return Fork("berry_tui.host", [str(home.settings), str(home.data)], home.data, streams)
    return None


def start_host(home):
    """For a test in which it does not matter who starts the host."""
    if fork_host(home):
        eventually((home.data / "host.sock").exists)


@contextmanager
def host_after(home, statements, *, survives=True):
    """A host that has run these Python statements first."""
    with subprocess.Popen(
        [sys.executable, "-c", f"{statements}\nfrom berry_tui.cli import main; main()", "host", "serve"]
    ) as host:
        try:
            eventually((home.data / "host.sock").exists)
            yield
            assert host.poll() is None or not survives
        finally:
            host.kill()


def stop_host(home, how=signal.SIGTERM):
    """Signal this home's host, after any that waits to replace it, and wait for its end."""
    for name in ("successor.lock", "host.lock"):
        if (pid := FileLock(home.data / name).holder()) and pid != os.getpid():
            with suppress(ProcessLookupError):
                os.kill(pid, how)
                os.kill(pid, signal.SIGCONT)
            eventually(lambda pid=pid: is_gone(pid))


class Install:
    """A copy of Berry in a folder of its own, as pip or a checkout has it."""

    def __init__(self, root):
        self.root, self.package = root, root / "berry_tui"

    @classmethod
    def of_this_code(cls, root):
        shutil.copytree(FOLDER, root / "berry_tui")
        (root / "agents").symlink_to(shipped_agents())
        return cls(root)

    def append(self, file, text):
        """Edit a file in place, as some editors do."""
        with (self.package / file).open("a") as source:
            source.write(f"\n{text}\n")
        return self

    def start(self, *words, **variables):
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "berry_tui", *map(str, words)],
            env=os.environ | {"PYTHONPATH": str(self.root)} | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *words, **variables):
        with self.start(*words, **variables) as process:
            try:
                output = process.communicate(timeout=60)
            finally:
                process.kill()
        return subprocess.CompletedProcess(words, process.returncode, *output)


@pytest.fixture
def systemctl(tmp_path_factory, monkeypatch):
    """A stand-in for systemd, and a scratch folder for its units. Gives the script, which logs to `asked` beside it."""
    folder = tmp_path_factory.mktemp("service")
    script = folder / "systemctl"
    script.write_text(f'#!/bin/sh\necho "$@" >> {folder}/asked\n')
    script.chmod(0o700)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(folder / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return script
