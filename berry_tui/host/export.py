"""A session as a document."""

import re
from collections.abc import AsyncIterator

import msgspec

from berry_tui.base.text import fenced, one_line, printable
from berry_tui.host.contained import PERSON, contained
from berry_tui.protocol import entries
from berry_tui.protocol.events import AnyEvent, Read, RunStarted
from berry_tui.protocol.passwords import hidden
from berry_tui.store.history import History

_MAY_BE_MESSAGE = (RunStarted, Read)
_OPENS_MARKUP = re.compile(r"[\\<]|!(?=\[)")


async def as_json(history: History) -> AsyncIterator[str]:
    """One object, with every event of the journal. A `pruned` event stands for those that are no longer stored."""
    state = await history.state()
    head = msgspec.json.encode({"id": state.id, "title": state.title, "settings": state.settings}).decode()
    yield f'{head[:-1]},"events":['
    async for event in history.since(1):
        yield f"{',' * (event.seq > 1)}\n{msgspec.json.encode(hidden(event, state.passwords)).decode()}"
    yield "\n]}\n"


async def as_markdown(history: History) -> AsyncIterator[str]:
    state = await history.state()
    yield f"# {_heading(state.title)}\n"
    turn: list[AnyEvent] = []
    async for event in history.since(1, "shown"):
        if isinstance(event, _MAY_BE_MESSAGE) and isinstance(entries.entry_of(event), entries.Message):
            yield _turn(turn)
            turn = []
        turn.append(hidden(event, state.passwords))
    yield _turn(turn)
    if state.surfaces:
        from berry_tui.protocol.surfaces.text import surface_lines

        for name, surface in state.surfaces.items():
            text = hidden("\n".join(surface_lines(surface)), state.passwords)
            yield printable(f"\n## {_heading(name)}\n\n{fenced(text)}\n")


def _heading(text: str) -> str:
    return _OPENS_MARKUP.sub(r"\\\g<0>", one_line(text))


def _aside(line: str) -> str:
    """Set a line apart. One with markup is fenced, since after a list Markdown does not take an indent for code."""
    return fenced(line) if _OPENS_MARKUP.search(line) else f"    {line}"


def _turn(shown: list[AnyEvent]) -> str:
    return printable("".join(f"\n{block}\n" for entry in entries.entries_of(shown) if (block := _block(entry))))


def _block(entry: entries.Entry) -> str:
    match entry:
        case entries.Message():
            return f"## {PERSON}\n\n" + "\n".join(f"> {line}" for line in contained(entry.text).splitlines())
        case entries.Reply():
            return "\n\n".join(filter(None, (contained(entry.text.strip()), entry.note and f"*{entry.note}*")))
        case entries.Output():
            return contained(entry.text.strip()) if entry.language == "markdown" else fenced(entry.text, entry.language)
        case entries.ToolUse():
            return _aside(entries.tool_line(entry))
        case entries.Fault():
            return fenced(printable(f"Error: {entry.text}"))
        case entries.Notice():
            return _aside(f"{entry.mark} {entry.text}")
        case entries.Answer():
            return _aside(f"? {entry.question} → {entry.answer}")
