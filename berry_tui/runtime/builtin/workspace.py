"""Tools that tell an agent where it works: the folder, its AGENTS.md files and its skills."""

import asyncio
import sys
from contextlib import suppress
from datetime import datetime

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, JsonObject, fields
from berry_tui.language.routine import Routine
from berry_tui.runtime.builtin.define import builtin
from berry_tui.runtime.setup import Setup
from berry_tui.runtime.side.timing import own_zone
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools import guidance, skills
from berry_tui.tools.scope import Scope
from berry_tui.tools.skill_files import find_skills


async def _room_for_skills(setup: Setup, routine: Routine) -> int:
    """How many characters the list of skills may take: about a tenth of the model's window."""
    with suppress(Failure):  # The request that needs the model says what is wrong.
        if routine.model and (context := (await setup.select(routine.model)).info.context):
            return context * 2 // 5
    return sys.maxsize


async def read_workspace(
    setup: Setup, scope: Scope, routine: Routine, now: float, report: guidance.Report
) -> JsonObject:
    found = skills.for_models(find_skills(setup.home, scope, report))
    return {
        "folder": str(scope.folder),
        "platform": "macOS" if sys.platform == "darwin" else sys.platform.capitalize(),
        "date": datetime.fromtimestamp(now, own_zone(scope.environment)).strftime("%A %Y-%m-%d"),
        "instructions": guidance.instructions(setup.home, guidance.project_folders(scope.real_folder), report, scope),
        "skills": skills.listing(found, await _room_for_skills(setup, routine)),
    }


async def _read(step: ToolStep, input: Json) -> Json:
    return await read_workspace(step.run.setup, step.scope, step.routine, step.run.activity.now(), step.journal.notice)


async def load_skill(step: ToolStep, input: Json) -> Json:
    from berry_tui.tools.foreign.templates import folders_of, for_model

    found = find_skills(step.home, step.scope, step.journal.notice)
    if not input.get("name"):
        return skills.found_skills(skills.for_models(found), input.get("search", ""), int(input.get("offset", 0)))
    if (file := input.get("file")) and input["name"] in found:  # Also of a skill that only the person can start.
        return skills.bundled_text(step.home, found[input["name"]], file, step.scope)
    skill = skills.skill_named(found, input["name"])
    body = for_model(skill, folders_of(step.home, step.scope, skill, step.journal.state.id))
    return await asyncio.to_thread(skills.skill_text, skill, body)


WORKSPACE_TOOLS = [
    builtin("runtime.workspace.read", "Read the workspace's path, AGENTS.md and list of skills.", fields(), _read),
    builtin(
        skills.LOAD_TOOL,
        "Read a listed skill's instructions, or one of its files.",
        skills.LOAD_INPUT,
        load_skill,
    ),
]
