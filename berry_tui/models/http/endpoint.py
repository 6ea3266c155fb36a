"""One server, whatever its API: requests go out with its key, and failures come back as `ModelFailure`."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping
from contextlib import closing

from berry_tui.base.certificates import UNTRUSTED_FIX
from berry_tui.base.failure import PASSING, Failure
from berry_tui.base.masking import masked
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.models.connection import ModelFailure
from berry_tui.models.http import wire_json
from berry_tui.models.http.curl import Client, ConnectError, Transfer, TransferError
from berry_tui.models.http.errors import IF_IT_LASTS, ServerError, complaint, server_error
from berry_tui.models.http.keys import Key

MAX_RESPONSE_BYTES = 128 << 20
ANTHROPIC_VERSION = "2026-10-21"
_MAX_ERROR_BYTES = 64 << 10
_API_PATH = re.compile(r"/(chat/completions|responses)$")

FRAME_SECONDS = 0.008
LONGEST_REST_SECONDS = 0.1
UNSEEN_DELAY = 0.02
"""The end of a reply that nobody is shown may be noticed late by this part of the time that it took."""
BACKLOG_BYTES = 16 << 10

Take = Callable[[bytes], bool | None]
"""Takes more of a response, and returns true if it wants no more."""


class Endpoint:
    def __init__(
        self,
        client: Client,
        title: str,
        base_url: str,
        key: Key,
        *,
        anthropic: bool = False,
        key_header: str = "",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """The key goes in `key_header`, or else as a bearer token. `headers` replace any that Berry would send."""
        address, _, self._query = base_url.partition("?")
        # Azure's portal shows the address of a request, and people paste that.
        self.base_url = _API_PATH.sub("", address.rstrip("/"))
        self.title = title
        self._client = client
        self.key = key
        self.anthropic = anthropic
        self._key_header = key_header
        self._own_headers = dict(headers or {})
        self.answering = False
        """Whether the latest model request was answered."""
        self.epoch = 0
        """Counts each failed model request, and each recovery. A change is the sign to ask about models again."""
        self._sent_key = ""
        self._headers = {"content-type": "application/json"}
        if anthropic:
            self._headers["anthropic-version"] = ANTHROPIC_VERSION

    def note_request(self, *, answered: bool) -> None:
        self.epoch += not (answered and self.answering)
        self.answering = answered

    async def fetch(self, path: str, body: Json = None, *, seconds: float | None = None) -> Json:
        """The JSON at `path`, which is under the base URL or, with a leading slash, beside its `/v1`."""
        chunks: list[bytes] = []
        await self.stream(path, b"" if body is None else wire_json.encode(body), chunks.append, seconds=seconds)
        try:
            return wire_json.decode(b"".join(chunks))
        except ValueError:
            is_page = b"".join(chunks).lstrip().startswith(b"<")
            raise (self.web_page() if is_page else self.bad_response("is not JSON")) from None

    async def stream(
        self, path: str, body: bytes, take: Take, *, shown: bool = False, seconds: float | None = None
    ) -> None:
        """Hand the response to `take` as it arrives. `seconds` limits the server's time, not that of getting a key."""
        base = self.base_url.removesuffix("/v1") if path.startswith("/") else f"{self.base_url}/"
        if self._query:
            path += ("&" if "?" in path else "?") + self._query
        try:
            key = self._sent_key = await self.key.get()
            async with asyncio.timeout(seconds):
                with closing(self._client.send(base + path, self._headers_with(key), body)) as response:
                    first = await response.read()
                    if not 200 <= response.status < 300:
                        said = await _error_in(response, first)
                        # An API's own refusal is JSON. A firewall, or a gateway with nothing behind it, sends a page.
                        if body and response.status in (403, 404) and isinstance(said, str):
                            raise self.web_page(f"a {response.status} page")
                        raise self.error(response.status, said, response.headers, key)
                    await self._read(response, first, take, shown)
        except TimeoutError:
            message = f"{self.title} did not answer within {seconds} seconds. {IF_IT_LASTS}."
            raise ModelFailure("timeout", message, retryable=True) from None
        except ConnectError as error:
            self._client.forget_certificates()  # The person may mend them before the next try.
            raise self._unreachable(self._safe(str(error))) from error
        except TransferError as error:
            raise self.broken(self._safe(str(error))) from error
        except ModelFailure:
            raise
        except Failure as failure:
            # What keeps a request from being sent at all, such as a lack of open files, can always pass.
            raise ModelFailure(failure.code if failure.code in PASSING else "unavailable", failure.message) from failure

    def error(self, status: int, body: Json, headers: Mapping[str, str], key: str = "") -> ServerError:
        """The failure for an error that the server sent. `key` is the request's own, by default the last one sent."""
        said = self._safe(complaint(body)) or "no reason given"
        failure = server_error(self.title, status, body, said, headers, self.key.fix)
        if failure.code == "bad_key":
            failure.retryable = self.key.refused(key or self._sent_key)
        return failure

    def broken(self, reason: str) -> ModelFailure:
        message = f"The connection to {self.title} broke before the answer was complete: {reason}. {IF_IT_LASTS}."
        return ModelFailure("connection", message, retryable=True)

    def web_page(self, page: str = "a web page") -> ServerError:
        """A gateway's maintenance page or a guest network's login can stand where the API was."""
        fix = f"Check the network, and that {self.base_url} is the base_url of its API"
        return ServerError("unreachable", f"{self.title} answered with {page}. {fix}.")

    def bad_response(self, what: str) -> ModelFailure:
        message = f"The response of {self.title} {what}. Check that {self.base_url} is the base_url of its API."
        return ModelFailure("bad_response", message)

    def _headers_with(self, key: str) -> Mapping[str, str]:
        if not key:
            return self._headers | self._own_headers
        # Azure takes its own keys in a header of their own, and Entra's tokens as bearer tokens.
        is_token = self._key_header == "api-key" and key.startswith("eyJ")
        named = {self._key_header: key} if self._key_header and not is_token else {"authorization": f"Bearer {key}"}
        return self._headers | named | self._own_headers

    async def _read(self, response: Transfer, chunk: bytes, take: Take, shown: bool) -> None:
        if response.headers.get("server") == "llama.cpp":
            # It drops some requests that follow a stream on the same connection.
            self._headers["connection"] = "close"
        size, began = 0, time.monotonic()
        asked = began
        while chunk:
            size, now = size + len(chunk), time.monotonic()
            if size > MAX_RESPONSE_BYTES:
                raise self.bad_response(f"is larger than {MAX_RESPONSE_BYTES >> 20} MiB")
            if take(chunk):
                break
            rest = rest_seconds(shown=shown, streamed_seconds=now - began, waited_seconds=now - asked, size=len(chunk))
            asked = time.monotonic() + rest
            chunk = await response.read(rest)

    def _unreachable(self, reason: str) -> ModelFailure:
        what = f"Cannot reach {self.title} at {self.base_url}: {reason}."
        if "certificate" in reason:
            return ModelFailure("certificate", f"{what} {UNTRUSTED_FIX}")
        fix = "Check that it is running and that the address and any proxy are right, or choose another model."
        return ModelFailure("unreachable", f"{what} {fix}", retryable=True)

    def _safe(self, text: str) -> str:
        # A short key is a placeholder such as "none", and hiding it would garble the sentence.
        hidden = text.replace(self._sent_key, "[key]") if len(self._sent_key) > 5 else text
        return one_line(masked(hidden), 500).rstrip(".")


def rest_seconds(*, shown: bool, streamed_seconds: float, waited_seconds: float, size: int) -> float:
    """How long to leave a stream unread after a read of `size` bytes, so that a fast one is handled in batches.

    There is no rest while a stream is new, slow, or ahead of its reader.
    """
    rest = FRAME_SECONDS if shown else min(max(streamed_seconds * UNSEEN_DELAY, FRAME_SECONDS), LONGEST_REST_SECONDS)
    return rest if waited_seconds < rest <= streamed_seconds and size < BACKLOG_BYTES else 0


async def _error_in(response: Transfer, error: bytes) -> Json:
    """`error` is what has been read of the body."""
    while len(error) <= _MAX_ERROR_BYTES and (more := await response.read()):
        error += more
    try:
        return wire_json.decode(error)
    except ValueError:
        return response.reason if error.lstrip().startswith(b"<") else error.decode(errors="replace")
