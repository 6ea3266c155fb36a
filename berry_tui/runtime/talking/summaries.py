"""Making room in a conversation: its older messages become a summary, and the newest stay word for word."""

import re
from math import ceil

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import to_json
from berry_tui.language.routine import LOAD
from berry_tui.models.connection import Message, ModelInfo, Text
from berry_tui.protocol.events import Summarised
from berry_tui.protocol.values import ToolCall
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.talking.conversation import RESULT_ADDRESS, Conversation, loaded_address, plain_message
from berry_tui.runtime.talking.inference import Prompt, bytes_besides_messages
from berry_tui.runtime.talking.lookup import model_for
from berry_tui.runtime.talking.summariser import Summariser
from berry_tui.runtime.talking.verbatim import MOST_BYTES, fit, summary_text
from berry_tui.runtime.talking.window import BYTES_PER_TOKEN, excerpt_for, size_of, text_bytes
from berry_tui.tools.skills import LOAD_TOOL

LEAST_ROOM = 20_000
"""The bytes that an unknown window is taken to hold, so that a short conversation's summary is not cut."""
MOST_KEPT_BYTES = 70_000
LAST_TURN_BYTES = 12_000
"""/compact keeps the whole of the last turn if it is no longer, however short the conversation."""
SUMMARY_TOKENS = 4000
"""The room that is left for the model to write in, or a tenth of a smaller window."""

_TYPED_SKILL = re.compile(r"Use (the skill \S+):\n")
"""How the message of a skill's /command starts."""


class Compacting(msgspec.Struct, frozen=True):
    """The person's /compact."""

    seq: int
    """An event that comes after the conversation's last."""
    wishes: str


