"""The tool that runs a shell line, and how rules apply to such lines."""

import re
import shlex

from berry_tui.base.failure import Failure
from berry_tui.base.values import JsonObject, fields
from berry_tui.tools.child import Child, Output, happens, stop_leftover
from berry_tui.tools.tool import Access, Tool, ToolContext

TIMEOUT_SECONDS = 120
MOST_CHARACTERS = 100_000
COMMAND: JsonObject = {"type": "string", "minLength": 1, "maxLength": MOST_CHARACTERS}

_ERROR_BYTES = 4 << 10
_SIMPLE_LINE = re.compile(r"""(?:[^;&|<>()`$#\\'"\r\n]|\\[^\r\n]|'[^']*+'|"(?:[^"`$\\]|\\[^\r\n])*+")*+""")
_OTHER_PURPOSE = re.compile(
    r"(?:--output|--no-index|--basetemp|--files0-from|--?exec|-execdir|-toolexec|-delete)(?:=|$)"
)
"""Options that have a command such as `git diff` or `find` write, delete, read or run something else."""


async def _run(context: ToolContext, input: JsonObject) -> JsonObject:
    timeout, output = input.get("timeout", TIMEOUT_SECONDS), Output()
    child = Child(context, output)
    async with child.running(input["command"]):
        in_time = await happens(child.exited, timeout)
    if not in_time:
        raise Failure(
            "timeout",
            f"The command was stopped after {timeout:g} s; give it a longer `timeout` if it needs one. "
            f"Its output so far:\n{output.ends(_ERROR_BYTES) or '(none)'}",
        )
    return {"exit": child.status, "output": output.ends()}


async def _access(context: ToolContext, input: JsonObject) -> Access:
    command = input["command"]
    return Access(asks=True, subject=command, summary="run this command", detail=command, detail_language="bash")


def covers_command(prefix: str, command: str) -> bool:
    """Whether `command` is exactly `prefix`, or one simple command whose first words are those of `prefix`."""
    if prefix == command:
        return True
    if not (_SIMPLE_LINE.fullmatch(prefix) and _SIMPLE_LINE.fullmatch(command)):
        return False
    wanted, words = shlex.split(prefix), shlex.split(command)
    return bool(wanted) and words[: len(wanted)] == wanted and not any(map(_OTHER_PURPOSE.match, words[len(wanted) :]))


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


RUN_TOOL = Tool(
    name="process.run",
    description=(
        "Run a shell line in the workspace and get its exit status and output. "
        "It has no input or terminal, and what it leaves in the background is stopped."
    ),
    input=fields(
        ["command"],
        command=COMMAND,
        timeout={
            "type": "number",
            "exclusiveMinimum": 0,
            "maximum": 86_400,
            "description": f"In seconds; {TIMEOUT_SECONDS} if left out.",
        },
    ),
    act=_run,
    effect="outside",
    access=_access,
    covers=covers_command,
    touches=mentions_command,
    recover=stop_leftover,
)
