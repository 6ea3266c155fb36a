"""The tool that runs a shell line, and how rules apply to such lines."""

import asyncio
import os
import re
import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager, AsyncExitStack, nullcontext
from dataclasses import replace
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line, well_formed
from berry_tui.base.values import JsonObject, fields
from berry_tui.tools.child import Child, Output, happens
from berry_tui.tools.committed_secrets import asked_of_git
from berry_tui.tools.process_group import stop_leftover
from berry_tui.tools.rules import deny_rule, denying
from berry_tui.tools.scope import Scope
from berry_tui.tools.tool import OUTSIDE_PERMISSION, Access, Tool, ToolContext, permission
from berry_tui.tools.workspace import Guard, Place

TIMEOUT_SECONDS = 120
MOST_CHARACTERS = 100_000
COMMAND: JsonObject = {"type": "string", "minLength": 1, "maxLength": MOST_CHARACTERS}
OUTSIDE: JsonObject = {"type": "boolean", "description": "Ask to run it outside the sandbox."}
CWD: JsonObject = {"type": "string", "maxLength": 4096}

_ERROR_BYTES = 4 << 10
_SIMPLE_LINE = re.compile(r"""(?:[^;&|<>()`$#\\'"\r\n]|\\[^\r\n]|'[^']*+'|"(?:[^"`$\\]|\\[^\r\n]|(?!))*+"|(?!))*+""")


class Foreground:
    """A command that a call waits for. Another call may take it over, which ends the wait."""

    def __init__(self, context: ToolContext, *, confined: bool) -> None:
        self.output = Output()
        self.child = Child(context, self.output, self._changed, confined=confined)
        self.stopper = AsyncExitStack()
        """Stops the command when it is closed."""
        self.over = asyncio.Event()
        self.process = ""
        """The started process that it has become."""

    def _changed(self) -> None:
        if self.child.exited.is_set():
            self.over.set()

    def become(self, process: str) -> AsyncExitStack:
        """End the wait and leave the command running. Whoever calls this closes what it gives."""
        self.process = process
        self.over.set()
        return self.stopper.pop_all()


Offer = Callable[[Foreground], AbstractContextManager[object]]


async def run_line(context: ToolContext, input: JsonObject, offer: Offer = nullcontext) -> JsonObject:
    """`offer` is entered for as long as the command can be taken over."""
    timeout, command = (
        input.get("timeout", TIMEOUT_SECONDS),
        Foreground(context, confined=is_confined(context.scope, input)),
    )
    child, output = command.child, command.output
    async with command.stopper:
        await command.stopper.enter_async_context(child.running(input["command"], working_folder(context, input)))
        with offer(command):
            in_time = await happens(command.over, timeout, lambda: child.asking)
    if command.process:
        note = f"The person moved it to the background, as process {command.process}. You are told when it exits."
        return {"running": True, "exit": None, "output": output.ends(), "process": command.process, "note": note}
    if not in_time:
        raise Failure(
            "timeout",
            f"The command was stopped after {timeout:g} s; give it a longer `timeout` if it needs one. "
            f"Its output so far:\n{output.ends(_ERROR_BYTES) or '(none)'}\n{child.note}".rstrip(),
        )
    result: JsonObject = {"exit": child.status, "output": output.ends()}
    if note := note_on(child, context.scope):
        result["note"] = note
    return result


def is_confined(scope: Scope, input: JsonObject) -> bool:
    return scope.policy.sandboxed and not input.get("outside")


def note_on(child: Child, scope: Scope) -> str:
    """What to add to the result of a command that has ended."""
    return child.note if child.confined or not child.status else _absent_secrets(scope)


def _absent_secrets(scope: Scope) -> str:
    """What to add to the result of a command that has failed, if it ran without some of the session's secrets."""
    from berry_tui.tools.shell import needs

    if not (names := ", ".join(sorted(needs.missing_secrets(scope)))):
        return ""
    return (
        f"It ran without {names}, since Berry has been restarted and stores no secret. If it needs one, run it again "
        "as NAME=$NAME COMMAND, which waits until the person has brought that."
    )


def working_folder(context: ToolContext, input: JsonObject) -> Path:
    if not input.get("cwd"):
        return context.scope.folder
    place = Guard.of(context).find(input["cwd"])
    if not os.path.isdir(place.path):  # noqa: PTH112 - This one never raises.
        raise Failure("not_found", f"The `cwd` {place.subject} is no folder. Leave it out to run in the workspace.")
    return place.path


