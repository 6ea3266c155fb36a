"""The step that is one turn of an agent that speaks ACP. The runtime takes it; no routine calls it.

A prompt is sent only after an `Acting` that names the agent's session is on disk. A step that finds one after a crash
loads that session and asks the agent to go on, and never sends the prompt again.
"""

import asyncio
import importlib
import shlex
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, JsonObject, fields
from berry_tui.language.other_agents import ACP_PREFIX
from berry_tui.protocol.events import Acting
from berry_tui.protocol.work import AGENT_TURN
from berry_tui.runtime.builtin.define import STRING, Builtin, part_of
from berry_tui.runtime.other_agents.engagement import Engagement, Engagements
from berry_tui.runtime.steps.footprints import footprint
from berry_tui.runtime.steps.mailbox import has_steering
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools.acp.declared import command_of, settings_of
from berry_tui.tools.guarded.program import outlast
from berry_tui.tools.tool import Access, Tool, permission

if TYPE_CHECKING:
    from berry_tui.tools.acp.client import OtherAgent

GO_ON = (
    "Your program was restarted, which cut your last turn short. Your last action may or may not have taken effect, "
    "so check before you repeat anything. Then finish the job, and report on all of it."
)


def _engagement(step: ToolStep) -> Engagement:
    return part_of(step, Engagements)[step.caller.id]


def _name(step: ToolStep) -> str:
    return step.routine.name.removeprefix(ACP_PREFIX)


async def _access(step: ToolStep, input: Json) -> Access:
    step.run.setup.check_folder(step.scope.folder)
    settings = settings_of(step.config, _name(step))
    command_of(_name(step), settings, step.scope)  # Nobody is asked about a program that is not there.
    return Access(
        asks=not (_engagement(step).turns or step.past.intent),
        summary="work under its own rules, outside Berry's sandbox, where it may act without asking",
        detail=f"$ {shlex.join(settings.words)}\n\n{input['task']}",
        judged_as=permission(step.routine.name, str.__eq__, str.__eq__),
        unconfined=True,
    )


async def _start(step: ToolStep, engagement: Engagement) -> "OtherAgent":
    await asyncio.to_thread(importlib.import_module, "berry_tui.runtime.other_agents.turn")
    from berry_tui.tools.acp.client import running

    name = _name(step)
    step.report(f"Starting {name}")
    starting = running(name, settings_of(step.config, name), step.scope, step.home)
    engagement.agent = await engagement.stack.enter_async_context(starting)
    return engagement.agent


async def _recover(step: ToolStep, engagement: Engagement, note: JsonObject, text: str) -> "OtherAgent":
    step.journal.withdraw_all(f"{step.id}-")
    await outlast(note["program"])
    try:
        agent = await _start(step, engagement)
        await agent.load(note["session"])
        if not agent.has_heard(text):
            raise Failure("outcome_unknown", "Its session does not show that the task has reached it.")
    except Failure as failure:
        cut = f"{step.routine.name} was cut short by a restart, and may have done a part of its job."
        fix = "The task was not sent again. Check what has changed before you repeat it."
        raise Failure("outcome_unknown", f"{cut} {failure.message} {fix}") from None
    return agent


async def _open(step: ToolStep, engagement: Engagement, text: str) -> tuple["OtherAgent", str]:
    """The agent with the call's session open, and the prompt for it."""
    call, last = step.caller, None
    if engagement.turns or engagement.follows_up or call.is_main:
        await step.journal.flush()
        last = await step.journal.history.last(Acting, "thread = ?", engagement.thread)
    agent = await _start(step, engagement)
    if isinstance(last, Acting):
        try:
            await agent.load(last.note["session"])
            return agent, text
        except Failure as failure:
            if not call.is_main:
                fix = "So it has not got the message. Start a new task, and tell it all that it needs."
                raise Failure(failure.code, f"{failure.message} {fix}") from None
            step.journal.notice(f"{failure.message} It starts a new one.")
    await agent.begin()
    # A follow-up to a task that was refused, or failed to start, is the first that the agent hears of it.
    return agent, f"{call.input['task']}\n\n{text}" if engagement.follows_up else text


async def _turn(step: ToolStep, input: Json) -> Json:
    engagement, text, goes_on = _engagement(step), input["task"], False
    try:
        if isinstance(cut_short := step.past.intent, Acting):
            agent, text = await _recover(step, engagement, cut_short.note, text), GO_ON
        elif engagement.agent:
            agent = engagement.agent
        else:
            agent, text = await _open(step, engagement, text)
        from berry_tui.runtime.other_agents.turn import Turn

        with footprint(step.run, step.started, step.scope):
            note = {"agent": step.routine.name, "session": agent.session, "program": agent.program.note}
            step.journal.record(Acting(step.id, note, thread=engagement.thread), synced=True)
            await step.journal.flush()
            turn = Turn(step, agent)
            engagement.on_mail = turn.make_way
            try:
                reason = await agent.prompt(text, turn)
            finally:
                engagement.on_mail = lambda: None
                turn.close()
        goes_on = has_steering(step.caller, queued_too=True)
        return {"text": turn.report(reason, goes_on=goes_on), "interrupted": turn.interrupted and reason == "cancelled"}
    finally:
        if not goes_on:  # Within the step, so that whatever its processes write until they end is on record.
            await engagement.close()


TURN_TOOL: Builtin = Tool(
    name=AGENT_TURN,
    description="Have another agent take one turn.",
    input=fields(["task"], task=STRING),
    act=_turn,
    effect="outside",
    resumes=True,
    access=_access,
)
