"""Getting a tool call granted: by the session's mode, by a rule, or by asking the person."""

import shlex
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.base.masking import MASK, masked
from berry_tui.base.values import to_json
from berry_tui.language.routine import Routine
from berry_tui.protocol.events import Answered, Granted, Requested
from berry_tui.protocol.values import Choice
from berry_tui.runtime.session import Session
from berry_tui.runtime.step import withdraw
from berry_tui.store.records import StateRecords
from berry_tui.tools.narrowing import Narrowing, narrowing
from berry_tui.tools.rules import allows, denied
from berry_tui.tools.tool import Access, HostTool

if TYPE_CHECKING:
    from berry_tui.runtime.tool_step import ToolStep

EDITS = ("files.write", "files.edit")

_GRANTED = Access()


async def authorize(step: "ToolStep", tool: HostTool) -> None:
    session = step.session
    _check_mode(step, tool)
    access = await tool.access(step, step.started.input) if tool.access else _GRANTED
    detail = masked(access.detail)
    if tool.name in EDITS and detail != access.detail and MASK in to_json(step.started.input):
        raise Failure("refused", f"That would replace a key with {MASK}. Use files.edit on other parts of the file.")
    if step.past.request and step.past.request.detail != detail:
        # What would be done has changed since the person was shown it, before a restart.
        withdraw(session, step.id)
        step.answer = None
    while True:
        changes = session.policy_changes
        _check_mode(step, tool)
        if rule := denied(session.setup.permissions.deny, tool, access):
            raise Failure("denied", f"{tool.name} is denied by the rule {rule!r} under [permissions] in config.toml.")
        if access.asks and step.answer:
            return _take_answer(step, tool, narrowing(tool, access), step.answer)
        if not access.asks or await _covered(step, tool, access):
            # A request that the tool itself made before a restart stays open.
            if (request := session.state.requests.get(step.id)) and request.reason == "permission":
                withdraw(session, step.id)
            return None
        if not step.answer and changes == session.policy_changes:
            await _ask(step, tool, access)


def _check_mode(step: "ToolStep", tool: HostTool) -> None:
    read_only = step.session.state.settings.mode == "read-only"
    if read_only and tool.effect == "outside" and not step.is_shell_line:
        raise Failure(
            "read_only",
            f"{tool.name} was not run: the person has set this session to read-only, so nothing may be written or "
            "run. Do not try another way. Say what you would do; they can allow it with /mode ask.",
        )


async def _ask(step: "ToolStep", tool: HostTool, access: Access) -> None:
    """Wait for the person's answer, or for a change of policy that may make it needless."""
    session, offer = step.session, narrowing(tool, access)
    if not session.attended:
        rule = shlex.quote(offer.rule if access.guarded else tool.name)
        raise Failure(
            "refused", f"{tool.name} needs permission, and nobody is here to ask. Allow it with --grant {rule}"
        )
    if step.id not in session.state.requests:
        session.record(_permission(step, tool, access, offer))
    changes, since = session.policy_changes, (step.opened or session.state.requests[step.id]).at
    session.asking.append(step.wake)
    try:
        await step.wait_until(lambda: step.answer or session.policy_changes != changes)
    finally:
        session.asking.remove(step.wake)
    step.waited_seconds = session.clock.now() - since


def _take_answer(step: "ToolStep", tool: HostTool, offer: Narrowing, answer: Answered) -> None:
    session = step.session
    if answer.value == "always":
        lasting_grants(session, step.run.linked.entry).put(masked(offer.rule), None, 1)
        session.policy_changed()
    elif answer.value in ("session", "session_any"):
        session.record(Granted(masked(offer.rule) if answer.value == "session" else tool.name))
        session.policy_changed()
    elif answer.value != "once":
        instead = f" They said: {answer.value}" if answer.status == "answered" and answer.value != "no" else ""
        raise Failure("refused", f"The person did not allow {tool.name}.{instead}")


def lasting_grants(session: Session, agent: Routine) -> StateRecords:
    """Those given to this agent in this workspace."""
    scope = f"grants:{session.state.settings.folder}:{agent.scope}:{agent.name}"
    return StateRecords(session.services.database, scope)


async def _covered(step: "ToolStep", tool: HostTool, access: Access) -> bool:
    session, settings = step.session, step.session.state.settings
    by_mode = EDITS if settings.mode == "accept-edits" else ()
    granted = (*settings.grants, *session.state.grants, *step.run.started.grants)
    rules = (*by_mode, *session.setup.permissions.allow, *granted)
    if allows(step, rules, tool, access):
        return True
    await session.flush()
    lasting = await lasting_grants(session, step.run.linked.entry).versions()
    return allows(step, lasting, tool, access)


def _permission(step: "ToolStep", tool: HostTool, access: Access, offer: Narrowing) -> Requested:
    choices = [Choice("once", "Yes, once"), Choice("session", "Yes, for this session", offer.label)]
    if access.subject and not access.guarded:
        choices.append(Choice("session_any", f"Yes, any {tool.name} for this session"))
    choices += [
        Choice("always", "Yes, always for this agent here", offer.label),
        Choice("no", "No"),
    ]
    asker = step.routine.name
    prompt = f"Allow {asker} to {access.summary or f'use {tool.name}'}?"
    return Requested(
        step.id, asker, prompt, "permission", access.detail, access.detail_language, tuple(choices), other=True
    )
