"""/memory: reading and editing the notes that agents keep."""

from pathlib import Path

from berry_tui.base import notes
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import count, one_line
from berry_tui.front.editor import editor_line, run_editor
from berry_tui.front.front_end import FrontEnd, Option
from berry_tui.front.wording import short_path

LISTED_NOTES = 200

_LABELS = {"folder": "Notes for this folder", "everywhere": "Notes for every folder"}


def _file(front: FrontEnd, which: str) -> Path:
    if machine := front.follower.client.machine:
        raise Failure("usage", f"The notes are on {machine.name}. Use /memory in a chat that runs there.")
    home = Home.find()
    if which == "everywhere":
        return notes.persons_notes(home)
    return notes.folders_notes(home, front.follower.state.settings.folder)


def _lines(file: Path) -> list[str]:
    return [line for line in notes.read_notes(file).split("\n") if line.strip()]


async def list_notes(front: FrontEnd) -> list[Option]:
    options = []
    for which, label in _LABELS.items():
        file, command = _file(front, which), f"/memory {which}"
        try:
            lines = _lines(file)
        except Failure as failure:
            options.append(Option(command, label, failure.message, urgent=True))
        else:
            options.append(Option(command, label, short_path(str(file)), count(len(lines), "line")))
            options += [Option(command, one_line(line, 600)) for line in lines[:LISTED_NOTES]]
    return options


async def edit(front: FrontEnd, which: str) -> None:
    if which not in _LABELS:
        raise Failure("usage", "Write /memory to see the notes, and /memory folder or /memory everywhere to edit them.")
    notes.make_notes(Home.find(), file := _file(front, which))
    if not front.lend_terminal:
        shown = [one_line(line, 600) for line in _lines(file)[:LISTED_NOTES]]
        front.show(_LABELS[which], [f"To change them, edit {one_line(str(file), 1000)}", *shown])
    elif status := run_editor(file, front.lend_terminal):
        raise Failure("editor", f"{editor_line()} ended with status {status}. Check $EDITOR, or edit {file} yourself.")
    else:
        front.say(f"{_LABELS[which]}: {count(len(_lines(file)), 'line')}. The agent has them from its next turn.")
