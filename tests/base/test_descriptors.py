import subprocess
import sys

from tests.support.model_server import ModelServer


def output_of(program, *arguments):
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, timeout=60)
    assert done.stderr == ""
    return done.stdout


def test_the_limit_is_raised_for_berry_and_not_for_its_children():
    program = """
import resource, subprocess
from berry_tui.base.descriptors import raise_descriptor_limit, with_own_limit
resource.setrlimit(resource.RLIMIT_NOFILE, (100, 900))
raise_descriptor_limit()
raise_descriptor_limit()
print(resource.getrlimit(resource.RLIMIT_NOFILE)[0], flush=True)
subprocess.run(with_own_limit("/bin/sh", "-c", "ulimit -Sn"))
"""
    assert output_of(program).split() == ["900", "100"]


def test_a_request_with_no_descriptor_left_says_so(tmp_path):
    program = """
import asyncio, contextlib, os, pathlib, resource, sys
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.models.http.curl import Clients

async def main():
    client = Clients(Home.at(pathlib.Path(sys.argv[2]))).of({})
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    with contextlib.suppress(OSError):
        while True:
            os.dup(1)
    try:
        await client.send(sys.argv[1] + "/models", {}, b"").read()
    except Failure as failure:
        print(failure.message)

asyncio.run(main())
"""
    with ModelServer() as server:
        assert "all 64 open files" in output_of(program, server.url, str(tmp_path))
