"""Choosing a run to read."""

import time
from typing import TYPE_CHECKING

from berry_tui.protocol.commands import ListRuns
from berry_tui.protocol.content import subject_line
from berry_tui.tui.sheets.picker import Item, Picker
from berry_tui.tui.wording import ago

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp


def pick_run(chat: "ChatApp", _: str) -> None:
    chat.session.require_stored()
    picker = Picker("Runs", chat.body.open_run)
    chat.open_sheet(picker)

    async def load(session: str) -> None:
        runs, going, now = await chat.session.client.request(ListRuns(session)), chat.session.state.runs, time.time()
        notes = {run.call: "● open" if run.call in going else ago(now - run.at) for run in runs}
        picker.fill([Item(run.call, run.name, subject_line(run.input), notes[run.call]) for run in runs])

    chat.when_attached(load)
