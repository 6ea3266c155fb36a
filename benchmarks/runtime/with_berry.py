"""Berry through its Python API. A workload other than `chat` and `synced` is the name of a routine."""

import asyncio
import sys
from functools import partial
from pathlib import Path

from benchmarks.runtime.serving import serve
from berry_tui.api import open_runtime


def sync_each_step() -> None:
    """Berry has no setting for this, since nobody could notice the difference."""
    from berry_tui.runtime.steps.call import Call

    enter = Call._enter

    async def enter_and_sync(call: Call, *arguments: object) -> None:
        await enter(call, *arguments)
        call.journal.hurry(synced=True)
        await call.journal.flush()

    Call._enter = enter_and_sync


async def main(workload: str) -> None:
    if workload == "synced":
        sync_each_step()
        workload = "count"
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
