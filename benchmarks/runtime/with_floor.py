"""Not a runtime: a bare HTTP request and one synced row for each step, committed in groups."""

import asyncio
import json
import ssl
import sys
from typing import Any

import aiosqlite
import httpx2

from benchmarks.runtime.serving import DATABASE, VERDICT_FORMAT, changed, draft_prompt, serve

_SET_UP = "PRAGMA journal_mode=wal; PRAGMA synchronous=full; CREATE TABLE journal (id INTEGER PRIMARY KEY, body)"


class Floor:
    def __init__(self, database: aiosqlite.Connection, url: str) -> None:
        self._database, self._url = database, url
        self._pending: list[tuple[str]] = []
        self._committing = asyncio.Lock()
        self._history: list[dict[str, str]] = []
        self._tls = ssl.create_default_context()
        # A client for each request in flight, since one client scans its whole pool for every request.
        self._idle: list[httpx2.AsyncClient] = []

    async def count(self, given: dict[str, Any]) -> dict[str, str]:
        text = given["text"]
        for steps in range(given["steps"], 0, -1):
            await self._record(text := changed(text, steps))
        return {"verdict": "done"}

    async def generate(self, given: dict[str, str]) -> dict[str, str]:
        draft, judgment = given["draft"], {"verdict": "again"}
        while judgment["verdict"] == "again":
            draft = await self.ask(draft_prompt(given["text"], draft))
            judgment = json.loads(await self.ask(draft_prompt(given["text"], draft), **VERDICT_FORMAT))
        return judgment

    async def fan(self, given: dict[str, Any]) -> dict[str, int]:
        replies = await asyncio.gather(*(self.ask(f"{place} {given['text']}") for place in range(given["calls"])))
        return {"replies": len(replies)}

    async def chat(self, text: str) -> str:
        reply = await self.ask(text)
        self._history += [{"role": "user", "content": text}, {"role": "assistant", "content": reply}]
        return reply

    async def ask(self, text: str, **options: Any) -> str:
        client = self._idle.pop() if self._idle else httpx2.AsyncClient(verify=self._tls, timeout=120, trust_env=False)
        body = {"model": "mock", "messages": [*self._history, {"role": "user", "content": text}], **options}
        response = await client.post(f"{self._url}/chat/completions", json=body)
        self._idle.append(client)
        reply = response.json()["choices"][0]["message"]
        await self._record([body["messages"][-1], reply])
        return reply["content"]

    async def _record(self, value: object) -> None:
        self._pending.append((json.dumps(value),))
        async with self._committing:
            if self._pending:
                batch, self._pending = self._pending, []
                await self._database.executemany("INSERT INTO journal (body) VALUES (?)", batch)
                await self._database.commit()


async def main(workload: str, url: str) -> None:
    async with aiosqlite.connect(DATABASE) as database:
        await database.executescript(_SET_UP)
        await serve(workload, getattr(Floor(database, url), workload))


asyncio.run(main(*sys.argv[1:]))
