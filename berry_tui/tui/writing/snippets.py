"""The /commands that write a message: skills, and MCP servers' prompts and resources."""

from collections.abc import Iterable

from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest
from berry_tui.base.values import Json
from berry_tui.front.conversation import snippet_command
from berry_tui.front.front_end import AS_MESSAGE, Option
from berry_tui.front.table import COMMANDS, split_line
from berry_tui.protocol.commands import ExpandSnippet, ListSnippets, Snippet
from berry_tui.tui.session import ShownSession

_SHORT_SNIPPET_CHARACTERS = 500
"""A longer one is attached to what was typed, so that it does not fill the transcript."""


def command_options(snippets: Iterable[Snippet] = ()) -> list[Option]:
    """The commands and then the snippets. Only a snippet has a note, which names the text that it takes."""
    options = [Option(name, f"{name} {command.arguments}", command.description) for name, command in COMMANDS.items()]
    named = {snippet_command(one, COMMANDS): one for one in snippets}
    return options + [
        Option(name, name, one.description, " ".join(one.arguments)[:24] or "[text]")
        for name, one in named.items()
        if name not in COMMANDS
    ]


async def expand_snippet(session: ShownSession, line: str) -> Json:
    name, text = split_line(line)
    if name[1:] not in (snippet.name for snippet in session.snippets):
        session.snippets = await session.request(ListSnippets(session.id))
    names = [option.value for option in command_options(session.snippets)]
    if name not in names and not any(name[1:] in snippet.other_names for snippet in session.snippets):
        advice = f"Did you mean {guess}?" if (guess := nearest(name, names)) else "/help lists them."
        raise Failure("usage", f"There is no command {name}. {advice} {AS_MESSAGE}")
    content = await session.request(ExpandSnippet(session.id, name[1:], text))
    part, *more = [{"text": content}] if isinstance(content, str) else content["parts"]
    if not more and len(part.get("text", "")) > _SHORT_SNIPPET_CHARACTERS:
        return {"parts": [{"text": line}, part | {"name": name[1:]}]}
    return content
