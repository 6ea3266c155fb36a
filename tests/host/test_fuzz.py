"""Whatever arrives on the socket gets an answer or a closed connection, and harms neither host nor session."""

import asyncio
import json
from contextlib import suppress
from random import Random

import msgspec
import pytest
from msgspec import inspect

from berry_tui import __version__
from berry_tui.base.host_process import host_log
from berry_tui.host.connection import COMMANDS
from berry_tui.protocol import commands
from berry_tui.protocol.socket_client import SocketClient
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.wire import Hello, encode, unix_socket
from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.listing import list_sessions
from tests.support.harness import PORTS, js, write_routines
from tests.support.hosts import host_pid, stop_host
from tests.support.model_server import ModelServer
from tests.support.windows import framed, window

ROUNDS = 500
TEXTS = [
    "",
    " ",
    "\0",
    "a\0b",
    "x" * 70_000,
    "9" * 5000,
    "-1",
    "1",
    "4",
    "4.1",
    "4.x",
    "²",
    "%",
    "'",
    '"',
    "*",
    "\x1b[2J",
]
TEXTS += ["no/such", "漢👩\u200d🔬", "chat", "asks", "~nobody-here", "{", "[" * 3000, "a.md", "\n"]
NUMBERS = [0, 1, -1, 3, 2**31, 2**53, 2**63 - 1, 2**63, -(2**63), 2**64 - 1, 10**40]
VALUES = [None, True, 1e308, [], {}, {"parts": 1}, {"parts": [None]}, {"parts": [{"text": 1}]}, "DEEP", "DEEPER"]
VALUES += [{"parts": [{"mediaType": "image/png", "raw": "?"}]}, {"mediaType": 1}, [[]], *TEXTS, *NUMBERS]
# These would end the host, run text as a program, or wait by design.
LEFT_OUT = {commands.Stop, commands.Shell, commands.AwaitRows}


def hostile(kind, random):
    match kind:
        case inspect.StrType():
            return random.choice(TEXTS)
        case inspect.IntType():
            return random.choice(NUMBERS)
        case inspect.FloatType():
            return random.choice([0.5, 1e308, 1e-300, *NUMBERS])
        case inspect.BoolType():
            return random.random() < 0.5
        case inspect.LiteralType():
            return random.choice(kind.values)
        case inspect.VarTupleType():
            return [hostile(kind.item_type, random)]
        case inspect.DictType():
            return {random.choice(["calls", "concurrency", "deadline", "depth", "?"]): hostile(kind.value_type, random)}
        case inspect.StructType():
            chosen = (field for field in kind.fields if field.required or random.random() < 0.4)
            return {field.name: hostile(field.type, random) for field in chosen}
    return random.choice(VALUES)


def hostile_ask(number, random, sessions, workspace):
    kind = inspect.type_info(random.choice([one for one in COMMANDS if one not in LEFT_OUT]))
    command = {"command": kind.tag, **hostile(kind, random)}
    if "session" in command and random.random() < (0.05 if kind.cls is commands.Delete else 0.9):
        command["session"] = random.choice(sessions)
    if kind.cls is commands.Open:
        # Every path stays inside the test's folder.
        settings = command.setdefault("settings", {})
        settings["folder"] = f"{workspace}/{settings.get('folder', '')}"
        command["trace"] = (command.get("trace") and f"{workspace}/{command['trace']}") or ""
    text = json.dumps({"id": number, "command": command})
    return text.replace('"DEEP"', "[" * 200 + "]" * 200).replace('"DEEPER"', "[" * 900 + "]" * 900).encode()


async def send_in_pieces(writer, data, random):
    while data:
        size = random.choice([1, 3, 50, len(data), len(data)])
        writer.write(data[:size])
        data = data[size:]
        await writer.drain()


async def answer(reader, number):
    while True:
        frame = msgspec.json.decode(await reader.readexactly(int.from_bytes(await reader.readexactly(4))))
        if frame.get("frame") == "done" and frame["id"] == number:
            return frame


@pytest.fixture
async def sessions(home, workspace):
    """An idle one and one that asks, which must still be whole afterwards."""
    asks = js("await tools['runtime.user.request']({prompt: 'Which'})", "runtime.user.request", port=PORTS)
    write_routines(workspace, {"asks": asks})
    with ModelServer() as server:
        server.configure(home)
        async with window(home, workspace) as idle, window(home, workspace, agent="asks") as asking:
            for one in (idle, asking):
                await one.do(commands.Send, "hi")
            await asking.wait(lambda: asking.state.requests)
        pid = host_pid(home)
        yield [idle.state.id, asking.state.id]
        assert (await SocketClient(home).request_once(commands.Status())).pid == pid
        stop_host(home)
    assert "Traceback" not in (log := host_log(home).read_text()), log
    database = await Database.open(home.database)
    try:
        for info in await list_sessions(database, folder="", limit=-1):
            history, folded = History(database, info.id), SessionState(info.id)
            async for event in history.since(1):
                assert event.seq == folded.seq + 1
                assert getattr(getattr(event, "error", None), "code", "") != "internal", event
                folded.apply(event)
            assert folded.mail == (await history.state()).mail
    finally:
        await database.close()


@pytest.mark.parametrize("seed", range(3))
async def test_a_command_with_hostile_values_gets_an_answer(home, workspace, sessions, seed):
    random, faults = Random(seed), {}
    reader, writer = await asyncio.open_unix_connection(sock=unix_socket(home, "connect"))
    writer.write(framed(Hello(__version__)))
    for number in range(ROUNDS):
        ask = hostile_ask(number, random, sessions, workspace)
        await send_in_pieces(writer, len(ask).to_bytes(4) + ask, random)
        problem = (await asyncio.wait_for(answer(reader, number), 30)).get("problem") or {}
        if problem.get("code") == "internal":
            faults[problem["message"][:150]] = ask[:300]
    writer.close()
    assert not faults


async def test_any_bytes_get_an_answer_or_a_closed_connection(home, workspace, sessions):
    random = Random(0)
    whole = encode({"id": 1, "command": commands.Rename(sessions[0], "A title")})
    for _ in range(300):
        mangled = bytearray(whole)
        mangled[random.randrange(len(whole))] = random.randrange(256)
        nested = b'{"id":1,"command":{"command":"send","session":"s","content":%s}}' % (b"[" * 10**5 + b"]" * 10**5)
        body = random.choice([mangled, mangled, whole[: random.randrange(len(whole))], random.randbytes(40), nested])
        length = random.choice([len(body), len(body), len(body), random.randrange(1 << 32)])
        greeting = framed(Hello(__version__)) * (random.random() < 0.9)
        reader, writer = await asyncio.open_unix_connection(sock=unix_socket(home, "connect"))
        with suppress(ConnectionError):
            await send_in_pieces(writer, greeting + length.to_bytes(4) + body, random)
            writer.write_eof()
            assert b'"internal"' not in await asyncio.wait_for(reader.read(), 30)
        writer.close()
