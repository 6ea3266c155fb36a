"""Getting a tool call granted: by a rule, or by asking the person."""

import shlex
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.protocol.events import Choice, Granted, Requested
from berry_tui.runtime.policy import allowed, denied, narrow_rule
from berry_tui.runtime.requests import ask
from berry_tui.runtime.step import withdraw
from berry_tui.store.records import StateRecords
from berry_tui.tools.tool import Access, Tool

if TYPE_CHECKING:
    from berry_tui.runtime.tool_step import ToolStep

_GRANTED = Access()


async def authorize(step: "ToolStep", tool: Tool) -> None:
    session = step.session
    access = await tool.access(step, step.started.input) if tool.access else _GRANTED
    if rule := denied(session.config.permissions.deny, tool, access):
        raise Failure("denied", f"{tool.name} is denied by the rule {rule!r} under [permissions] in config.toml.")
    if step.past.request and step.past.request.detail != access.detail:
        # What would be done has changed since the person was shown it, before a restart.
        withdraw(session, step.id)
        step.answer = None
    if not access.asks or (not step.answer and await _covered(step, tool, access)):
        withdraw(session, step.id)
        return
    narrow = narrow_rule(tool, access)
    if not step.answer and not session.attended:
        rule = shlex.quote(narrow if access.guarded else tool.name)
        raise Failure(
            "refused", f"{tool.name} needs permission, and nobody is here to ask. Allow it with --grant {rule}"
        )
    answer = await ask(step, _permission(step, tool, access))
    if answer.value == "always":
        _lasting_grants(step).put(narrow, None, 1)
    elif answer.value in ("session", "session_any"):
        session.record(Granted(narrow if answer.value == "session" else tool.name))
    elif answer.value != "once":
        instead = f" They said: {answer.value}" if answer.status == "answered" and answer.value != "no" else ""
        raise Failure("refused", f"The person did not allow {tool.name}.{instead}")


def _lasting_grants(step: "ToolStep") -> StateRecords:
    """Those given to this agent in this workspace."""
    entry = step.run.linked.entry
    return StateRecords(step.session.services.database, f"grants:{step.folder}:{entry.scope}:{entry.name}")


async def _covered(step: "ToolStep", tool: Tool, access: Access) -> bool:
    session = step.session
    rules = (*session.config.permissions.allow, *session.state.settings.grants, *session.state.grants)
    if allowed((*rules, *step.run.started.grants), tool, access):
        return True
    await session.flush()
    return allowed(await _lasting_grants(step).versions(), tool, access)


def _permission(step: "ToolStep", tool: Tool, access: Access) -> Requested:
    subject = one_line(access.subject or tool.name, 60)
    choices = [Choice("once", "Yes, once"), Choice("session", "Yes, for this session", subject)]
    if access.subject and not access.guarded:
        choices.append(Choice("session_any", f"Yes, any {tool.name} for this session"))
    choices += [Choice("always", "Yes, always for this agent here", subject), Choice("no", "No")]
    asker = step.routine.name
    prompt = f"Allow {asker} to {access.summary or f'use {tool.name}'}?"
    return Requested(
        step.id, asker, prompt, "permission", access.detail, access.detail_language, tuple(choices), other=True
    )
