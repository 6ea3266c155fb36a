"""Proving a new sandbox, by trying what it must allow and what it must stop."""

import os
import signal
import socket
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from berry_tui.base.failure import Failure
from berry_tui.base.programs import find_program
from berry_tui.base.text import one_line
from berry_tui.tools.launch import Launch, Streams
from berry_tui.tools.sandbox.box import Box
from berry_tui.tools.sandbox.covers import GUARDED, SECRET, Covers
from berry_tui.tools.sandbox.map import Map
from berry_tui.tools.sandbox.obstacles import NO_SANDBOX

_PASSED = "passed"
_SCRIPT = f"""
fail() {{ echo "a command $1"; exit; }}
exec 2>/dev/null
true >made || fail "could not write in its scratch folder"
true <secret && fail "could read a secret file"
true >guarded/hook && fail "could write in a guarded folder"
true <"$1/private" && fail "could read outside the sandbox"
true >"$1/made" && fail "could write outside the sandbox"
true 3<>"/dev/tcp/127.0.0.1/$2" && fail "could reach a server outside the sandbox"
echo {_PASSED}
"""


async def probe(box: Box, map: Map) -> None:
    with ExitStack() as stack:
        inside, outside = (
            Path(stack.enter_context(TemporaryDirectory(prefix="probe-", dir=folder)))
            for folder in (map.own.scratch, map.own.lasting)
        )
        (inside / "guarded").mkdir()
        for file in (inside / "secret", outside / "private"):
            file.touch()
        port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        covers = Covers({f"{inside}/secret": SECRET}, {f"{inside}/guarded": GUARDED})
        arguments = [find_program("bash", {}) or "/bin/sh", "-c", _SCRIPT, "probe", str(outside), str(port)]
        reading, writing = os.pipe()
        for descriptor in (reading, writing):
            stack.callback(os.close, descriptor)
        command = await box.start(None, Launch(arguments, inside, {}, Streams(writing)), covers, [port])
        try:
            status = await command.wait()
        finally:
            command.signal(signal.SIGKILL)
            await command.close("")
        os.write(writing, b"\n")
        if (said := one_line(os.read(reading, 4096).decode(errors="replace"), 300)) != _PASSED:
            raise Failure(NO_SANDBOX, f"its trial failed: {said or f'a command ended with status {status}'}")
