"""Tools that tell an agent where it works: the folder, its AGENTS.md files and its skills."""

import asyncio
import sys
from datetime import datetime
from pathlib import Path

from berry_tui.base.values import Json, fields
from berry_tui.runtime.builtin.define import STRING, builtin
from berry_tui.runtime.session import Session
from berry_tui.runtime.tool_step import ToolStep
from berry_tui.tools import guidance, skills


def skills_of(session: Session, report: guidance.Report) -> dict[str, skills.Skill]:
    project = guidance.project_folders(Path(session.state.settings.folder))
    return skills.find_skills(session.services.home, project, session.setup.environment.get("HOME", ""), report)


async def _read(step: ToolStep, input: Json) -> Json:
    notice = step.session.notice
    return {
        "folder": str(step.scope.folder),
        "platform": "macOS" if sys.platform == "darwin" else sys.platform.capitalize(),
        "date": datetime.fromtimestamp(step.session.clock.now()).astimezone().strftime("%A %Y-%m-%d"),
        "instructions": guidance.instructions(step.home, guidance.project_folders(step.scope.folder), notice),
        "skills": skills.listing(skills_of(step.session, notice)),
    }


async def _load(step: ToolStep, input: Json) -> Json:
    skill = skills.skill_named(skills_of(step.session, step.session.notice), input["name"])
    if file := input.get("file"):
        return skills.bundled_text(step.home, skill, file)
    return await asyncio.to_thread(skills.skill_text, skill)


WORKSPACE_TOOLS = [
    builtin("runtime.workspace.read", "Read the workspace's path, AGENTS.md and list of skills.", fields(), _read),
    builtin(
        skills.LOAD_TOOL,
        "Read a listed skill's instructions, or one of its files.",
        fields(["name"], name=STRING, file=STRING),
        _load,
    ),
]
