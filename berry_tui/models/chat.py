"""The Chat Completions API."""

from berry_tui.models.chat_reply import ChatReader
from berry_tui.models.chat_request import chat_body
from berry_tui.models.connection import ModelFailure, OnDelta, Reply, Request
from berry_tui.models.endpoint import Endpoint
from berry_tui.models.schemas import output_format
from berry_tui.models.target import Target
from berry_tui.models.toolbox import Toolbox


class ChatConnection:
    def __init__(self, endpoint: Endpoint, target: Target) -> None:
        self.info = target.info
        self._endpoint = endpoint
        self._target = target
        self._asks_usage = True

    async def complete(self, request: Request, on_delta: OnDelta) -> Reply:
        asks_usage = self._asks_usage
        try:
            return await self._complete(request, on_delta)
        except ModelFailure as failure:
            if not (asks_usage and "stream_options" in failure.message):
                raise
        # Only its refusal tells that a server does not know this option.
        self._asks_usage = False
        return await self._complete(request, on_delta)

    async def _complete(self, request: Request, on_delta: OnDelta) -> Reply:
        toolbox = Toolbox(request.tools)
        output = None if request.schema is None else output_format(request.schema, bounds=self._target.dialect.grammar)
        reader = ChatReader(self._endpoint, self._target, on_delta)
        body = chat_body(request, self._target, toolbox, output, asks_usage=self._asks_usage)
        await self._endpoint.stream("chat/completions", body, reader.feed)
        reply = reader.reply(toolbox, request.messages)
        if output and not reply.calls and not reply.truncated:
            reply.text = output.read(reply.text)
        return reply
