"""`berry --host ssh://NAME …`. A chat at a terminal is drawn here, and every other command runs there whole."""

import os
import sys

from berry_tui.base.failure import Failure
from berry_tui.base.hints import aim_at
from berry_tui.base.home import Home
from berry_tui.protocol.ssh import Machine, no_ssh


def run_elsewhere(address: str, words: list[str]) -> int:
    machine, first = Machine.at(address), words[0] if words else "chat"
    chats = (first == "chat" or first.startswith("-")) and {"-h", "--help", "-V", "--version"}.isdisjoint(words)
    if chats and sys.stdin.isatty():
        return _chat(machine, words[1:] if first == "chat" else words)
    # With a terminal there, output and errors come as one stream, so it has one only if both go to a terminal here.
    terminal = all(stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))
    try:
        os.execvp("ssh", machine.command(words, "-t" if terminal else "-T", "-o", "LogLevel=ERROR"))
    except OSError as error:
        raise no_ssh(error) from error


def _chat(machine: Machine, words: list[str]) -> int:
    import asyncio

    from berry_tui.cli.chat import can_draw, full_screen, line_mode, no_picker
    from berry_tui.protocol.remote_client import RemoteClient, open_bridge

    try:
        bridge = asyncio.run(open_bridge(machine, words, may_ask=True))
    except Failure as failure:
        raise Failure("host", failure.message) if failure.code == "unreachable" else failure from None
    aim_at(machine.program)
    try:
        opening, pick_session = bridge.opening, bridge.greeting.pick_session
        opening.attended = sys.stderr.isatty()
        if can_draw() and not bridge.greeting.plain:
            return full_screen(
                lambda: RemoteClient(machine, bridge), Home.find(), lambda: opening, pick_session=pick_session
            )
        if pick_session:
            raise no_picker()
        return line_mode(RemoteClient(machine, bridge, catch_up=True), opening)
    finally:
        bridge.close()
