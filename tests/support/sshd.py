"""Another machine: a real sshd on loopback with a home of its own, behind a link that can be slowed and cut."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue

import pytest

from berry_tui.base.home import Home
from tests.support.hosts import stop_host

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


class Link:
    """Listens on loopback, and gives each connection to an sshd of its own."""

    def __init__(self, config):
        self.delay = 0
        """Seconds, each way."""
        self.up = True
        self.deaf = False
        """What the far side sends is lost."""
        self._config, self._sockets, self._servers = config, [], []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for one in self._sockets:
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
        self.deaf = False

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        for one in (self._listener, *self._sockets):
            one.close()
        for server in self._servers:
            server.kill()
            server.wait()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                if not self.up:
                    client.close()
                    continue
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                ours, theirs = socket.socketpair()
                with theirs:
                    command = [SSHD, "-i", "-f", self._config, "-E", self._config.with_suffix(".log")]
                    self._servers.append(subprocess.Popen(command, stdin=theirs, stdout=theirs))
                self._sockets += [client, ours]
                for source, target in ((client, ours), (ours, client)):
                    queue = SimpleQueue()
                    threading.Thread(target=self._read, args=(source, queue, source is ours), daemon=True).start()
                    threading.Thread(target=self._write, args=(queue, target), daemon=True).start()

    def _read(self, source, queue, from_far):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if not (from_far and self.deaf):
                    queue.put((time.monotonic() + self.delay, data))
        queue.put(None)

    def _write(self, queue, target):
        with suppress(OSError):
            while item := queue.get():
                time.sleep(max(0, item[0] - time.monotonic()))
                target.sendall(item[1])
            target.shutdown(socket.SHUT_WR)


class Far:
    """`ssh box` leads here, for a process whose PATH starts with `ssh_folder`."""

    def __init__(self, root):
        self.user_folder, self.ssh_folder, keys = root / "person", root / "ssh-bin", root / "keys"
        self.folder = self.user_folder / "my app"
        self.home = Home.at(self.user_folder / "berry")
        self.program = self.user_folder / ".local/bin/berry"
        self.address = "ssh://box/~/my%20app"
        for folder in (self.folder, self.ssh_folder, keys, self.program.parent):
            folder.mkdir(parents=True)
        (self.home.folder() / "told-of-reboots").touch()
        self.install(Path(__file__).parents[2])
        for name in ("host", "person"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True)
        (keys / "sshd").write_text(
            f"HostKey {keys}/host\nAuthorizedKeysFile {keys}/person.pub\nStrictModes no\nUsePAM no\nPermitUserRC no\n"
            f"KexAlgorithms curve25519-sha256\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"SetEnv HOME={self.user_folder} BERRY_HOME={self.home.data} BERRY_LOCAL_SERVERS= BERRY_NOTIFY= "
            "PYTHON_KEYRING_BACKEND=keyring.backends.fail.Keyring\n"
        )
        self.authorized = keys / "person.pub"
        self.link = Link(keys / "sshd")
        (keys / "known").write_text(f"box {(keys / 'host.pub').read_text()}")
        (keys / "ssh").write_text(
            f"HostName 127.0.0.1\nPort {self.link.port}\nUser {getpass.getuser()}\nHostKeyAlias box\n"
            f"IdentityFile {keys}/person\nIdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {keys}/known\n"
            "GlobalKnownHostsFile /dev/null\n"
        )
        _script(self.ssh_folder / "ssh", f'exec {shutil.which("ssh")} -F {keys}/ssh "$@"')

    def install(self, root):
        _script(self.program, f'PYTHONPATH={root} exec {sys.executable} -P -m berry_tui "$@"')

    def close(self):
        self.link.close()
        stop_host(self.home)


def _script(path, line):
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


@contextmanager
def another_machine(root):
    far = Far(root)
    try:
        yield far
    finally:
        far.close()


@pytest.fixture
def far(tmp_path, monkeypatch):
    if not (SSHD and shutil.which("ssh")):
        pytest.skip("OpenSSH's server or client is not installed")
    if not os.geteuid() and not Path("/run/sshd").is_dir():
        pytest.skip("sshd needs the folder /run/sshd when root runs it")
    with another_machine(tmp_path) as far:
        monkeypatch.setenv("PATH", f"{far.ssh_folder}:{os.environ['PATH']}")
        yield far
