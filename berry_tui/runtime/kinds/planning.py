"""/plan: the session is read-only, and the agent's answer is a plan for the person to approve.

The model is told this in a note and gets no tool for it, so that its instructions and tools stay as they are.
"""

from berry_tui.language.routine import ToolUse
from berry_tui.protocol.events import Purpose, Source
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.talking.dialogue import Dialogue
from berry_tui.runtime.talking.verbatim import PLAN

REVIEW_TOOL = "runtime.plan.review"

_PLANNING = (
    "The person wants a plan before anything is changed. Investigate, and change nothing. If something is unclear, "
    "ask with a tool if you have one. End your turn with the whole plan: what to change, in which files, and how to "
    "check it. The person is then asked to approve it, so do not ask that yourself."
)


def _plans(call: Call) -> bool:
    return call.is_main and call.run.purpose is Purpose.CHAT and call.journal.state.settings.planning


def planning_note(call: Call, told_before: bool) -> str:
    return _PLANNING if _plans(call) else "Planning is over." * told_before


async def review(dialogue: Dialogue, answer: object, source: Source) -> Source | None:
    """Put an answer to the person, if it is a plan. Gives who has more to say to the model, if anyone does."""
    call = dialogue.call
    if past := call.peek_past():
        if not (past.opening and past.opening.name == REVIEW_TOOL):
            return None
    elif not (_plans(call) and source in ("user", "completion", "runtime") and _is_ready(call, answer)):
        return None
    match await call.use(ToolUse(REVIEW_TOOL), {}):
        case {"status": "approved"}:
            dialogue.tell(f"The person has approved this plan. Carry it out now.\n\n{answer}", "runtime", name=PLAN)
            return "runtime"
        case {"status": "changes", "text": text}:
            dialogue.tell(text, "user")
            return "user"
    return None


def _is_ready(call: Call, answer: object) -> bool:
    """A model that waits for the tasks which it has started to investigate has no plan yet."""
    state = call.journal.state
    awaited = any(work.started >= state.spoken for work in state.work.values() if work.id in call.tasks)
    unread = any(mail.to == call.id for mail in state.mail.values())
    return isinstance(answer, str) and bool(answer.strip()) and not (awaited or unread or call.routine.next)
