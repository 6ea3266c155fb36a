"""What the step of a hook's command does."""

import asyncio
from dataclasses import replace
from functools import partial

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.masking import masked
from berry_tui.base.values import Json
from berry_tui.protocol.events import parent_of
from berry_tui.runtime.hooks.round import Round, whole_path
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools.hooks.command import run_command
from berry_tui.tools.hooks.dialect import HOOK_FAILED, Setting
from berry_tui.tools.hooks.hook import Hook
from berry_tui.tools.hooks.scripts import changed_script
from berry_tui.tools.process import command_access
from berry_tui.tools.reformatted import noticing_changes
from berry_tui.tools.tool import Access


def _round_of(step: ToolStep) -> Round:
    if not isinstance(step.caller, Round):
        raise Failure("refused", f"Only Berry calls {step.started.name}. Use process.run.")
    return step.caller


def _as_declared(step: ToolStep) -> Hook:
    """The hook as its file declares it now. The round's copy has its keys masked, and may be out of date."""
    planned = _round_of(step).hook
    for hook in step.run.setup.hooks.hooks:
        if hook == planned or masked(msgspec.to_builtins(hook)) == msgspec.to_builtins(planned):
            return hook
    raise Failure(HOOK_FAILED, "It was not run, since it has been changed or removed.")


async def access(step: ToolStep, input: Json) -> Access:
    """The person has declared or trusted the command, so it does not ask."""
    if not (hook := _as_declared(step)).confined:
        return Access()
    if changed := await asyncio.to_thread(changed_script, hook.scripts, step.scope.folder):
        raise Failure("refused", f"It was not run, since {changed} is not as it was when it was trusted.")
    return replace(await command_access(step, input), asks=False)


async def act(step: ToolStep, input: Json) -> Json:
    round = _round_of(step)
    assert round.caller
    mode, folder = round.caller.scope().policy.mode, str(step.scope.folder)
    setting = Setting(step.journal.state.id, parent_of(round.id), folder, mode, partial(whole_path, round.caller))
    async with noticing_changes(step, round.plan.edited) as changes:
        try:
            verdict = await run_command(step, _as_declared(step), round.moment, setting)
        except Failure as failure:
            if failure.code != HOOK_FAILED:
                raise
            verdict = round.hook.failing(failure.message)
    verdict.add = "\n".join(filter(None, [verdict.add, *changes]))
    verdict.notice = "\n".join(filter(None, [verdict.notice, *changes]))
    return msgspec.to_builtins(verdict)
