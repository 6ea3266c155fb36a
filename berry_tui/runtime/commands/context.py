"""What the agent's next request would hold, worked out without a run."""

from collections import Counter
from math import ceil

from berry_tui.base.failure import Failure
from berry_tui.language.routine import Routine
from berry_tui.models.connection import Message, ModelInfo, ToolResult
from berry_tui.protocol.commands import ContextUse
from berry_tui.protocol.events import Asked, Fixed
from berry_tui.runtime.ahead import first_sources
from berry_tui.runtime.kinds.briefing import Prefix
from berry_tui.runtime.linking import MCP_PREFIX, Linked
from berry_tui.runtime.session import Session
from berry_tui.runtime.talking.conversation import Conversation
from berry_tui.runtime.talking.residents import Conversations
from berry_tui.runtime.talking.window import BYTES_PER_TOKEN, excerpt_for, size_of, text_bytes, tool_bytes
from berry_tui.tools import guidance


async def measure(session: Session) -> ContextUse:
    session.setup.refresh()
    linked, history = session.builds.current(session.agent.name), session.journal.history
    residents = (one for one in (linked.entry, *linked.build.routines.values()) if one.port.input)
    if not (routine := next((one for one in residents if one.kind == "generator"), None)):
        raise Failure("usage", f"{linked.entry.name} keeps no conversation with a model, so it has no context to show.")
    info = (await session.setup.select(routine.model)).info
    conversation = await Conversations(session.journal).stored(routine.name, before=session.state.seq + 1)
    messages = conversation.messages(excerpt_for(info))
    fixed = conversation.fixed or await first_sources(session.stage, session.mcp, linked, routine)
    last = await history.last(Asked, "thread = ?", routine.name) if conversation.has_asked else None
    prefix = _prefix(linked, routine, fixed, last.instructions if isinstance(last, Asked) else None)
    sizes = _prefix_sizes(prefix, info, conversation)
    tokens_per_byte = conversation.tokens(sizes.total()) / max(conversation.size + sizes.total(), 1)
    sizes.update(_message_sizes(messages, conversation.seqs))
    files = guidance.files_in(fixed.workspace.get("instructions", "")) + guidance.files_among(conversation.told)
    tokens = {label: ceil(size * (tokens_per_byte or 1 / BYTES_PER_TOKEN)) for label, size in sizes.items() if size}
    return ContextUse(info.name, conversation.window(info) or 0, tokens, files)


def _prefix(linked: Linked, routine: Routine, fixed: Fixed, instructions: str | None) -> Prefix:
    try:
        return Prefix(linked, routine, {}, fixed, instructions)
    except Failure:  # The instructions select something that only a run has, such as its input.
        return Prefix(linked, routine, {}, fixed, "".join(piece for piece in routine.body if isinstance(piece, str)))


def _prefix_sizes(prefix: Prefix, info: ModelInfo, conversation: Conversation) -> Counter[str]:
    instructions, tools = prefix.for_request(info, conversation)
    sizes = Counter({"Instructions": text_bytes(instructions)})
    for label, name in ((guidance.FILE, "instructions"), ("Skills", "skills")):
        if (text := prefix.fixed.workspace.get(name, "")) in instructions:
            sizes[label] = text_bytes(text)
            sizes["Instructions"] -= sizes[label]
    for tool in tools:
        sizes["MCP tools" if tool.name.startswith(MCP_PREFIX) else "Tools"] += tool_bytes(tool)
    return sizes


def _message_sizes(messages: list[Message], seqs: list[int]) -> Counter[str]:
    sizes = Counter(dict.fromkeys(("Summary", "Messages", "Tool results"), 0))
    for seq, message in zip(seqs, messages, strict=True):
        for part in message.parts:
            sizes["Tool results" if isinstance(part, ToolResult) else "Messages" if seq else "Summary"] += size_of(
                [part]
            )
    return sizes
