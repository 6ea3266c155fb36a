"""The check, before any inference, that a build can run with this session's models, tools and rules."""

from dataclasses import replace

from berry_tui.base.failure import PASSING, Failure
from berry_tui.language.other_agents import ACP_PREFIX, not_declared
from berry_tui.language.routine import Routine
from berry_tui.language.tool_hints import no_host_tool
from berry_tui.runtime.kinds.promptforge.roles import unmet_requirements
from berry_tui.runtime.linking import MCP_PREFIX, Linked, matches
from berry_tui.runtime.mcp import EVERY_SERVER, McpServers
from berry_tui.runtime.setup import Setup
from berry_tui.tools.rules import denied_outright, deny_rule
from berry_tui.tools.scope import Scope


async def prepare(linked: Linked, setup: Setup, mcp: McpServers, *, restored: bool = False) -> None:
    """Fail with all that stands in the way of any routine that the entry can reach.

    A deny rule does not stand in the way of a `restored` run. It refuses that run's calls, as it would have without
    the restart.
    """
    problems, scope = [], setup.scope()
    if not scope.policy.unreadable and (foreign := setup.workspace.foreign_rules):
        # Where these rules come from, an agent does without a denied tool.
        deny = tuple(rule for rule in scope.policy.deny if rule not in foreign)
        scope = replace(scope, policy=replace(scope.policy, deny=deny))
    if named := [name for name in linked.mcp_names if not name.endswith("*")]:
        mcp.look(scope, named)  # Side by side, or each silent server would cost a minute of its own.
    for routine in linked.build.routines.values():
        if routine.found:  # It does without a tool or a model that is not there, and so keeps nothing from starting.
            continue
        of_tools = await _tool_problems(routine, linked, scope, mcp, restored=restored)
        problems += [f"{routine.file}: {problem}" for problem in of_tools]
        try:
            if routine.kind == "acp":
                problems += _undeclared(routine, linked, setup) * (not restored)
            elif routine.prompt:
                problems += await unmet_requirements(routine, setup)
            elif routine.model:
                (await setup.select(routine.model)).info.check_effort(routine.name, routine.effort)
        except Failure as failure:
            if failure.code != "unmet_requirement":
                raise
            problems.append(f"{routine.file}: {routine.name} cannot run. {failure.message}")
    if problems:
        raise Failure("prepare", "\n".join(problems))


def _undeclared(agent: Routine, linked: Linked, setup: Setup) -> list[str]:
    uses = (use for routine in linked.build.routines.values() for use in routine.tools if use.routine == agent.id)
    if (name := agent.name.removeprefix(ACP_PREFIX)) in setup.config.agents or all(use.optional for use in uses):
        return []
    return [not_declared(name, setup.config.agents)]


async def check_restored(linked: Linked, setup: Setup, mcp: McpServers) -> None:
    """As `prepare`, but a failure that may pass is left to hold back only the steps that meet it."""
    try:
        await prepare(linked, setup, mcp, restored=True)
    except Failure as failure:
        if failure.code not in PASSING:
            raise


async def _tool_problems(
    routine: Routine, linked: Linked, scope: Scope, mcp: McpServers, *, restored: bool
) -> list[str]:
    problems, deny, tools = [], scope.policy.deny, linked.tools
    optional = {use.name for use in routine.tools if use.optional}
    for name in (use.name for use in routine.tools if not use.routine and use.name != EVERY_SERVER):
        if rule := denied_outright(deny, name):
            if not (restored or name in optional):
                problems.append(f"{name} is denied by {deny_rule(rule)}; drop one of them.")
        elif name in tools:
            continue
        elif not name.startswith(MCP_PREFIX):
            problems.append(no_host_tool(name, tools))
        elif not any(matches(name, own) for own in tools) and (why := await mcp.missing(scope, name)):
            problems.append(why)
    return problems
