"""A call to one of Berry's tools, as a command that was written for Claude Code knows it."""

import re
import shlex
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import NamedTuple

from berry_tui.base.values import Json, JsonObject

_FIELDS: dict[str, dict[str, str]] = {
    "Bash": {"command": "command"},
    "Read": {"path": "file_path", "offset": "offset", "limit": "limit"},
    "Write": {"path": "file_path", "content": "content"},
    "Edit": {"path": "file_path", "old": "old_string", "new": "new_string", "replace_all": "replace_all"},
    "Grep": {"pattern": "pattern", "path": "path", "glob": "glob", "ignore_case": "-i", "context": "-C"},
    "Glob": {"glob": "pattern", "path": "path"},
    "LS": {"path": "path"},
    "WebFetch": {"url": "url"},
    "WebSearch": {"query": "query"},
    "Skill": {"name": "skill"},
}
"""For each of its tools, what it calls the fields of Berry's."""
_NAMES = {
    "process.run": "Bash",
    "process.start": "Bash",
    "files.read": "Read",
    "files.write": "Write",
    "files.edit": "Edit",
    "files.search": "Grep",
    "files.list": "LS",
    "web.fetch": "WebFetch",
    "web.search": "WebSearch",
    "runtime.skills.load": "Skill",
    "runtime.user.request": "AskUserQuestion",
}
_AS_COMMANDS = ("files.move", "files.delete", "process.write")
"""Claude Code does these through its shell, so that is where a guard looks for them."""
_EDITING = ("Edit", "Write", "MultiEdit")


class Seen(NamedTuple):
    names: tuple[str, ...]
    """Claude Code's names for the tool. A hook is told the first one that its matcher accepts."""
    input: Json


def as_seen(tool: str, input: Json, whole_path: Callable[[str], str]) -> Seen:
    if tool.startswith("mcp."):
        return Seen(("__".join(tool.split(".", 2)),), input or {})
    if tool in _AS_COMMANDS:
        return Seen(("Bash",), {"command": _as_command(tool, input)})
    if not (fields := _FIELDS.get(name := _name(tool, input))):
        return Seen((name,), input)
    given = input | ({"path": whole_path(input["path"])} if "path" in input else {})
    seen = _renamed(given, fields)
    if name == "Bash":
        seen["run_in_background"] = tool == "process.start"
        seen |= {"timeout": round(input["timeout"] * 1000)} if "timeout" in input else {}
    elif name == "Grep":
        seen["output_mode"] = "files_with_matches" if input.get("files_only") else "content"
    elif name == "Edit" and input.get("edits"):
        edits = [_renamed(one, fields) for one in (input, *input["edits"]) if one.get("old") or one.get("new")]
        # A guard that knows only single edits must see all the text too.
        seen |= {key: "\n".join(one.get(key, "") for one in edits) for key in ("old_string", "new_string")}
        return Seen((name, "MultiEdit"), seen | {"edits": edits})
    return Seen((name,), seen)


def _name(tool: str, input: Json) -> str:
    return "Glob" if tool == "files.search" and "pattern" not in input else _NAMES.get(tool, tool)


def _renamed(input: JsonObject, fields: dict[str, str]) -> JsonObject:
    return {theirs: input[ours] for ours, theirs in fields.items() if ours in input}


def _as_command(tool: str, input: JsonObject) -> str:
    if tool == "files.move":
        return shlex.join(["mv", input["path"], input["to"]])
    if tool == "files.delete":
        return shlex.join(["rm", *["-rf"] * bool(input.get("recursive")), input["path"]])
    return str(input.get("text", ""))


def updated(tool: str, input: Json, seen: Seen, update: JsonObject) -> JsonObject | None:
    """Berry's input with the changes of an `updatedInput`, or None if they cannot be carried over."""
    if not (fields := _FIELDS.get(_name(tool, input))) and tool not in _AS_COMMANDS:
        return update
    changed = {key: value for key, value in update.items() if value != seen.input.get(key)}
    ours = {key: changed[theirs] for key, theirs in (fields or {}).items() if theirs in changed}
    if changed and (not fields or input.get("edits")):
        return None
    return {**input, **ours}


def response(tool: str, seen: Seen, result: Json) -> Json:
    """Berry's result, with the fields that such a command looks for."""
    if not isinstance(result, dict) or tool.startswith("mcp."):
        return result
    if seen.names[0] == "Bash":
        output = result.get("output", "")
        return result | {"stdout": output, "stderr": "", "interrupted": False, "exit_code": result.get("exit", 0)}
    if seen.names[0] in _EDITING:
        return result | {"filePath": seen.input["file_path"], "success": True}
    return result


def matched(matcher: str, names: tuple[str, ...]) -> str:
    """The first name that a matcher takes, or "". Plain names must match whole, and a regular expression need not."""
    if matcher in ("", "*"):
        return names[0]
    if re.fullmatch(r"[\w|, -]+", matcher):
        return next((name for name in names if name in re.split(r"\s*[|,]\s*", matcher.strip())), "")
    return next((name for name in names if re.search(matcher, name)), "")


def meets(condition: str, seen: Seen) -> bool:
    """Whether a call fits an `if`, such as `Bash(git push *)` or `Edit(*.ts)`. In doubt it does."""
    tool, _, pattern = condition.strip().removesuffix(")").partition("(")
    if not (tool in seen.names or (tool == "Edit" and seen.names[0] in _EDITING)):
        return False
    if not (pattern and isinstance(seen.input, dict)):
        return True
    if seen.names[0] == "Bash":
        words = re.findall(r"[^\s;&|()`]+", seen.input["command"])
        pattern = re.sub(r"[: ]\*$", "*", pattern) if pattern.endswith("*") else f"{pattern}*"
        return fnmatchcase(" " + " ".join(words), f"* {pattern}")
    if path := seen.input.get("file_path"):
        return fnmatchcase(path, "*/" + re.sub(r"^[.~]?/+|\*\*/", lambda found: "*" * ("*" in found[0]), pattern))
    return True
