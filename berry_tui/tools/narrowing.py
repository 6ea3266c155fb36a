"""The grant to offer for a call: wide enough to spare the next question, and no wider than its label says."""

from os.path import commonpath
from pathlib import PurePath
from typing import NamedTuple

from berry_tui.base.patterns import lazy_pattern
from berry_tui.base.text import one_line
from berry_tui.tools.rules import EXACTLY, allowing
from berry_tui.tools.tool import Access, AnyTool

_RUNNER = lazy_pattern(r"(?:(?:uv|poetry|pdm|hatch) run|(?:bundle|pnpm) exec|npx|(?:\S*/)?python[\d.]* -m) ")
_PREFIX = lazy_pattern(
    r"(?:npm|pnpm|yarn|bun) (?:run [\w:.-]+|test|build|lint)"
    r"|git (?:status|diff|log|show|blame|add|commit|ls-files)"
    r"|(?:cargo|go|dotnet|swift|mix|zig) (?:test|build|check|clippy|fmt|vet)"
    r"|(?:make|just|mvn|gradle|\./gradlew) [a-z][\w:-]*"
    r"|(?:[\w./-]*/)?(?:pytest|unittest|mypy|pyright|ruff|eslint|prettier|tsc|jest|vitest|rspec)|ls|pwd|wc"
)
"""Commands whose further words do not make them something else. `rm build` or `python` would be no such prefix."""


class Narrowing(NamedTuple):
    rule: str
    label: str


def narrowing(tool: AnyTool, access: Access) -> Narrowing:
    subject, label = access.subject, one_line(access.subject, 60)
    if not subject:
        return Narrowing(tool.name, tool.name)
    if tool.name == "process.write":
        return Narrowing(f"{tool.name}:{EXACTLY}{subject}", f"anything typed into {label}")
    if tool.name.startswith("process.") and tool.name != "process.network":
        prefix = _command_prefix(access.parts[0].subject if access.parts else subject)
        if prefix and any(allowing([rule := f"{tool.name}:{prefix}"], tool, access)):
            return Narrowing(rule, f"commands that start with {prefix}")
        return Narrowing(f"{tool.name}:{EXACTLY}{subject}", "exactly this command")
    if tool.name.startswith("files."):
        if access.second and not access.guarded:
            # A grant for one end of a move would spare no question.
            if not (shared := commonpath([PurePath(one.subject).parent for one in (access, access.second)])):
                return Narrowing(tool.name, "ordinary files in the workspace")
            subject, label = f"{shared}/", f"files in {one_line(shared, 59)}/"
        elif not access.guarded and "/" in subject:
            subject = f"{PurePath(subject).parent}/"
            label = f"files in {one_line(subject, 60)}"
        if subject[0] in f"~{EXACTLY}" or subject[0].isspace():
            subject = f"./{subject}"
    return Narrowing(f"{tool.name}:{subject}", label)


def _command_prefix(command: str) -> str:
    runner = _RUNNER.match(command)
    found = _PREFIX.match(command, runner.end() if runner else 0)
    return command[: found.end()] if found else ""
