"""What a hook's command is told and what it answers, in the format of Claude Code."""

import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import NamedTuple

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject
from berry_tui.protocol.values import Mode
from berry_tui.tools.hooks import calls
from berry_tui.tools.hooks.declaring import EVENTS
from berry_tui.tools.hooks.hook import Hook, Moment, Verdict

HOOK_FAILED = "hook_failed"
REFUSING_STATUS = 2

_EVENT_NAMES = {ours: theirs for theirs, ours in EVENTS.items()}
_SOURCES = {"new": "startup", "summary": "compact", "resumed": "resume", None: ""}
_MODES = {"ask": "default", "accept-edits": "acceptEdits", "auto": "auto", "read-only": "plan"}
_NO_REASON = "It gave no reason."


class Setting(NamedTuple):
    """Where a moment happens."""

    session: str
    step: str
    folder: str
    mode: Mode
    whole_path: Callable[[str], str]


class Printed(NamedTuple):
    status: int
    output: str
    errors: str


def concerns(hook: Hook, moment: Moment, whole_path: Callable[[str], str] = str) -> bool:
    if hook.on != moment.event:
        return False
    if moment.start:
        # A session is loaded again whenever it has rested, and its conversation still has what the hook said.
        asked_for = moment.start != "resumed" or "resume" in hook.matcher
        return asked_for and bool(calls.matched(hook.matcher, (_SOURCES[moment.start],)))
    if hook.tools:
        return any(fnmatchcase(moment.tool, glob) for glob in hook.tools)
    if not (hook.matcher or hook.condition):
        return True
    seen = calls.as_seen(moment.tool, moment.input, whole_path)
    if not (calls.matched(hook.matcher, seen.names) or moment.tool in hook.matcher.split("|")):
        return False
    return not hook.condition or calls.meets(hook.condition, seen)


def told(hook: Hook, moment: Moment, setting: Setting) -> JsonObject:
    """What the command reads on its standard input."""
    fields: JsonObject = {
        "session_id": setting.session,
        "transcript_path": os.devnull,
        "cwd": setting.folder,
        "permission_mode": _MODES[setting.mode],
        "hook_event_name": _EVENT_NAMES[moment.event],
    }
    if moment.event == "session_start":
        return fields | {"source": _SOURCES[moment.start]}
    if moment.event == "message":
        return fields | {"prompt": moment.message}
    if moment.event == "turn_end":
        return fields | {"stop_hook_active": moment.again, "last_assistant_message": moment.answer}
    seen = calls.as_seen(moment.tool, moment.input, setting.whole_path)
    name = calls.matched(hook.matcher, seen.names) or seen.names[0]
    fields |= {"tool_name": name, "tool_input": seen.input, "tool_use_id": setting.step}
    if moment.event == "after_tool":
        fields["tool_response"] = calls.response(moment.tool, seen, moment.result)
    return fields


def transcript_line(moment: Moment) -> JsonObject:
    """The answer that ends a turn, as Claude Code's transcript would hold it."""
    return {"type": "assistant", "message": {"role": "assistant", "content": [{"type": "text", "text": moment.answer}]}}


def verdict_of(printed: Printed, moment: Moment, setting: Setting, *, strict: bool = False) -> Verdict:
    """Raises for a command that has failed."""
    try:
        answer = msgspec.json.decode(printed.output)
    except (msgspec.DecodeError, RecursionError):
        answer = None
    if printed.status == REFUSING_STATUS:
        reason = _decided(answer, moment, setting).refuse if isinstance(answer, dict) else ""
        return Verdict(refuse=printed.errors.strip() or reason or _NO_REASON)
    if isinstance(answer, dict):
        verdict = _decided(answer, moment, setting)
        if verdict != Verdict() or not printed.status:
            return verdict
    if printed.status:
        said = one_line(printed.errors.strip() or printed.output.strip(), 500)
        if printed.status == 1 and not said and not strict:  # As `grep -q … && exit 2` ends when nothing matches.
            return Verdict(notice="It exited with 1.")
        raise Failure(HOOK_FAILED, f"It exited with {printed.status}" + (f": {said}" if said else "."))
    return Verdict(add=printed.output.strip() if moment.event in ("message", "session_start") else "")


def _text(value: Json) -> str:
    return value.strip() if isinstance(value, str) else ""


def _decided(answer: JsonObject, moment: Moment, setting: Setting) -> Verdict:
    """`allow` and `approve` are passed over, since only the person allows."""
    own = answer.get("hookSpecificOutput")
    own = own if isinstance(own, dict) else {}
    context = _text(own.get("additionalContext")) or _text(answer.get("additionalContext"))
    verdict = Verdict(add=context, notice=_text(answer.get("systemMessage")))
    if answer.get("continue") is False:
        verdict.stop = _text(answer.get("stopReason")) or _NO_REASON
    if answer.get("decision") == "block":
        verdict.refuse = _text(answer.get("reason")) or _NO_REASON
    if moment.event != "before_tool":
        return verdict
    decision, reason = own.get("permissionDecision"), _text(own.get("permissionDecisionReason")) or _NO_REASON
    if decision == "deny":
        verdict.refuse = reason
    elif decision in ("ask", "defer"):
        verdict.ask = reason
    if isinstance(update := own.get("updatedInput"), dict):
        seen = calls.as_seen(moment.tool, moment.input, setting.whole_path)
        verdict.input = calls.updated(moment.tool, moment.input, seen, update)
        if verdict.input is None:
            verdict.refuse = verdict.refuse or f"It wants this instead: {msgspec.json.encode(update).decode()}"
    return verdict
