"""Starts Berry's processes as forks of one that has loaded Berry, since loading is most of what a start costs.

A fork is a process of its own, with the test's variables, folder and streams. It is not the test's child, and its
modules are loaded already. A test of the start itself, or of what is loaded, runs `command_line` instead.
"""

import atexit
import gc
import json
import os
import re
import runpy
import select
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from berry_tui.base import offspring

LOADED = ("host.server", "host.local", "protocol.socket_client", "plain.single_run", "authoring.rehearsal")
READ_AT_START = re.compile(rf"PYTHON(?!_KEYRING|DONTWRITE)|LANG|LC_|TZ|LD_|{offspring.VARIABLE}")
"""The variables that count only if a process had them when it started."""


def _start_variables():
    return {name: value for name, value in os.environ.items() if READ_AT_START.match(name)}


_USUAL = _start_variables()


def can_fork():
    return _start_variables() == _USUAL


class Fork:
    """`python -m MODULE WORDS` in a session of its own, after the statements in `first`. `streams` are descriptors."""

    def __init__(self, module, words, cwd, streams, first=""):
        self.returncode = None
        self._channel, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(_server(), [b"."], [*streams, theirs.fileno()])
        request = module, words, str(Path(cwd or ".").absolute()), dict(os.environ), first
        self._channel.sendall(json.dumps(request).encode() + b"\n")
        self.pid = self._next_number()

    def __del__(self):
        self._channel.close()

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._channel], [], [], timeout)[0]:
            self.returncode = self._next_number()
        return self.returncode

    def _next_number(self):
        told = self._channel.recv(4, socket.MSG_WAITALL)
        assert told, "The fork server has failed."
        return int.from_bytes(told, signed=True)


def run_forked(words, cwd, input, timeout, first=""):
    """The `berry` command, as `subprocess.run` runs it with text and captured output."""
    (stdin, typing), (out, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
    command = Fork("berry_tui", words, cwd, (stdin, stdout, stderr), first)
    for descriptor in (stdin, stdout, stderr):
        os.close(descriptor)
    threads = ThreadPoolExecutor()
    threads.submit(_write, typing, input)
    outputs = [threads.submit(_read, descriptor) for descriptor in (out, errors)]
    threads.shutdown(wait=False)
    if command.poll(timeout) is None:
        os.kill(command.pid, signal.SIGKILL)
        raise subprocess.TimeoutExpired(words, timeout)
    return subprocess.CompletedProcess(words, command.returncode, *(output.result(timeout) for output in outputs))


def _write(descriptor, text):
    with suppress(BrokenPipeError), os.fdopen(descriptor, "w") as pipe:
        pipe.write(text)


def _read(descriptor):
    with os.fdopen(descriptor) as pipe:
        return pipe.read()


@cache
def _server():
    """The channel to the server, which ends when that closes."""
    channel, theirs = socket.socketpair()
    with theirs:
        server = subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=theirs, stdout=subprocess.DEVNULL, cwd="/", env=_USUAL
        )
    atexit.register(server.wait)
    atexit.register(channel.close)
    return channel


def _load():
    from berry_tui.cli.catalog import COMMANDS

    gc.disable()
    for name in (*LOADED, *(f"cli.{command}" for command in COMMANDS)):
        import_module(f"berry_tui.{name}")
    gc.freeze()
    gc.enable()


def _await_request():
    """Returns once for each request, in a fork that has the request's descriptors."""
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            if not os.fork():
                return descriptors
            for descriptor in descriptors:
                os.close(descriptor)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
    sys.exit()


def _fork_and_report(*descriptors):
    """Returns the request in one more fork. This process tells the test that one's id, and later its exit code."""
    *streams, channel = descriptors
    with socket.socket(fileno=channel) as test:
        with test.makefile() as told:
            request = json.loads(told.readline())
        if pid := os.fork():
            for descriptor in streams:
                os.close(descriptor)
            with suppress(OSError):
                test.sendall(pid.to_bytes(4))
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            with suppress(OSError):
                test.sendall(code.to_bytes(4, signed=True))
            os._exit(0)
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    return request


def _become(module, words, cwd, variables, first):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    exec(first, {})
    for number, (name, mode) in enumerate((("stdin", "r"), ("stdout", "w"), ("stderr", "w"))):
        errors = getattr(sys, name).errors
        setattr(sys, name, os.fdopen(number, mode, 1 if name == "stderr" else -1, errors=errors, closefd=False))
    now = time.time()
    for name, loaded in sys.modules.items():
        if name.startswith("berry_tui") and "LOADED_AT" in vars(loaded):
            loaded.LOADED_AT = now
    sys.argv[1:] = words
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _load()
    _become(*_fork_and_report(*_await_request()))
