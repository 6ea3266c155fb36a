"""Runs `berry` commands in forks of a process that has loaded Berry, since loading is most of what a command costs.

Each command is a process of its own, with the test's variables, folder and pipes. It is not the test's child, so a
test of signals, of limits or of what a command loads starts `command_line` instead.
"""

import atexit
import gc
import json
import os
import re
import runpy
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

LOADED = ("host.host", "host.local", "protocol.socket_client", "plain.single_run", "authoring.rehearsal")
READ_AT_START = re.compile(r"PYTHON(?!_KEYRING|DONTWRITE)|LANG|LC_|TZ|LD_")
"""The variables that a process heeds only as it starts."""


def _start_variables():
    return {name: value for name, value in os.environ.items() if READ_AT_START.match(name)}


_USUAL = _start_variables()


def can_fork():
    return _start_variables() == _USUAL


def run_forked(words, cwd, input, timeout):
    """As `subprocess.run` with text and captured output."""
    (stdin, typing), (out, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
    channel, theirs = socket.socketpair()
    with theirs:
        socket.send_fds(_server(), [b"."], [stdin, stdout, stderr, theirs.fileno()])
    for descriptor in (stdin, stdout, stderr):
        os.close(descriptor)
    threads = ThreadPoolExecutor()
    threads.submit(_write, typing, input)
    outputs = [threads.submit(_read, descriptor) for descriptor in (out, errors)]
    threads.shutdown(wait=False)
    channel.settimeout(timeout)
    with channel, channel.makefile() as told:
        channel.sendall(json.dumps([words, str(Path(cwd or ".").absolute()), dict(os.environ)]).encode() + b"\n")
        pid = int(told.readline())
        try:
            code = int(told.readline())
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            raise
    return subprocess.CompletedProcess(words, code, *(output.result(timeout) for output in outputs))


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
        server = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, stdout=subprocess.DEVNULL, cwd="/")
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
    """Returns in a fork for each request, which then has the test's pipes."""
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            if not os.fork():
                break
            for descriptor in descriptors:
                os.close(descriptor)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
        else:
            sys.exit()
    *streams, channel = descriptors
    with socket.socket(fileno=channel) as test, test.makefile() as told:
        if pid := os.fork():
            for descriptor in streams:
                os.close(descriptor)
            with suppress(OSError):
                test.sendall(b"%d\n" % pid)
                test.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)
        for number, descriptor in enumerate(streams):
            os.dup2(descriptor, number)
            os.close(descriptor)
        return json.loads(told.readline())


def _become_command(words, cwd, variables):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    for number, (name, mode) in enumerate((("stdin", "r"), ("stdout", "w"), ("stderr", "w"))):
        errors = getattr(sys, name).errors
        setattr(sys, name, os.fdopen(number, mode, 1 if name == "stderr" else -1, errors=errors, closefd=False))
    now = time.time()
    for name, module in sys.modules.items():
        if name.startswith("berry_tui") and "LOADED_AT" in vars(module):
            module.LOADED_AT = now
    sys.argv[1:] = words
    runpy.run_module("berry_tui", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _load()
    _become_command(*_await_request())
