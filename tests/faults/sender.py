"""A client to be killed: it sends messages until then, and notes each one that the host acknowledges."""

import asyncio
import itertools
import os
import sys
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.protocol.commands import Send
from tests.support.windows import window


async def send(workspace, session):
    async with window(Home.find(), workspace, session, "desk", create=True) as mine:
        with (workspace / "acknowledged").open("ab", buffering=0) as acknowledged:
            for number in itertools.count():
                name = f"{session}p{os.getpid()}n{number}"
                await mine.do(Send, f"do {name}")
                acknowledged.write(f"{name}\n".encode())
                await asyncio.sleep(0.4)


try:
    asyncio.run(send(Path(sys.argv[1]), sys.argv[2]))
except Failure as failure:
    # It gives up on a host that is killed too often. Any other failure is a fault.
    sys.exit(0 if "keeps stopping" in failure.message else failure.message)
