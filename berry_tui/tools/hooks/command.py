"""Running a hook's command."""

import os
import secrets
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.programs import split_path
from berry_tui.tools.child import Child, Output, happens
from berry_tui.tools.hooks.dialect import HOOK_FAILED, Printed, Setting, told, transcript_line, verdict_of
from berry_tui.tools.hooks.hook import Hook, Moment, Verdict
from berry_tui.tools.launch import Launch
from berry_tui.tools.plugins import make_data_folder, plugin_variables
from berry_tui.tools.tool import ToolContext

# A command has one pipe for all that it prints, and a hook's errors mean something else than its output. So they are
# collected in a file that has no name, and follow a mark. $0 is the shell, $1 the mark and $2 the hook.
_APART = (
    'errors=$(mktemp) && exec 8>"$errors" 9<"$errors" && rm -f "$errors" || exit 1\n'
    '"$0" -c "$2" 2>&8 8>&- 9<&-; status=$?; printf %s "$1"; head -c 200000 <&9; exit $status'
)
# The first line of the input goes into another such file, which is the hook's transcript.
_TRANSCRIPT = (
    'said=$(mktemp) && exec 6>"$said" 7<"$said" && rm -f "$said" && IFS= read -r said || exit 1\n'
    'printf "%s\\n" "$said" >&6; exec 6>&-\n'
)


async def run_command(context: ToolContext, hook: Hook, moment: Moment, setting: Setting) -> Verdict:
    """It runs in the sandbox if the scope's commands do."""
    output, mark = Output(), secrets.token_hex(16)
    variables = {"CLAUDE_PROJECT_DIR": setting.folder}
    if hook.plugin:
        variables |= plugin_variables(context.home, Path(hook.plugin))
        with suppress(Failure):  # The command says so, if it needs the folder.
            make_data_folder(context.home, Path(hook.plugin).name)
    if not hook.confined:
        # It runs as the person, so it must find no program that an agent can write.
        variables["PATH"] = os.pathsep.join(split_path(context.scope.environment.variables, context.scope.writable)[0])
    script, lines = _APART, [told(hook, moment, setting)]
    if moment.event == "turn_end":
        script, lines = _TRANSCRIPT + script, [transcript_line(moment), lines[0] | {"transcript_path": "/dev/fd/7"}]
    adapt = partial(_wrapped, script, mark, variables)
    child = Child(context, output, confined=context.scope.policy.sandboxed, adapt=adapt)
    async with child.running(hook.command, input="pipe"):
        assert child.input
        child.input.write(msgspec.json.Encoder().encode_lines(lines))
        child.input.close()
        in_time = await happens(child.exited, hook.seconds, lambda: child.asking)
    if not in_time:
        raise Failure(
            HOOK_FAILED, f"It was stopped after {hook.seconds:g} s. Give it a longer `timeout` if it needs one."
        )
    printed, _, errors = output.ends().partition(mark)
    try:
        return verdict_of(Printed(child.status, printed, errors), moment, setting, strict=hook.strict)
    except Failure as failure:
        if child.note:
            raise Failure(HOOK_FAILED, f"{failure.message} It ran in the sandbox, which stopped something.") from None
        raise


def _wrapped(script: str, mark: str, variables: dict[str, str], launch: Launch) -> Launch:
    shell, command = launch.arguments[0], launch.arguments[-1]
    arguments = [shell, "-c", script, shell, mark, command]
    return launch._replace(arguments=arguments, variables={**launch.variables, **variables})