async def command_access(context: ToolContext, input: JsonObject, summary: str = "run this command") -> Access:
    """What a shell line would do, for any tool that runs one.

    It fails if a rule for `process.run` denies the line, or else if the line needs a secret that is missing.
    """
    scope, command = context.scope, input["command"]
    if "\0" in command:
        raise Failure("invalid_input", "That cannot be a command: it holds a null byte.")
    confined = is_confined(scope, input)
    if confined and re.search(r"\b(?:show|cat-file|blame|annotate)\b", command):
        await asyncio.to_thread(_check_history, context, well_formed(command))
    if confined and not (input.get("cwd") or scope.policy.deny or scope.policy.only):
        return Access(False, command, False, summary, command, "bash", parts=())
    place = Guard.of(context).find(input.get("cwd", "."))
    if not place.guards_reading:
        working_folder(context, input)
    elif confined:
        raise Failure("refused", f"The sandbox has no {place.subject}. To run there, ask with `outside: true`.")
    # Outside, the scratch folder is no ordinary place: a sandboxed command may have left hooks there.
    guard, leaves = Guard(scope.without_sandbox(), context.home), scope.policy.sandboxed and not confined
    summary += " outside the sandbox" * leaves
    access = await asyncio.to_thread(_judged, guard, command, place, summary, confined=confined)
    return replace(access, asks=not confined, judged_as=LEAVING if leaves else None)


def _check_history(context: ToolContext, command: str) -> None:
    from berry_tui.tools.shell.programs import invocations, likely_commands

    commands = likely_commands(command, {}, context.scope.folder)
    if secret := asked_of_git(context, (one for words in commands for one in invocations(words))):
        fix = "If it is needed, ask the person."
        raise Failure("refused", f"{one_line(secret)} is secret or denied, also as Git has stored it. {fix}")


def _judged(guard: Guard, command: str, place: Place, summary: str, *, confined: bool = False) -> Access:
    from berry_tui.tools.shell import judging, needs, programs

    scope, command_text, subject = guard.scope, well_formed(command), command
    if place.path != guard.workspace:
        # A rule for exactly this line in the workspace does not cover it elsewhere.
        subject, summary = f"cd {shlex.quote(place.subject)}; {command}", f"{summary} in {one_line(place.subject)}"
        scope = replace(scope, folder=place.path)
    variables = programs.known_variables(scope.environment.for_children, scope.folder) | {"HOME": guard.user_folder}
    commands = list(programs.likely_commands(command_text, variables, scope.folder))
    needs_no_parts = confined and not scope.policy.only
    parts, remark = ((), "") if needs_no_parts else judging.judge(command_text, variables, guard, place.path)
    summary = f"{summary} ({remark})" if remark else summary
    aliases = (*map(" ".join, commands), *[command] * (subject != command))
    access = Access(True, subject, False, summary, command, "bash", aliases, parts=parts, names_guarded=bool(remark))
    check_not_denied(scope, access)
    if not confined:  # Otherwise it gets no secret anyway.
        scope.environment.require(needs.needed(command, commands, scope))
    return access


def check_not_denied(scope: Scope, access: Access) -> None:
    if rule := denying(scope.policy.deny, RUN_TOOL.name, mentions_command, access):
        raise Failure("denied", f"That command is denied by {deny_rule(rule)}.")


def covers_command(prefix: str, command: str) -> bool:
    """Whether `command` is exactly `prefix`, or one simple command whose first words are those of `prefix`.

    It compares words alone. What those words reach is in the `parts` that `command_access` gives.
    """
    from berry_tui.tools.shell.arguments import OTHER_PURPOSE

    if prefix == command:
        return True
    if not (_SIMPLE_LINE.fullmatch(prefix) and _SIMPLE_LINE.fullmatch(command)):
        return False
    wanted, words = shlex.split(prefix), shlex.split(command)
    return bool(wanted) and words[: len(wanted)] == wanted and not any(map(OTHER_PURPOSE.match, words[len(wanted) :]))


def mentions_command(prefix: str, command: str) -> bool:
    """Whether the words of `prefix` stand anywhere in `command`, with only options and their values between them."""
    wanted, previous = _words(prefix), ""
    matched = {0}
    for word in _words(command):
        passed_over = matched if "-" in (word[0], previous[:1]) else {0}
        matched = passed_over | {count + 1 for count in matched if wanted[count : count + 1] == [word]}
        if len(wanted) in matched:
            return True
        previous = word
    return prefix == command


def _words(line: str) -> list[str]:
    unquoted = re.sub(r"""['"\\]""", "", line)
    words = re.findall(r"[^\s;&|()<>`$]+", unquoted)
    return [word if word[0] == "-" else word.rpartition("/")[2] or word for word in words]


LEAVING = permission(OUTSIDE_PERMISSION, covers_command, mentions_command)

RUN_TOOL = Tool(
    name="process.run",
    description=(
        "Run a shell line in the workspace, or in `cwd`, and get its exit status and output. "
        "It has no input or terminal, and what it leaves in the background is stopped."
    ),
    input=fields(
        ["command"],
        command=COMMAND,
        cwd=CWD,
        outside=OUTSIDE,
        timeout={
            "type": "number",
            "exclusiveMinimum": 0,
            "maximum": 86_400,
            "description": f"In seconds; {TIMEOUT_SECONDS} if left out.",
        },
    ),
    act=run_line,
    effect="outside",
    access=lambda context, input: command_access(context, input),
    covers=covers_command,
    touches=mentions_command,
    stoppable=True,
    confinable=True,
    recover=stop_leftover,
)
