"""The functions of an agents folder's `tools.py` as host tools."""

import json
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.runtime.access.trust import Workspace
from berry_tui.runtime.builtin.define import Builtin, part_of
from berry_tui.runtime.mcp import McpServers
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools.process_group import stop_leftover
from berry_tui.tools.tool import Access, Tool


def _place(step: ToolStep) -> tuple[Path, Path]:
    """The function's file, and its agents folder."""
    settings, root = step.journal.state.settings, Path(step.routine.scope)
    for former in settings.former_folders:
        if root.is_relative_to(former) and not root.exists():
            root = settings.folder / root.relative_to(former)
    return root / step.routine.functions[step.started.name].file, root


def _check_trust(step: ToolStep, file: Path) -> None:
    """A folder that the person has named with `--path` needs none."""
    named = any(file.is_relative_to(Path(path).resolve()) for path in step.journal.state.settings.paths)
    if not named and file.resolve() in Workspace(step.home, step.scope.real_folder).waiting_python:
        fix = "Run 'berry trust' there, or /trust"
        raise Failure("untrusted", f"{step.started.name} was not run: {file} waits for you to trust its folder. {fix}.")


async def _access(step: ToolStep, input: Json) -> Access:
    from berry_tui.tools.python.placing import interpreter, is_the_workspaces

    (file, root), scope = _place(step), step.scope
    step.run.setup.check_folder(scope.folder)
    _check_trust(step, file)
    outside = scope.policy.mode == "auto" and not is_the_workspaces(
        scope, step.home, file, interpreter(file, root, scope)
    )
    shown = file.relative_to(scope.real_folder) if file.is_relative_to(scope.real_folder) else file
    summary = f"call {step.started.name} of {shown}" + ", outside the sandbox" * outside
    detail = json.dumps(input, ensure_ascii=False, indent=2) if input else ""
    return Access(True, summary=summary, detail=detail, detail_language="json")


async def _call(step: ToolStep, input: Json) -> Json:
    from berry_tui.tools.python.calling import call_function

    name, (file, root) = step.started.name, _place(step)
    _check_trust(step, file)  # It may have been taken back while the person was asked.
    pool, session = part_of(step, McpServers).pool, step.journal.state.id
    return await call_function(step, pool, session, file, root, step.routine.functions[name].name, input or {})


FUNCTION_TOOL: Builtin = Tool(
    name="",
    description="",
    input=None,
    act=_call,
    effect="outside",
    access=_access,
    stoppable=True,
    confinable=True,
    recover=stop_leftover,
)
"""What all of them share. A build gives each its name, description and input."""
