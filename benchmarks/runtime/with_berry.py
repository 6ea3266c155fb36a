"""Berry through its Python API. A workload other than `chat` is the name of a routine."""

import asyncio
import sys
from functools import partial
from pathlib import Path

from benchmarks.runtime.serving import serve
from berry_tui.api import open_runtime


async def main(workload: str) -> None:
    async with open_runtime(Path(__file__).parent.parent / "routines") as runtime:
        if workload != "chat":
            await serve(workload, partial(runtime.run, workload))
            return
        chat = await runtime.chat("chat")

        async def turn(message: str) -> str:
            return (await chat.send(message)).text

        await serve(workload, turn)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
