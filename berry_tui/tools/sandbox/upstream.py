"""Opening an allowed connection for a command: directly, or through the person's own proxy.

A name is looked up only once it is allowed, and the address that was checked is the one connected to.
"""

import asyncio
import socket
from base64 import b64encode
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from berry_tui.base.certificates import trusting_context
from berry_tui.base.failure import Failure
from berry_tui.base.network import proxy_for, require_proxy
from berry_tui.base.text import one_line
from berry_tui.tools.sandbox.gate import Gate
from berry_tui.tools.sandbox.permissions import is_local
from berry_tui.tools.sandbox.sockets import Connection
from berry_tui.tools.web.hosts import is_address, subject_of

CONNECT_SECONDS = 30


class Way(NamedTuple):
    far: Connection
    forwards: bool = False
    """It leads to an HTTP proxy, which takes a request with the whole address."""
    login: tuple[tuple[bytes, bytes], ...] = ()


async def way_to(gate: Gate, host: str, port: int, *, tunnel: bool) -> Way:
    await gate.allow(host, port)
    context, place = gate.context(), subject_of(host, port)
    url = f"{'https' if tunnel else 'http'}://{place}"
    require_proxy(url, environment := context.scope.environment)
    try:
        if not (named := proxy_for(url, environment.variables)):
            return Way(await _directly(gate, host, port))
        proxy = urlsplit(named)
        trust = trusting_context(context.home, environment.variables) if proxy.scheme == "https" else None
        async with asyncio.timeout(CONNECT_SECONDS):
            far = Connection(*await asyncio.open_connection(proxy.hostname, proxy.port, ssl=trust))
            try:
                return await _through(far, proxy, place, tunnel=tunnel)
            except BaseException:
                far.writer.close()
                raise
    except (OSError, ValueError, EOFError, asyncio.LimitOverrunError) as error:
        reason = one_line(str(error) or "it does not answer").rstrip(".")
        raise Failure("unreachable", f"It is allowed, but cannot be reached: {reason}.") from error


async def _directly(gate: Gate, host: str, port: int) -> Connection:
    found = await asyncio.get_running_loop().getaddrinfo(
        "localhost" if is_local(host) else host, port, type=socket.SOCK_STREAM
    )
    failure = OSError("it has no address")
    for address in sorted(dict.fromkeys(str(one[4][0]) for one in found), key=lambda address: ":" in address)[:4]:
        parsed = getattr(ip_address(address), "ipv4_mapped", None) or ip_address(address)
        if (parsed.is_loopback or parsed.is_link_local or parsed.is_unspecified) and not is_address(host):
            await gate.allow(str(parsed), port)  # Whoever owns a name can point it at this computer.
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return Connection(*await asyncio.open_connection(address, port))
        except OSError as error:
            failure = error
    raise failure


async def _through(far: Connection, proxy: SplitResult, place: str, *, tunnel: bool) -> Way:
    name, password = (unquote(part or "").encode() for part in (proxy.username, proxy.password))
    if proxy.scheme.startswith("socks"):
        await _socks(far, proxy.scheme, place, name, password)
        return Way(far)
    login = ((b"Proxy-Authorization", b"Basic " + b64encode(name + b":" + password)),) if name else ()
    if not tunnel:
        return Way(far, forwards=True, login=login)
    headers = b"".join(b"%s: %s\r\n" % header for header in ((b"Host", place.encode()), *login))
    far.writer.write(b"CONNECT %s HTTP/1.1\r\n%s\r\n" % (place.encode(), headers))
    status = (await far.reader.readuntil(b"\r\n\r\n")).decode("latin-1").partition("\r")[0].partition(" ")[2]
    if not status.startswith("2"):
        raise ConnectionError(f"the person's proxy answered {status}")
    return Way(far)


async def _socks(far: Connection, scheme: str, place: str, name: bytes, password: bytes) -> None:
    from socksio import ProtocolError, socks5

    if scheme != "socks5h":
        raise ValueError("only model requests can use a SOCKS 4 proxy")
    talk, method = socks5.SOCKS5Connection(), socks5.SOCKS5AuthMethod
    requests: list[socks5.SOCKS5RequestType | socks5.SOCKS5UsernamePasswordRequest] = [
        socks5.SOCKS5AuthMethodsRequest([method.USERNAME_PASSWORD if name else method.NO_AUTH_REQUIRED]),
        *[socks5.SOCKS5UsernamePasswordRequest(name, password)] * bool(name),
        socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, place),
    ]
    try:
        for request in requests:
            talk.send(request)
            far.writer.write(talk.data_to_send())
            reply = talk.receive_data(await far.reader.read(512))
    except ProtocolError as error:
        raise ConnectionError("the person's SOCKS proxy refused") from error
    if not (isinstance(reply, socks5.SOCKS5Reply) and reply.reply_code == socks5.SOCKS5ReplyCode.SUCCEEDED):
        raise ConnectionError("the person's SOCKS proxy refused")
