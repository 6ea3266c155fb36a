"""Pair a phone through ntfy, so that what needs you reaches you there and you can answer. It is off until then.

examples:
  berry phone                                   pair, or show the pairing again
  berry phone --server https://ntfy.example.com
  berry phone off
"""

import asyncio
import secrets
import sys
from argparse import ArgumentParser, Namespace
from urllib.parse import urlsplit

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.base.network import is_this_computer
from berry_tui.base.text import one_line
from berry_tui.cli.options import add_json, seconds
from berry_tui.cli.tables import print_json
from berry_tui.host.checking import require_person
from berry_tui.host.phone.ntfy import Ntfy
from berry_tui.host.phone.pairing import AFTER_SECONDS, SERVER, Pairing, pairing_file, read_pairing
from berry_tui.protocol.commands import Wake
from berry_tui.protocol.socket_client import SocketClient

_WHAT_PASSES = """\
This passes through {server}, which can read it and keeps it for 12 hours by default:
  the titles of sessions and the names of agents;
  questions and their choices, and your answers;
  the command or the diff that a permission is about;
  why something failed, the start of a long job's result, and agents' notifications.
Secrets that Berry knows are masked. Whoever knows the topic can read all this and answer for you, so do not share it.
The phone is told when something has needed you for {after} and no terminal has the focus.
'berry phone off' ends that, and pairing again makes a new topic."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["pair", "status", "off"], default="pair")
    parser.add_argument("--server", metavar="URL", help=f"an ntfy server of your own; by default {SERVER}")
    parser.add_argument("--after", type=seconds, metavar="SECONDS", help=f"the wait; by default {AFTER_SECONDS}")
    add_json(parser)


def run(options: Namespace) -> int:
    home = Home.find()
    require_person(home)
    pairing = read_pairing(home)
    if options.action == "off":
        pairing_file(home).unlink(missing_ok=True)
        asyncio.run(_tell_host(home, may_start=False))
        print("null" if options.json else "The phone is off. Its buttons no longer work.")
    elif options.action == "pair":
        _show(asyncio.run(_pair(home, pairing, options)), options.json)
    elif options.json:
        print_json(pairing and {"server": pairing.server, "after_seconds": pairing.after_seconds})
    else:
        say(f"A phone is paired through {pairing.server}." if pairing else "No phone is paired. Run 'berry phone'.")
    return 0


async def _pair(home: Home, before: Pairing | None, options: Namespace) -> Pairing:
    server = _server(options.server) if options.server else before.server if before else SERVER
    kept = before if before and before.server == server else None
    after = options.after or (before.after_seconds if before else AFTER_SECONDS)
    pairing = Pairing(server, kept.topic if kept else f"berry-{secrets.token_hex(16)}", after)
    if not kept:
        try:
            await Ntfy(pairing, home).publish({"title": "Berry", "message": "This phone is paired."})
        except Failure as failure:
            raise Failure(
                "host", f"{failure.message} Nothing was paired. Check it, or name another --server."
            ) from None
    replace_file(home.folder() / pairing_file(home).name, msgspec.json.encode(pairing))
    pairing_file(home).chmod(0o600)
    await _tell_host(home, may_start=True)
    return pairing


async def _tell_host(home: Home, *, may_start: bool) -> None:
    try:
        await SocketClient(home, may_start=may_start).request_once(Wake())
    except Failure as failure:
        if failure.code != "no_host":
            raise


def _server(text: str) -> str:
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        plain = parts.scheme == "http" and is_this_computer(parts.hostname or "")
        usable = parts.port != 0 and parts.hostname and not (parts.username or parts.query or parts.fragment)
    except ValueError:
        usable = False
    if not (usable and text.isprintable() and (plain or parts.scheme == "https")):
        fix = "Write https://HOST, with no login. Plain HTTP is only for this computer, since the topic is a secret"
        raise Failure("usage", f"--server cannot be {one_line(text, 80)!r}. {fix}.")
    return parts.geturl().rstrip("/")


def _show(pairing: Pairing, as_json: bool) -> None:
    wait = f"{pairing.after_seconds:g} second{'s' * (pairing.after_seconds != 1)}"
    passes = _WHAT_PASSES.format(server=pairing.server, after=wait)
    if as_json:
        print(passes, file=sys.stderr)
        print_json({**msgspec.structs.asdict(pairing), "url": pairing.url})
        return
    import segno

    print("Scan this with the phone, or subscribe to the topic in the ntfy app.\n")
    segno.make(pairing.url, error="l").terminal(compact=True, border=2)
    print(f"\n  {pairing.url}\n\n{passes}")
