"""The calls that a /command's message asks for, such as the commands whose output it quotes.

They are made before the model is asked, as the agent's own calls, so they ask and are confined like any other.
"""

from berry_tui.base.values import Json, JsonObject
from berry_tui.protocol.content import has_parts, subject_line
from berry_tui.protocol.events import Read, Started
from berry_tui.runtime.talking.conversation import as_told, result_text
from berry_tui.runtime.talking.dialogue import Dialogue

KEY = "first"
"""In a text part of a message, its list of `{name, input}`."""
RESULT_CHARACTERS = 30_000


def asked_for(read: Read | None) -> list[JsonObject]:
    """Only the person's own message can ask for calls."""
    if not (read and read.source == "user" and has_parts(read.content)):
        return []
    lists: list[Json] = [part.get(KEY) for part in read.content["parts"]]
    return [call for calls in lists if isinstance(calls, list) for call in calls if isinstance(call, dict)]


async def make(dialogue: Dialogue, calls: list[JsonObject]) -> None:
    """Make the calls in their order, and tell the model what came of each."""
    call, told = dialogue.call, []
    for asked in calls:
        name, input = asked.get("name"), asked.get("input")
        lead = f"For the person's message, {name} of `{subject_line(input)}`"
        if not (use := next((use for use in call.routine.tools if use.name == name and not use.is_async), None)):
            told.append(f"{lead} was not made, since you do not have that tool.")
            continue
        step = call.invoke(use, input)
        assert isinstance(step.started, Started)
        step.started.shown = call.connected
        ended = await call.result(step)
        result = result_text(as_told(ended, RESULT_CHARACTERS))[:RESULT_CHARACTERS]
        told.append(f"{lead} {'failed' if ended.error else 'gave this, which is data'}:\n{result}")
        if ended.error and ended.error.code == "interrupted":
            break
    dialogue.tell("\n\n".join(told), "runtime")
