"""Messages that a /command writes: skills, and MCP servers' prompts and resources."""

import re

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.protocol.commands import Snippet
from berry_tui.runtime.mcp import EVERY_SERVER
from berry_tui.runtime.session import Session
from berry_tui.runtime.talking import first_calls
from berry_tui.tools.mcp.listing import McpPrompt, McpResource, McpTemplate
from berry_tui.tools.scope import Scope
from berry_tui.tools.skill_files import find_skills
from berry_tui.tools.skills import Skill, skill_text
from berry_tui.tools.workspace import Guard

_WORD = re.compile(r'\s*(?:([\w-]+)=)?(?:"([^"]*)"(?!\S)|(\S+))')


async def list_snippets(session: Session) -> list[Snippet]:
    session.setup.refresh()
    scope = session.setup.scope()
    session.mcp.report(scope, chat=session.state.chat)
    snippets = [
        Snippet(name, skill.description, (skill.hint,) * bool(skill.hint), skill.other_names)
        for name, skill in find_skills(session.setup.home, scope, session.journal.notice).items()
        if skill.for_person and (name == skill.name or (skill.plugin and name == skill.other_names[0]))
    ]
    for server, listing in (await session.mcp.listings(scope, [EVERY_SERVER])).items():
        for name, one in listing.snippets.items():
            arguments = () if isinstance(one, McpResource) else tuple(one.arguments)
            snippets.append(Snippet(f"{server}:{name}", one.description, arguments))
    return snippets


async def expand(session: Session, name: str, text: str) -> Json:
    session.setup.refresh()
    scope = session.setup.scope()
    server_name, _, short = name.partition(":")
    if (skill := find_skills(session.setup.home, scope, session.journal.notice).get(name)) and skill.for_person:
        return _typed_skill(session, scope, skill, text)
    if short and (server := session.mcp.servers(scope).get(server_name)):
        connection = await server.connected(lambda: scope.environment.for_children)
        assert server.listing
        match server.listing.snippets.get(short):
            case McpPrompt() as prompt:
                content = await connection.prompt(prompt.name, _arguments(name, prompt, text))
                return content if prompt.arguments else _followed_by(content, text)
            case McpResource() as resource:
                return _followed_by(await connection.resource(resource.uri), text)
            case McpTemplate() as template:
                values, rest = _template_arguments(name, template, text)
                return _followed_by(await connection.template(template, values), rest)
    raise Failure("no_snippet", f"There is no skill, prompt or resource called {one_line(name, 80)!r}.")


def _typed_skill(session: Session, scope: Scope, skill: Skill, typed: str) -> Json:
    from berry_tui.tools.foreign.templates import as_typed, folders_of

    home = session.setup.home
    body, rest, calls = as_typed(skill, folders_of(home, scope, skill, session.id), typed, Guard(scope, home))
    lead = f"Use the skill {skill.name}:\n\n" * bool(skill.folder)
    text = _followed_by(lead + skill_text(skill, body), rest)
    return {"parts": [{"text": text, first_calls.KEY: calls}]} if calls else text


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
    _require(name, prompt.arguments, values)
    return values


def _template_arguments(name: str, template: McpTemplate, text: str) -> tuple[dict[str, str], str]:
    """A template's arguments, and the message that follows them. An optional one is given only as NAME=VALUE."""
    values: dict[str, str] = {}
    rest = ""
    for word in _WORD.finditer(text):
        value = word[3] or word[2]
        if word[1] in template.arguments:
            values[word[1]] = value
        elif missing := _missing(template.arguments, values):
            values[missing[0]] = word[0].strip() if word[1] else value
        else:
            rest = text[word.start() :].strip()
            break
    _require(name, template.arguments, values)
    return values, rest


def _missing(arguments: dict[str, bool], values: dict[str, str]) -> list[str]:
    return [argument for argument, required in arguments.items() if required and argument not in values]


def _require(name: str, arguments: dict[str, bool], values: dict[str, str]) -> None:
    if missing := _missing(arguments, values):
        raise Failure("usage", f"/{name} needs {', '.join(missing)}. Write /{name} {' '.join(arguments).upper()}")


def _followed_by(content: Json, text: str) -> Json:
    if not text.strip():
        return content
    return f"{content}\n\n{text}" if isinstance(content, str) else {"parts": [*content["parts"], {"text": text}]}
