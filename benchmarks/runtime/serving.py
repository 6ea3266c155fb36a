"""What the contenders share. Each is `python -m MODULE WORKLOAD URL`, and answers each line of input with one line.

A line is a message in the `chat` workload, and otherwise the JSON input of one run. The clocks are outside.
"""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from typing import Any

DATABASE = "bench.sqlite"
_SCHEMA = {
    "type": "object",
    "properties": {"verdict": {"enum": ["again", "done"]}},
    "required": ["verdict"],
    "additionalProperties": False,
}
VERDICT_FORMAT = {"response_format": {"type": "json_schema", "json_schema": {"name": "verdict", "schema": _SCHEMA}}}


def changed(text: str, steps: int) -> str:
    return f"{text[8:]}{steps:08}"


def draft_prompt(text: str, draft: str) -> str:
    return json.dumps({"text": text, "draft": draft})


async def serve(workload: str, run: Callable[[Any], Awaitable[Any]]) -> None:
    lines = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    async for line in lines:
        result = await run(line.decode().strip() if workload == "chat" else json.loads(line))
        print(result if isinstance(result, str) else json.dumps(result), flush=True)
