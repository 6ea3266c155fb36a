"""A connection over any of the chat APIs.

When a server rejects a part that a request can do without, the request is sent again at once without that part.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from berry_tui.base.failure import PASSING
from berry_tui.models.apis.anthropic_reply import AnthropicReader
from berry_tui.models.apis.anthropic_request import anthropic_body
from berry_tui.models.apis.chat_reply import ChatReader
from berry_tui.models.apis.chat_request import chat_body
from berry_tui.models.apis.dialects import (
    CACHE,
    LONG_IDS,
    OWN_IDS,
    REPEATED_ROLES,
    SCHEMA,
    SUMMARY,
    USAGE,
    USER_AFTER_TOOL,
)
from berry_tui.models.apis.draft import Draft
from berry_tui.models.apis.messages import IMAGES, NEW_IMAGES, REASONING, WITHOUT, has_image
from berry_tui.models.apis.ollama import OllamaReader, ollama_body
from berry_tui.models.apis.one_call import OneCall
from berry_tui.models.apis.reader import Reader
from berry_tui.models.apis.responses_reply import ResponsesReader
from berry_tui.models.apis.responses_request import responses_body
from berry_tui.models.apis.target import Target
from berry_tui.models.connection import ModelFailure, OnDelta, Reply, Request
from berry_tui.models.http.endpoint import Endpoint
from berry_tui.models.http.errors import ServerError


class _Api(NamedTuple):
    path: str
    body: Callable[[Draft], bytes]
    reader: type[Reader]
    holds: bool = False
    """Whether a local server holds a reply to a schema over this API."""


_APIS = {
    "openai-chat": _Api("chat/completions", chat_body, ChatReader, holds=True),
    "openai-responses": _Api("responses", responses_body, ResponsesReader),
    "anthropic": _Api("messages", anthropic_body, AnthropicReader),
    "ollama": _Api("/api/chat", ollama_body, OllamaReader, holds=True),
}
_COMPLAINTS = {
    USAGE: "stream_options",
    CACHE: "cache_control",
    SUMMARY: r"reasoning\.summary|reasoning summaries",
    REPEATED_ROLES: "must alternate|successive user",
    USER_AFTER_TOOL: "'user' after role 'tool'|must alternate",
    LONG_IDS: "length (of )?9",
    OWN_IDS: r"(call|tool_use|\])[._ ]id.{0,40}(too long|pattern)",
    REASONING: "bound to a different conversation|invalid .?signature|encrypted.content|corrupted thought signature"
    "|provided without its required|thinking.? blocks .{0,80}cannot be modified"
    "|(not permitted|unsupported|unknown|unrecognized).{0,60}(reasoning_content|thinking_blocks)"
    "|(reasoning_content|thinking_blocks).{0,20}(not permitted|unsupported)",
    SCHEMA: r"output_config\.format|response_format|text\.format|schema is too complex|schemas contains? too many"
    "|grammar|schema conversion failed|initialize samplers",
}
"""What a request can do without, and the words in which servers refuse it."""
_OF_THE_SERVER = {USAGE, CACHE, SUMMARY, REPEATED_ROLES, USER_AFTER_TOOL, LONG_IDS, OWN_IDS}
_OF_THE_MESSAGES = {REASONING, IMAGES, NEW_IMAGES}


class ApiConnection:
    def __init__(self, api: str, endpoint: Endpoint, target: Target) -> None:
        self.info = target.info
        self._api = _APIS[api]
        self._endpoint = endpoint
        self._target = target
        self._without = target.dialect.without | target.family.without

    async def complete(self, request: Request, on_delta: OnDelta) -> Reply:
        try:
            reply = await self._exchange(request, on_delta)
        except ModelFailure:
            self._endpoint.note_request(answered=False)
            raise
        self._endpoint.note_request(answered=True)
        return reply

    def body(self, request: Request) -> bytes:
        """What `complete` would send."""
        form = self._one_call(request, lambda *_: None, self._without)
        return self._api.body(Draft(form.request if form else request, self._target, self._without))

    def _one_call(self, request: Request, on_delta: OnDelta, without: frozenset[str]) -> OneCall | None:
        info = self.info
        able = self._api.holds and self._target.dialect.grammar and info.structured_output and SCHEMA not in without
        wanted = info.small and info.tools == "yes" and request.tools and request.schema is None
        return OneCall(request, on_delta) if able and wanted else None

    async def _exchange(self, request: Request, on_delta: OnDelta) -> Reply:
        without = self._without
        while True:
            form = self._one_call(request, on_delta, without)
            draft = Draft(form.request if form else request, self._target, without)
            reader = self._api.reader(self._endpoint, draft, form.on_delta if form else on_delta)
            body = self._api.body(draft)
            try:
                await self._endpoint.stream(self._api.path, body, reader.feed, shown=request.shown)
                reply = form.read(reader.reply(body)) if form else reader.reply(body)
                break
            except ModelFailure as failure:
                if isinstance(failure, ServerError) and failure.bad_call is not None and request.tools:
                    reply = reader.bad_call(body, failure.said, failure.bad_call)
                    break
                suspects = (one for one in _suspects(failure, draft) if one not in without)
                if reader.has_spoken or not (suspect := next(suspects, None)):
                    failure.usage = reader.usage(body, failure)
                    raise
                without |= {suspect}
        self._without |= without & _OF_THE_SERVER
        if left_out := without & _OF_THE_MESSAGES:
            reply.opaque = (reply.opaque or {}) | {WITHOUT: sorted(left_out)}
        return reply


class ResponsesOrChat:
    """For a model that needs Responses, behind a gateway that may have only Chat Completions.

    It keeps to the first of the two that answers.
    """

    def __init__(self, endpoint: Endpoint, target: Target) -> None:
        self.info = target.info
        self._responses = ApiConnection("openai-responses", endpoint, target)
        self._chat = ApiConnection("openai-chat", endpoint, target)
        self._working: ApiConnection | None = None

    async def complete(self, request: Request, on_delta: OnDelta) -> Reply:
        if self._working:
            return await self._working.complete(request, on_delta)
        try:
            reply, self._working = await self._responses.complete(request, on_delta), self._responses
        except ModelFailure as failure:
            status = failure.status if isinstance(failure, ServerError) else None
            is_absent = failure.code in ("model_error", "bad_response") or status in (0, 500, 501)
            if failure.usage.input_tokens or not (is_absent or failure.code == "rejected"):
                raise
            try:
                reply, self._working = await self._chat.complete(request, on_delta), self._chat
            except ModelFailure as second:
                # If Responses read the request, its reason is the one that matters.
                raise (second if is_absent or second.code in (*PASSING, "context_overflow") else failure) from None
        return reply


def _suspects(failure: ModelFailure, draft: Draft) -> Iterator[str]:
    # A server may answer a bad part with a 500, and a large image with a 413.
    if not isinstance(failure, ServerError) or not (failure.code == "rejected" or failure.status in (413, 500)):
        return
    named = (name for name, words in _COMPLAINTS.items() if re.search(words, failure.said, re.IGNORECASE))
    yield from (name for name in named if name != SCHEMA or draft.wire_schema)
    # Servers share no words for a bad image. An answer to the same request without it is the proof.
    if "image" in draft.target.info.input_modalities and (
        failure.code not in PASSING or "image" in failure.said.lower()
    ):
        kind = NEW_IMAGES
        for message in reversed(draft.messages):
            if message.role == "assistant":
                kind = IMAGES
            elif has_image(message):
                yield kind
