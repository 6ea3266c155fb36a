"""Answer a session's oldest open request: with a choice's id, label or number, with text, or with JSON for a form.

example:
  berry answer nightly later && berry resume nightly
"""

import asyncio
from argparse import ArgumentParser, Namespace

from berry_tui.base.home import Home
from berry_tui.base.text import well_formed
from berry_tui.cli.reaching import client_for
from berry_tui.protocol.commands import Answer, Open


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("session", type=well_formed, metavar="ID")
    parser.add_argument("value", type=well_formed, metavar="VALUE")


def run(options: Namespace) -> int:
    async def answer() -> None:
        client = await client_for(Home.find(), Open(session=options.session))
        await client.request_once(Answer(options.session, value=options.value, typed=True))

    asyncio.run(answer())
    return 0
