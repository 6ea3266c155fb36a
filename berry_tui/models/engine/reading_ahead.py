"""Having llama.cpp read what comes before a conversation, or load that from an earlier start."""

import asyncio
from itertools import takewhile

from msgspec import structs

from berry_tui.models.apis.exchange import ApiConnection
from berry_tui.models.connection import Message, Request, Text
from berry_tui.models.engine.saved_prompts import SavedPrompts
from berry_tui.models.http import wire_json
from berry_tui.models.http.endpoint import Endpoint
from berry_tui.models.http.errors import ServerError

LEAST_TOKENS = 100
"""A shorter prompt is not worth a file."""


class ReadingAhead:
    """For one process of the engine. Nothing else may use that process meanwhile."""

    def __init__(self, endpoint: Endpoint, chat: ApiConnection, saved: SavedPrompts) -> None:
        self._endpoint = endpoint
        self._chat = chat
        self._saved = saved

    async def read(self, request: Request, *, is_fresh: bool) -> None:
        """Only a fresh process loads a file, since that replaces all that it has in mind."""
        tokens, saved = await self._opening(request), self._saved
        if len(tokens) < LEAST_TOKENS:
            return
        if is_fresh and (name := await asyncio.to_thread(saved.best_for, tokens)):
            try:
                await self._endpoint.fetch("/slots/0?action=restore", {"filename": name})
            except ServerError:
                saved.discard(name)
        if saved.has(tokens):
            return
        # As a stream with progress, so that a long read is not taken for silence.
        body = {"prompt": tokens, "n_predict": 0, "stream": True, "return_progress": True}
        await self._endpoint.stream("/completion", wire_json.encode(body), lambda chunk: None)
        name = saved.begin()
        try:
            await self._endpoint.fetch("/slots/0?action=save", {"filename": name})
            await asyncio.to_thread(saved.keep, name, tokens)
        finally:
            saved.discard(name)

    async def _opening(self, request: Request) -> list[int]:
        """The tokens that start the prompt whatever the first message is."""
        first, second = [await self._tokens(request, text) for text in ("a", "[")]
        return [one for one, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))]

    async def _tokens(self, request: Request, text: str) -> list[int]:
        body = self._chat.body(structs.replace(request, messages=[Message("user", (Text(text),))]))
        prompt = (await self._endpoint.fetch("/apply-template", wire_json.decode(body)))["prompt"]
        return list((await self._endpoint.fetch("/tokenize", {"content": prompt, "add_special": True}))["tokens"])
