"""Serving webhooks on loopback. It is loaded only once a home has one."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable

from aiohttp import web

from berry_tui.base.failure import Failure
from berry_tui.host.triggers import calls
from berry_tui.host.triggers.intake import Intake
from berry_tui.store.listing import StandingTrigger
from berry_tui.tools.secrets import Secret

MOST_BYTES = 5 << 20
READ_SECONDS = 30
_MOST_BYTES_IN_FLIGHT = 128 << 20
"""A signature can be checked only once its body has been read, so this bounds what strangers can make Berry hold."""
_STATUS = {
    "invalid_input": 400,
    "unauthorized": 401,
    "no_webhook": 404,
    "method": 405,
    "timeout": 408,
    "too_large": 413,
    "not_text": 415,
    "rate_limited": 429,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "10"},
}
_UNAUTHORIZED = "Send the webhook's secret as 'Authorization: Bearer …', or sign the body in X-Hub-Signature-256."

# The library's report of a malformed request quotes it, with any token in it.
_SILENT = logging.getLogger(f"{__name__}.library")
_SILENT.disabled = True
log = logging.getLogger(__name__)


class WebhookServer:
    def __init__(
        self,
        intake: Intake,
        find: Callable[[str], Awaitable[StandingTrigger | None]],
        secret_of: Callable[[StandingTrigger], Awaitable[Secret]],
    ) -> None:
        """`find` gives the trigger at a path."""
        self._intake = intake
        self._find = find
        self._secret_of = secret_of
        self._bytes_in_flight = 0
        application = web.Application()
        application.router.add_route("*", "/{path:.*}", self._answer)
        self._runner = web.AppRunner(
            application, access_log=None, logger=_SILENT, auto_decompress=False, shutdown_timeout=1
        )

    async def start(self, listening: socket.socket) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, listening, backlog=1024).start()

    async def close(self) -> None:
        await self._runner.cleanup()

    async def _answer(self, request: web.Request) -> web.Response:
        try:
            await self._take(request)
        except Failure as failure:
            status = _STATUS.get(failure.code, 503)
            # What is wrong on this machine is not for a caller to read.
            is_theirs = status != 503 or failure.code == "backlog"
            said = failure.message if is_theirs else "Berry cannot take a delivery now. Send it again later."
            return web.json_response({"error": said}, status=status, headers=_HEADERS.get(status))
        except (ConnectionError, web.RequestPayloadError):
            return web.json_response({"error": "The body broke off. Send it again."}, status=400)
        except Exception:
            log.exception("A call to a webhook failed")
            raise
        return web.json_response({"accepted": True}, status=202)

    async def _take(self, request: web.Request) -> None:
        if not (standing := await self._find(request.path.removesuffix("/"))):
            raise Failure("no_webhook", "There is no webhook here. 'berry schedules' lists their addresses.")
        if request.method != "POST":
            raise Failure("method", "A webhook takes only POST.")
        headers = {name.lower(): ", ".join(request.headers.getall(name)) for name in request.headers}
        body, secret = await self._proven_body(request, headers, standing)
        input = calls.input_of(headers, body, request.charset, secret)
        # It may have been deleted or replaced while the body came.
        if not (standing := await self._find(standing.trigger.address)):
            raise Failure("no_webhook", "The webhook has been deleted.")
        await self._intake.accept(standing, input, calls.key_of(headers))

    async def _proven_body(
        self, request: web.Request, headers: calls.Headers, standing: StandingTrigger
    ) -> tuple[bytes, str]:
        """The body of a call that has the secret, and that secret."""
        if headers.keys().isdisjoint(("authorization", calls.SIGNATURE)):
            raise Failure("unauthorized", _UNAUTHORIZED)
        secret, body = await self._secret_of(standing), None
        for afresh in (False, True):  # A command's secret may have been changed since the command was run.
            if calls.has_token(headers, value := await secret.value(afresh=afresh)):
                return await self._body(request) if body is None else body, value
            if calls.SIGNATURE in headers:
                body = await self._body(request) if body is None else body
                if calls.is_signed(headers, body, value):
                    return body, value
        raise Failure("unauthorized", _UNAUTHORIZED)

    async def _body(self, request: web.Request) -> bytes:
        too_large = Failure("too_large", f"The body is over {MOST_BYTES >> 20} MiB. Send less, such as a link to it.")
        if (request.content_length or 0) > MOST_BYTES:
            raise too_large
        body = bytearray()
        try:
            async with asyncio.timeout(READ_SECONDS):
                async for chunk in request.content.iter_any():
                    body += chunk
                    self._bytes_in_flight += len(chunk)
                    if len(body) > MOST_BYTES:
                        raise too_large
                    if self._bytes_in_flight > _MOST_BYTES_IN_FLIGHT:
                        raise Failure("rate_limited", "Too much is being sent at once. Send it again.")
        except TimeoutError:
            raise Failure("timeout", f"The body did not come within {READ_SECONDS} s. Send it again.") from None
        finally:
            self._bytes_in_flight -= len(body)
        return bytes(body)
