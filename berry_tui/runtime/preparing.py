"""The check, before any inference, that a build can run with this session's models, tools and rules."""

from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest
from berry_tui.language.routine import Routine
from berry_tui.runtime.kinds.promptforge.roles import unmet_requirements
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.mcp import EVERY_SERVER, PREFIX, matches
from berry_tui.runtime.session import Session
from berry_tui.runtime.talking.inference import check_setting
from berry_tui.tools.rules import denied_outright


async def prepare(linked: Linked, session: Session) -> None:
    """Fail with all that stands in the way of any routine that the entry can reach."""
    problems, catalog = [], session.setup.catalog
    if named := [name for name in linked.mcp_names if not name.endswith("*")]:
        session.mcp.look(named)  # Side by side, or each silent server would cost a minute of its own.
    for routine in linked.build.routines.values():
        problems += [f"{routine.file}: {problem}" for problem in await _tool_problems(routine, session)]
        try:
            if routine.prompt:
                problems += await unmet_requirements(routine, session.setup.config, catalog)
            elif routine.model:
                check_setting(routine.name, (await catalog.select(routine.model)).info, "effort", routine.effort)
        except Failure as failure:
            if failure.code != "unmet_requirement":
                raise
            problems.append(f"{routine.file}: {routine.name} cannot run. {failure.message}")
    if problems:
        raise Failure("prepare", "\n".join(problems))


async def _tool_problems(routine: Routine, session: Session) -> list[str]:
    problems, deny, tools = [], session.setup.permissions.deny, session.services.tools
    optional = {use.name for use in routine.tools if use.optional}
    for name in (use.name for use in routine.tools if not use.routine and use.name != EVERY_SERVER):
        if rule := denied_outright(deny, name):
            if name not in optional:
                problems.append(f"{name} is denied by {rule!r} under [permissions] in config.toml; drop one of them.")
        elif name in tools:
            continue
        elif not name.startswith(PREFIX):
            near = nearest(name, tools)
            problems.append(f"there is no host tool {name}; {f'did you mean {near}?' if near else 'remove it.'}")
        elif not any(matches(name, own) for own in tools) and (why := await session.mcp.missing(name)):
            problems.append(why)
    return problems
