"""Getting a file's new text from a small model, in a conversation of its own.

Such a model writes far better code in a plain code block than inside a call's JSON. So its call only names the file,
and what it then writes becomes the input of an ordinary `files.edit` or `files.write`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from berry_tui.base.failure import Failure
from berry_tui.base.needs import ModelNeed
from berry_tui.base.values import JsonObject
from berry_tui.language.routine import ToolUse
from berry_tui.models.connection import ModelInfo, Request
from berry_tui.protocol.events import Read
from berry_tui.protocol.values import ToolCall
from berry_tui.runtime.coaching.clues import Clues
from berry_tui.runtime.coaching.rewriting import (
    WHOLE_CHARACTERS,
    as_edit,
    fenced,
    is_markdown,
    lost,
    passage,
    runs_on,
    text_in,
)
from berry_tui.runtime.coaching.syntax import syntax_fault
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.step import CANCELLED, INTERRUPTED
from berry_tui.runtime.talking.conversation import Conversation
from berry_tui.runtime.talking.dialogue import Dialogue
from berry_tui.runtime.talking.inference import Prompt

TRIES = 2
MOST_LINES = 100_000
NEW_TOKENS = 1500
"""How much longer than the old text a reply may be."""

_INSTRUCTIONS = "You are a careful programmer. You make the change that is asked for, and leave all else as it is."


class NotWritten(Failure):
    """The call fails with this, and the turn goes on."""


@dataclass(frozen=True, slots=True)
class Brief:
    request: str
    background: Sequence[str]
    """Other files, a command's output and the like."""
    guidance: str
    """What the AGENTS.md files ask."""


async def written(call: Call, need: ModelNeed, asked: ToolCall, brief: Brief) -> tuple[str, JsonObject]:
    """The tool and the input that make the change. It raises `NotWritten` if there is none to make."""
    path = asked.input["path"]
    before = await _read(call, path, may_be_new=asked.name == "files.write")
    head, part, tail = _split(path, before or "", brief.request)
    message = _asking(path, None if before is None else part, brief, is_whole=not (head or tail))

    def request(info: ModelInfo) -> Request:
        return Request(
            routine=call.routine.name,
            input=call.input,
            instructions=f"{_INSTRUCTIONS}\n\n{brief.guidance}".rstrip(),
            messages=(),
            thinking=False,
            is_enough=None if is_markdown(path) else lambda reply: runs_on(reply, part),
            max_output_tokens=len(part) // 2 + NEW_TOKENS,
        )

    fault = ""
    for _ in range(TRIES):
        # Each try starts afresh, since a model that sees its last reply gives it again.
        dialogue = Dialogue(call, Conversation(thread := f"#{call.next_id()}"))
        told = f"{message}\n\nAn earlier try was no good. {fault}" if fault else message
        dialogue.conversation.apply(call.instant(Read("", "input", told, thread=thread)))
        new = text_in((await dialogue.ask(Prompt(need, request))).text, path, part)
        after = head + (new or "") + tail
        if not (fault := _fault(path, before or "", None if new is None else after, brief.request)):
            break
    else:
        raise NotWritten("not_written", f"{path} stays as it was. {fault}")
    if not before:
        return "files.write", {"path": path, "content": after}
    old, new = as_edit(before, after)
    return "files.edit", {"path": path, "old": old, "new": new}


async def _read(call: Call, path: str, *, may_be_new: bool) -> str | None:
    try:
        page = await call.use(ToolUse("files.read"), {"path": path, "limit": MOST_LINES})
    except Failure as failure:
        if failure.code == "not_found" and may_be_new:
            return None
        if failure.code in (INTERRUPTED.code, CANCELLED.code):
            raise
        raise NotWritten(failure.code, failure.message) from failure
    if "content" not in page or page["more"]:
        raise NotWritten("not_written", f"{path} is too long, or no text. Change it with a command.")
    return str(page["content"])


def _split(path: str, text: str, request: str) -> tuple[str, str, str]:
    """What comes before the part to be written again, that part, and what follows it."""
    if len(text) <= WHOLE_CHARACTERS:
        return "", text, ""
    clues, lines = Clues(request, [path]), text.splitlines(keepends=True)
    # With no clue to a place, the request is most likely for something new.
    found = passage(lines, clues.terms, clues.words) or range(max(len(lines) - 10, 0), len(lines))
    return "".join(lines[: found.start]), "".join(lines[found.start : found.stop]), "".join(lines[found.stop :])


def _asking(path: str, part: str | None, brief: Brief, *, is_whole: bool) -> str:
    # Saying what is wrong before it writes makes a small model find far more faults.
    first = "First say in one sentence what must change and why. Then write"
    if part is None:
        shown, wanted = [], f"Write the new file {path}"
    elif is_whole:
        shown, wanted = [f"{path}:\n{fenced(part)}"], f"{first} the whole of {path} with that change"
    else:
        shown, wanted = [f"A part of {path}:\n{fenced(part)}"], f"{first} this part with that change"
    how = "in one code block, with no new comments and nothing after it."
    return "\n\n".join([*brief.background, *shown, f"Request: {brief.request}", f"{wanted}, {how}"])


def _fault(path: str, before: str, after: str | None, request: str) -> str:
    if after is None:
        return "The reply had no whole code block."
    if after == before:
        return "The text was the same as before, so it does not do what was asked."
    if (fault := syntax_fault(path, after)) and not (before.strip() and syntax_fault(path, before)):
        return f"The new text does not parse: {fault}."
    if names := lost(before, after, request):
        return f"The new text lacks {', '.join(names)}, which must stay."
    return ""
