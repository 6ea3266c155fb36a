"""Deciding whether a tool call is allowed, without I/O. A rule is `TOOL` or `TOOL:SUBJECT`; the tool may be a glob."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from berry_tui.tools.tool import Access, Tool


def denies_outright(rules: Iterable[str], name: str) -> str | None:
    """The rule that denies every use of a tool."""
    return next((rule for rule in rules if ":" not in rule and fnmatchcase(name, rule)), None)


def matching_rule(rules: Iterable[str], tool: Tool, access: Access, *, narrowed_only: bool = False) -> str | None:
    for rule in rules:
        pattern, narrowed, subject = rule.partition(":")
        if fnmatchcase(tool.name, pattern) and (
            tool.covers(subject, access.subject) if narrowed else not narrowed_only
        ):
            return rule
    return None


def narrow_rule(tool: Tool, access: Access) -> str:
    return f"{tool.name}:{access.subject}" if access.subject else tool.name
