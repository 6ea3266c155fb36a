"""Reading hooks from Claude Code's files. One that cannot be used costs only itself."""

import math
import re
import shlex
from pathlib import Path

from berry_tui.base.config import HookEvent
from berry_tui.base.failure import Failure
from berry_tui.base.kept import read_kept
from berry_tui.base.text import one_line, well_formed
from berry_tui.base.values import Json, JsonObject
from berry_tui.tools.hooks.hook import Found, Hook
from berry_tui.tools.plugins import json_object

EVENTS: dict[str, HookEvent] = {
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "UserPromptSubmit": "message",
    "Stop": "turn_end",
    "SessionStart": "session_start",
}
MOST_HOOKS = 200
"""In one file."""
LONGEST_TIMEOUT_SECONDS = 86_400

_PLACEHOLDER = re.compile(r"(\$\{CLAUDE_(?:PROJECT_DIR|PLUGIN_ROOT|PLUGIN_DATA)\})")


def in_settings(files: list[Path]) -> Found:
    """`disableAllHooks` holds only for these files, so a cloned folder cannot switch off the person's own."""
    found, disabled = Found(), None
    for file in files:
        settings = _read(file, found)
        _add(found, settings.get("hooks"), file)
        if "disableAllHooks" in settings:
            disabled = file if settings["disableAllHooks"] is True else None
    return Found(problems=[f"{disabled}: the hooks are left out, since disableAllHooks is set."]) if disabled else found


def in_plugin(root: Path, parts: list[Path | JsonObject]) -> Found:
    found = Found()
    for part in parts:
        if isinstance(part, Path):
            _add(found, _read(part, found).get("hooks"), part, root)
        else:
            _add(found, part.get("hooks", part), root, root)
    return found


def _read(file: Path, found: Found) -> JsonObject:
    try:
        return read_kept(file, json_object) or {}
    except Failure as failure:
        found.warn(f"{failure.message} Until that is corrected, its hooks are left out.")
        return {}


def _add(found: Found, events: Json, file: Path, plugin: Path | None = None) -> None:
    if events and not isinstance(events, dict):
        found.warn(f"{file}: `hooks` is left out. Make it an object with a list for each event.")
        return
    count = 0
    for event, groups in (events or {}).items():
        if event not in EVENTS:
            known = ", ".join(EVENTS)
            found.problems.append(f"{file}: the {one_line(event, 60)} hooks are left out. Berry runs {known}.")
            continue
        for group in groups if isinstance(groups, list) else [groups]:
            handlers = group.get("hooks") if isinstance(group, dict) else None
            for handler in handlers if isinstance(handlers, list) else [None]:
                if (count := count + 1) > MOST_HOOKS:
                    found.warn(f"{file}: only its first {MOST_HOOKS} hooks are used. Remove some.")
                    return
                try:
                    found.hooks.append(_hook(EVENTS[event], group, handler, file, plugin))
                except ValueError as error:
                    found.warn(f"{file}: a {event} hook is left out: {error}.")


def _hook(on: HookEvent, group: Json, handler: Json, file: Path, plugin: Path | None) -> Hook:
    if not isinstance(handler, dict):
        raise ValueError('write it as {"matcher": "Bash", "hooks": [{"type": "command", "command": "./check"}]}')
    if (kind := handler.get("type", "command")) != "command":
        raise ValueError(f"Berry runs commands and routines, and its type is {one_line(str(kind), 40)}")
    if handler.get("shell") == "powershell":
        raise ValueError("it is written for PowerShell")
    command, arguments, condition = handler.get("command"), handler.get("args"), handler.get("if") or ""
    if not (isinstance(command, str) and command.strip() and isinstance(condition, str)):
        raise ValueError("its `command`, and any `if`, must be text")
    if isinstance(arguments, list):
        command = " ".join(_word(str(word)) for word in (command, *arguments))
    if "\0" in command:
        raise ValueError("its command holds a null byte")
    if condition and not on.endswith("_tool"):
        raise ValueError("only a hook on a tool can have an `if`")
    timeout = handler.get("timeout") or 0
    if isinstance(timeout, str) and timeout.strip().isdecimal():
        timeout = int(timeout)
    if not isinstance(timeout, int | float) or not 0 <= timeout < math.inf:
        raise ValueError("its `timeout` must be a number of seconds")
    return Hook(
        on,
        str(file),
        command=well_formed(command),
        matcher="" if on in ("message", "turn_end") else _matcher(group.get("matcher") or ""),
        condition=well_formed(condition),
        timeout=min(timeout, LONGEST_TIMEOUT_SECONDS),
        unheeded=handler.get("async") is True and not handler.get("asyncRewake"),
        strict=handler.get("onFailure") == "block" and on in ("before_tool", "message"),
        plugin=str(plugin or ""),
    )


def _matcher(matcher: Json) -> str:
    if not isinstance(matcher, str):
        raise ValueError("its `matcher` must be text")
    try:
        re.compile("" if matcher == "*" else matcher)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"its matcher {one_line(matcher, 60)} is no regular expression ({error})") from None
    return well_formed(matcher)


def _word(text: str) -> str:
    """An argument for the shell, which fills in nothing but Claude Code's placeholders."""
    parts = filter(None, _PLACEHOLDER.split(text))
    return "".join(f'"{part}"' if _PLACEHOLDER.fullmatch(part) else shlex.quote(part) for part in parts) or "''"
