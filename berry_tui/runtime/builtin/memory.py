"""Tools for what lasts between sessions: keeping notes, and searching the folder's earlier sessions."""

from datetime import datetime
from pathlib import Path

from berry_tui.base import notes
from berry_tui.base.failure import Failure
from berry_tui.base.masking import masked
from berry_tui.base.text import one_line, well_formed
from berry_tui.base.values import Json, fields
from berry_tui.protocol.events import Acting, Noted
from berry_tui.runtime.builtin.define import BOOLEAN, STRING, Builtin, builtin
from berry_tui.runtime.side.timing import own_zone
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.store.recalling import recall
from berry_tui.tools.tool import Access, Tool

NOTE_CHARACTERS = 500


def _file(step: ToolStep, input: Json) -> Path:
    if input.get("everywhere"):
        return notes.persons_notes(step.home)
    return notes.folders_notes(step.home, step.journal.state.settings.folder)


def _text(input: Json) -> str:
    return notes.words_of(one_line(masked(well_formed(input.get("text", ""))), NOTE_CHARACTERS))


def _replaced(step: ToolStep, input: Json) -> str:
    """The line that the call removes. After a crash it may be gone already, and its words may fit another."""
    if isinstance(step.past.intent, Acting):
        return str(step.past.intent.note["removes"])
    return notes.note_with(_file(step, input), input["replaces"]) if input.get("replaces") else ""


def _source(step: ToolStep) -> str:
    state = step.journal.state
    if outside := state.outside(step.id):
        return one_line(outside, 80)
    unprompted = any(work.allowance for work in state.lineage(step.id))
    return f"{'unattended work' if unprompted else 'a conversation'} in session {state.id}"


def _day(step: ToolStep, moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, own_zone(step.scope.environment)):%Y-%m-%d}"


def _where(input: Json) -> str:
    return "every folder" if input.get("everywhere") else "this folder"


async def _may_write(step: ToolStep, input: Json) -> Access:
    text, replaced = _text(input), _replaced(step, input)
    if not (text or input.get("replaces")):
        raise Failure("invalid_input", "Give the note's `text`, or `replaces` to remove one.")
    outside = one_line(step.journal.state.outside(step.id), 80)
    subject = " ".join(["everywhere"] * bool(input.get("everywhere")) + [f"from {outside}"] * bool(outside))
    summary = f"{'keep' if text else 'remove'} a note for {_where(input)}, from {_source(step)}"
    detail = "\n".join(filter(None, (text, replaced and f"It removes: {notes.words_of(replaced)}")))
    return Access(bool(subject), subject, guarded=True, summary=summary, detail=detail)


async def _write(step: ToolStep, input: Json) -> Json:
    text, replaced, source = _text(input), _replaced(step, input), _source(step)
    await step.note({"removes": masked(replaced)})
    line = text and f"- {text} (from {source}, {_day(step, step.run.activity.now())})"
    notes.change_notes(step.home, _file(step, input), line, replaced)
    told = [f"Noted for {_where(input)}, from {source}: {text}"] * bool(text)
    if old := notes.words_of(replaced):
        told.append(f"It replaces: {old}" if text else f"Removed a note for {_where(input)}, from {source}: {old}")
    step.journal.record(Noted("\n".join(told), code="memory", shown=True))
    return "Noted." if text else "Removed."


async def _search(step: ToolStep, input: Json) -> Json:
    state = step.journal.state
    found = await recall(step.journal.database, input["query"], state.settings.folder, but=state.id)
    passages = [
        "\n".join([f"{_day(step, one.at)}, session {one.session} ({one_line(one.title)})", *one.lines]) for one in found
    ]
    return "\n\n".join(passages) or "No earlier session in this folder has those words."


MEMORY_TOOLS: list[Builtin] = [
    Tool(
        name="runtime.memory.write",
        description="Keep a short note for later sessions in this folder: a lasting preference, or a fact that the "
        "files don't show.",
        input=fields(
            text=STRING | {"maxLength": NOTE_CHARACTERS},
            replaces=STRING | {"description": "Words of a note to remove."},
            everywhere=BOOLEAN | {"description": "For every folder."},
        ),
        act=_write,
        effect="outside",
        resumes=True,
        access=_may_write,
    ),
    builtin(
        "runtime.memory.search",
        "Find words in this folder's earlier sessions.",
        fields(["query"], query=STRING),
        _search,
    ),
]
