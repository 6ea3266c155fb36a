"""What a chat holds in memory before it has needed it."""

import sys

import psutil
import pytest

from tests.support.hosts import host_pid, stop_host
from tests.support.model_server import ModelServer
from tests.support.terminal import ENTER, Terminal

UNTIL_USED = (
    "jsonschema_rs",
    "quickjs",
    "lupa",
    "numpy",
    "pydantic",
    "aiohttp",
    "pdfium",
    "cryptography",
    "watchfiles",
)


def loaded(pid, names):
    return [name for name in names if any(name in one.path for one in psutil.Process(pid).memory_maps())]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lists another process's libraries.")
def test_a_turn_without_tools_loads_no_large_library(home, workspace):
    with ModelServer(lambda body: "Hello there.") as server:
        server.configure(home)
        try:
            with Terminal(cwd=workspace) as window:
                window.send("hi" + ENTER)
                window.wait_for("Hello there.")
                assert loaded(window.process.pid, (*UNTIL_USED, "libssl", "pycurl", "sqlite")) == []
                assert loaded(host_pid(home), (*UNTIL_USED, "pycurl")) == ["pycurl"]
        finally:
            stop_host(home)