async def summarise(
    call: Call,
    conversation: Conversation,
    prompt: Prompt,
    *,
    refused: bool = False,
    compacting: Compacting | None = None,
) -> Summarised:
    """`prompt` is the conversation's own, and `refused` says that the server would not take all of it."""
    state = call.journal.state
    summariser = Summariser(call, conversation, prompt, compacting.wishes if compacting else "")
    await summariser.replay()
    if (past := call.peek_past()) and isinstance(past.outcome, Summarised):
        conversation.apply(summary := call.instant(past.outcome))
        return summary
    info = await model_for(call, prompt.need)
    messages, size = conversation.messages(excerpt_for(info)), conversation.size
    lines = [to_json(plain_message(message)) for message in messages]
    context = conversation.window(info)
    window = (
        int(context * BYTES_PER_TOKEN * 0.7) if context else max(sum(map(text_bytes, lines)) + len(lines), LEAST_ROOM)
    )

    def cut_for(room: int) -> int:
        kept = _first_kept(messages, min(min(size, room) // 3, MOST_KEPT_BYTES))
        if compacting:
            last_turn = _first_kept(messages, min(room // 3, LAST_TURN_BYTES) if context else LAST_TURN_BYTES)
            kept = min(kept, max(last_turn, _last_turn(messages)))
        elif messages[-1].role == "tool":
            # The model has not read these results yet, and would only ask for them again.
            kept = min(kept, max(_first_kept(messages, min(size, room) // 2), len(messages) - 2))
        return min(kept, conversation.first_unanswered) or len(messages)

    if call.routine.output is None:  # Otherwise its own instructions have the model answer in JSON.
        most = cut_for(window) if refused else conversation.first_unanswered
        await summariser.read_in_place(_fitting(conversation, prompt, info, most))
    text, room = await summariser.read(window, lambda room: "\n".join(lines[summariser.covered : cut_for(room)]))
    cut = cut_for(room)
    if not text.strip():
        if compacting:
            raise Failure("empty_summary", "The model gave an empty summary, so the conversation stays as it was.")
        text = "\n".join(lines[:cut])  # Room must be made, and its start and end are better than nothing.
    kept = conversation.seqs[cut] if cut < len(messages) else compacting.seq if compacting else state.seq
    text = fit(text, min(room, room if compacting else max(size, LEAST_ROOM // 10)) // 2)
    if loaded := _loaded_in(messages[:cut]):
        text += f"\n\nWhat you loaded is no longer here: {loaded}. Load again whatever you still work by."
    summary = Summarised("", kept, text, shown=call.connected, thread=conversation.thread)
    if not compacting and text_bytes(request := conversation.request_before(kept)) < room * 0.8:
        summary.request = request
    left = sum(size_of(message.parts) for message in messages[cut:])
    # Unless the person asks, a summary must win room, or the next would follow at once.
    free = room // 3 if compacting else min(size, room) * 3 // 4 - left - text_bytes(text + summary.request)
    _keep_words(summary, conversation, MOST_BYTES if compacting and not context else max(min(free, MOST_BYTES), 0))
    if call.is_main or compacting:
        # What the meter counts beyond the messages, such as instructions and tools, stays.
        beyond = max(state.context_tokens - size / BYTES_PER_TOKEN, 0)
        summary.tokens = ceil(beyond + (text_bytes(summary_text(summary)) + left) / BYTES_PER_TOKEN)
    conversation.apply(summary := call.instant(summary))
    return summary


def _fitting(conversation: Conversation, prompt: Prompt, info: ModelInfo, most: int) -> int:
    """How many of the first `most` messages leave the model room to write a summary. 0 if they hold no reply."""
    messages, count = conversation.messages(), most
    if window := conversation.window(info):
        besides = bytes_besides_messages(prompt.request(info))
        tokens_per_byte = conversation.tokens(besides) / (conversation.size + besides)
        room = (window - min(window // 10, SUMMARY_TOKENS)) / tokens_per_byte - besides
        size = sum(size_of(message.parts) for message in messages[:count])
        while count and (size > room or (count < len(messages) and messages[count].role == "tool")):
            count -= 1
            size -= size_of(messages[count].parts)
    return count if any(message.role == "assistant" for message in messages[:count]) else 0


def _keep_words(summary: Summarised, conversation: Conversation, room: int) -> None:
    """Add to a summary what stays word for word, in so many bytes, and the notes that are to be told again."""
    verbatim = conversation.verbatim
    summary.plans = verbatim.plans(summary.kept, room // 2)
    room -= sum(map(text_bytes, summary.plans.values()))
    summary.requests = verbatim.requests(summary.kept, room, but=conversation.request_events * bool(summary.request))
    for topic, text in reversed(conversation.told.items()):
        if text and text_bytes(text) <= room:
            summary.topics, room = (topic, *summary.topics), room - text_bytes(text)


def _last_turn(messages: list[Message]) -> int:
    """Where the last turn begins: after the answer before it."""
    answers = (at for at in range(len(messages) - 2, 0, -1) if messages[at].role == "assistant")
    last_answer = len(messages) - (messages[-1].role == "assistant")
    return next((at + 1 for at in answers if messages[at + 1].role == "user"), last_answer)


def _loaded_in(messages: list[Message]) -> str:
    """The skills and the references that these messages brought in."""
    names = []
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, ToolCall) and part.name == LOAD_TOOL and isinstance(part.input, dict):
            names.append(f"the skill {part.input.get('name')}" * bool(part.input.get("name")))
        elif isinstance(part, ToolCall) and part.name == LOAD:
            names.append("" if (address := loaded_address(part.input)).startswith(RESULT_ADDRESS) else address)
        elif isinstance(part, Text) and (typed := _TYPED_SKILL.match(part.text)):
            names.append(typed[1])
    return ", ".join(one_line(name, 120) for name in dict.fromkeys(names) if name)


def _first_kept(messages: list[Message], room: int) -> int:
    """Where the newest messages that fit in `room` begin. A result is never parted from its call."""
    cut = len(messages)
    for index in range(len(messages) - 1, 0, -1):
        room -= size_of(messages[index].parts)
        if room < 0:
            break
        if messages[index].role != "tool":
            cut = index
    return cut
