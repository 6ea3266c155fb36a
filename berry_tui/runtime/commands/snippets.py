"""Messages that a /command writes: skills, and MCP servers' prompts and resources."""

import re

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.protocol.commands import Snippet
from berry_tui.runtime.builtin.workspace import skills_of
from berry_tui.runtime.mcp import EVERY_SERVER
from berry_tui.runtime.session import Session
from berry_tui.tools.mcp.listing import McpPrompt
from berry_tui.tools.skills import skill_text

_WORD = re.compile(r'\s*(?:([\w-]+)=)?(?:"([^"]*)"(?!\S)|(\S+))')


async def list_snippets(session: Session) -> list[Snippet]:
    session.setup.refresh()
    scope = session.setup.scope()
    session.mcp.report(scope, chat=session.state.chat)
    snippets = [
        Snippet(skill.name, skill.description)
        for skill in skills_of(session.setup.home, scope, session.journal.notice).values()
    ]
    for server, listing in (await session.mcp.listings(scope, [EVERY_SERVER])).items():
        for name, prompt in listing.prompts.items():
            snippets.append(Snippet(f"{server}:{name}", prompt.description, tuple(prompt.arguments)))
        resources = (pair for pair in listing.resources.items() if pair[0] not in listing.prompts)
        snippets += [Snippet(f"{server}:{name}", resource.description) for name, resource in resources]
    return snippets


async def expand(session: Session, name: str, text: str) -> Json:
    session.setup.refresh()
    scope = session.setup.scope()
    server_name, _, short = name.partition(":")
    if skill := skills_of(session.setup.home, scope, session.journal.notice).get(name):
        return _followed_by(f"Use the skill {name}:\n\n{skill_text(skill)}", text)
    if short and (server := session.mcp.servers(scope).get(server_name)):
        connection = await server.connected(lambda: scope.environment.for_children)
        assert server.listing
        if prompt := server.listing.prompts.get(short):
            content = await connection.prompt(prompt.name, _arguments(name, prompt, text))
            return content if prompt.arguments else _followed_by(content, text)
        if resource := server.listing.resources.get(short):
            return _followed_by(await connection.resource(resource.uri), text)
    raise Failure("no_snippet", f"There is no skill, prompt or resource called {one_line(name, 80)!r}.")


def _arguments(name: str, prompt: McpPrompt, text: str) -> dict[str, str]:
    """Read a prompt's arguments, given in order or as NAME=VALUE. The last one takes the rest of the line."""
    values: dict[str, str] = {}
    for word in _WORD.finditer(text):
        value = word[3] or word[2]
        open_names = [argument for argument in prompt.arguments if argument not in values]
        if word[1] in prompt.arguments:
            values[word[1]] = value
        elif len(open_names) == 1 and text[word.end() :].strip():
            values[open_names[0]] = text[word.start() :].strip()
            break
        elif open_names:
            values[open_names[0]] = word[0].strip() if word[1] else value
        elif prompt.arguments:
            raise Failure("usage", f"/{name} takes only {', '.join(prompt.arguments)}. Put quotes around spaces.")
    if missing := [argument for argument, required in prompt.arguments.items() if required and argument not in values]:
        raise Failure(
            "usage", f"/{name} needs {', '.join(missing)}. Write /{name} {' '.join(prompt.arguments).upper()}"
        )
    return values


def _followed_by(content: Json, text: str) -> Json:
    if not text.strip():
        return content
    return f"{content}\n\n{text}" if isinstance(content, str) else {"parts": [*content["parts"], {"text": text}]}
