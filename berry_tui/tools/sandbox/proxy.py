"""The HTTP proxy through which a command reaches the network. It never looks inside an encrypted connection."""

import asyncio
import re
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from berry_tui.base.failure import Failure
from berry_tui.tools.sandbox.gate import Gate
from berry_tui.tools.sandbox.sockets import Connection, copy, join
from berry_tui.tools.sandbox.upstream import Way, way_to

_HOST = re.compile(r"[a-z0-9_.:-]{1,253}")
_OF_THIS_HOP = (b"connection", b"proxy-connection", b"proxy-authorization", b"keep-alive", b"host")


async def serve(gate: Gate, near: Connection) -> None:
    """One request for each connection, so that none can reach a host that another was allowed."""
    parser = h11.Connection(h11.SERVER)
    try:
        if not isinstance(request := await _next_event(parser, near), h11.Request):
            return None
        tunnel = request.method == b"CONNECT"
        url = urlsplit("//" * tunnel + request.target.decode("ascii"))
        host, port = (url.hostname or "").rstrip("."), url.port or (443 if tunnel else 80)
        if not (_HOST.fullmatch(host) and (tunnel or url.scheme == "http")):
            raise ValueError
    except (h11.ProtocolError, ValueError):
        return await _refuse(near, HTTPStatus.BAD_REQUEST, "This is an HTTP proxy. Use CONNECT, or an http:// address.")
    try:
        way = await way_to(gate, host, port, tunnel=tunnel)
    except Failure as failure:
        if failure.code == "unreachable":
            gate.stopped[host] = failure.message
        status = HTTPStatus.BAD_GATEWAY if failure.code == "unreachable" else HTTPStatus.FORBIDDEN
        return await _refuse(near, status, f"No connection to {host}. {failure.message}")
    if tunnel:
        near.writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        way.far.writer.write(parser.trailing_data[0])
        return await join(near, way.far)
    authority = url.netloc.rpartition("@")[2]
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    target = f"http://{authority}{path}" if way.forwards else path
    headers = [(name, value) for name, value in request.headers.raw_items() if name.lower() not in _OF_THIS_HOP]
    headers += [(b"Host", authority.encode()), (b"Connection", b"close"), *way.login]
    sending = asyncio.create_task(
        _send(h11.Request(method=request.method, target=target, headers=headers), parser, near, way)
    )
    try:
        return await _pass_answer(way.far, near)
    finally:
        sending.cancel()
        way.far.writer.close()


async def _next_event(parser: h11.Connection, near: Connection) -> object:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(await near.reader.read(1 << 16))
    return event


async def _send(request: h11.Request, parser: h11.Connection, near: Connection, way: Way) -> None:
    writer, event = h11.Connection(h11.CLIENT), object()
    try:
        way.far.writer.write(writer.send(request))
        while not isinstance(event, h11.EndOfMessage):
            if not isinstance(event := await _next_event(parser, near), h11.Data | h11.EndOfMessage):
                raise ConnectionError
            way.far.writer.write(writer.send(event))
            await way.far.writer.drain()
    except (h11.ProtocolError, OSError):
        way.far.writer.close()


async def _pass_answer(far: Connection, near: Connection) -> None:
    """Pass it on as it is, but for saying that the connection ends with it."""
    with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        while re.match(rb"HTTP/1\.\d 1", head := await far.reader.readuntil(b"\r\n\r\n")):
            near.writer.write(head)
        head = re.sub(rb"(?im)^(?:proxy-)?(?:connection|keep-alive):.*\n", b"", head)
        near.writer.write(head.removesuffix(b"\r\n") + b"Connection: close\r\n\r\n")
        await copy(far, near)


async def _refuse(near: Connection, status: HTTPStatus, reason: str) -> None:
    body = f"Berry's sandbox: {reason}\n".encode(errors="replace")
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: text/plain; charset=utf-8\r\n"
    near.writer.write(f"{head}Content-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body)
    await near.writer.drain()
