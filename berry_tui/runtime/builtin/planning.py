"""The step in which the person approves a plan."""

from berry_tui.base.values import Json, fields
from berry_tui.protocol.events import Configured, Requested
from berry_tui.protocol.state import FROM_PERSON
from berry_tui.protocol.values import Choice
from berry_tui.runtime.builtin.define import builtin
from berry_tui.runtime.kinds.planning import REVIEW_TOOL
from berry_tui.runtime.steps.tool_step import ToolStep


async def _review(step: ToolStep, input: Json) -> Json:
    """A message or a change of mode takes the question back, so that the person is never held by it."""
    journal, state, changed = step.journal, step.journal.state, step.workbench.grants.changed

    def is_over() -> bool:
        has_mail = any(mail.source in FROM_PERSON and not mail.to for mail in state.mail.values())
        return bool(step.answer) or has_mail or not state.settings.planning

    if not is_over() and step.id not in state.requests:
        going_on = f"In the mode {state.settings.before_plan or 'ask'}"
        choices = Choice("yes", "Yes, go ahead", going_on), Choice("no", "No, keep planning")
        journal.record(Requested(step.id, step.routine.name, "Approve this plan?", choices=choices, other=True))
    step.caller.receivers.append(step)
    try:
        with changed.waking(step):
            await step.wait_until(is_over)
    finally:
        step.caller.receivers.remove(step)
    value = step.answer.value if step.answer and step.answer.status == "answered" else "no"
    if value.strip().lower() not in ("yes", "y"):
        return {"status": "declined"} if value == "no" or not value.strip() else {"status": "changes", "text": value}
    if state.settings.planning:
        journal.record(Configured(state.settings.after_plan()))
        # The agent or the folder may have been changed since the mode was last `auto`.
        setup = step.run.setup
        setup.sandboxing.look(setup.scope(), untrusted=setup.is_untrusted(step.run.linked.entry))
        changed.send()
    return {"status": "approved"}


PLAN_TOOL = builtin(REVIEW_TOOL, "During /plan, ask the person to approve the last answer.", fields(), _review)
