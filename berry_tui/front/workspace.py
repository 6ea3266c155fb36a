"""The commands about what the agent works with: /plan, /init, /mcp and /context."""

import textwrap

from berry_tui.base.failure import Failure
from berry_tui.base.hints import aimed
from berry_tui.base.text import count, one_line
from berry_tui.front.front_end import FrontEnd
from berry_tui.front.wording import host_path
from berry_tui.protocol import commands

BAR_CELLS = 20
LINE_CELLS = 70

INIT = (
    "Write an AGENTS.md at the top of this folder, for an agent that is new to the project. First read the README, "
    "the build files, the CI settings and any instructions for other agents. Give the commands to set up, build, test "
    "and lint, the layout, and the conventions that are easy to miss. Include only what you have checked, in under "
    "60 lines. If there is an AGENTS.md, keep what is right in it and improve it."
)


async def plan(front: FrontEnd, job: str) -> None:
    await front.request(commands.StartPlanning(front.session))
    front.say(
        "Planning. Nothing is changed until you approve a plan, or choose a /mode." + " Describe the job." * (not job)
    )
    if job:
        await front.send(job)


async def init(front: FrontEnd, wishes: str) -> None:
    if front.follower.state.settings.mode == "read-only":
        raise Failure("usage", "/init writes AGENTS.md, and the session is read-only. Change that with /mode.")
    await front.send(f"{INIT}\n\n{wishes}".rstrip())


async def mcp(front: FrontEnd, name: str) -> None:
    found = await front.request(commands.ListServers(front.session))
    servers = [server for server in found.servers if name in ("", server.name)]
    if name and not servers:
        raise Failure("usage", f"There is no MCP server {one_line(name, 80)!r}. /mcp lists them.")
    lines = []
    for server in servers:
        numbers = (len(server.tools), "tool"), (server.prompts, "prompt"), (server.resources, "resource")
        has = [count(number, noun) for number, noun in numbers if number]
        lines.append(f"{one_line(server.name)}: {', '.join([server.status, *has])}")
        lines += _wrapped(server.detail)
        if name:
            lines += [f"  {one_line(tool)}: {one_line(about, 100)}" for tool, about in server.tools.items()]
        elif server.tools:
            lines += _wrapped(", ".join(server.tools))
    problems = [line for problem in found.problems for line in _wrapped(problem)]
    none = [aimed("There are no MCP servers. Add one with 'berry mcp add', or to:"), one_line(found.file, 500)]
    front.show("MCP servers", [*(lines or none), *problems])


def _wrapped(text: str) -> list[str]:
    """The full screen cuts a row that is too long."""
    return [f"  {line}" for line in textwrap.wrap(one_line(text, 500), LINE_CELLS, break_on_hyphens=False)]


async def context(front: FrontEnd, _: str) -> None:
    use = await front.request(commands.MeasureContext(front.session))
    total = sum(use.tokens.values())
    rows = use.tokens | ({"Free": max(use.window - total, 0)} if use.window else {})
    whole = max(use.window, total, 1)
    share = f" of {use.window:,} ({total / use.window:.0%})" if use.window else ""
    lines = [f"{one_line(use.model)}: about {count(total, 'token')}{share}"]
    for label, tokens in rows.items():
        bar = ("█" * round(BAR_CELLS * tokens / whole)).ljust(BAR_CELLS, "░")
        lines.append(f"{bar} {label}: {tokens:,} ({tokens / whole:.0%})")
    lines += [f"It follows {host_path(front.follower.client, file)}" for file in use.files]
    front.show("Context", [*lines, "/compact summarises the conversation."])
