"""DBOS on SQLite. A chat is one workflow for each turn: the history stays in memory, and only new turns are stored."""

import asyncio
import json
import sys
from typing import Any

from dbos import DBOS
from openai import AsyncOpenAI

from benchmarks.runtime.serving import DATABASE, VERDICT_FORMAT, changed, draft_prompt, serve

WORKLOAD, URL = sys.argv[1:]
DBOS(
    config={
        "name": "bench",
        "system_database_url": f"sqlite:///{DATABASE}",
        "log_level": "ERROR",
        "run_admin_server": False,
        "enable_otlp": False,
    }
)
client = AsyncOpenAI(base_url=URL, api_key="unused", max_retries=0, timeout=120)
history: list[dict[str, str]] = []


@DBOS.step()
async def change(text: str, steps: int) -> str:
    return changed(text, steps)


@DBOS.step()
async def complete(text: str, **options: Any) -> str:
    messages = [*history, {"role": "user", "content": text}]
    return (await client.chat.completions.create(model="mock", messages=messages, **options)).choices[0].message.content


@DBOS.workflow()
async def count(given: dict[str, Any]) -> dict[str, str]:
    text = given["text"]
    for steps in range(given["steps"], 0, -1):
        text = await change(text, steps)
    return {"verdict": "done"}


@DBOS.workflow()
async def generate(given: dict[str, str]) -> dict[str, str]:
    draft, judgment = given["draft"], {"verdict": "again"}
    while judgment["verdict"] == "again":
        draft = await complete(draft_prompt(given["text"], draft))
        judgment = json.loads(await complete(draft_prompt(given["text"], draft), extra_body=VERDICT_FORMAT))
    return judgment


@DBOS.workflow()
async def fan(given: dict[str, Any]) -> dict[str, int]:
    replies = await asyncio.gather(*(complete(f"{place} {given['text']}") for place in range(given["calls"])))
    return {"replies": len(replies)}


@DBOS.workflow()
async def ask(text: str) -> str:
    return await complete(text)


@DBOS.workflow()
async def turn(text: str) -> None:
    reply = await complete(text)
    history.extend([{"role": "user", "content": text}, {"role": "assistant", "content": reply}])


async def chat(text: str) -> str:
    """A workflow that returned the reply would store it a second time."""
    await turn(text)
    return history[-1]["content"]


async def main() -> None:
    DBOS.launch()
    await serve(WORKLOAD, {"count": count, "generate": generate, "fan": fan, "ask": ask, "chat": chat}[WORKLOAD])


asyncio.run(main())
DBOS.destroy()
