"""Deciding whether a tool call is allowed, without I/O. A rule is `TOOL` or `TOOL:SUBJECT`; the tool may be a glob."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from berry_tui.tools.tool import Access, Tool


def _rules_for(rules: Iterable[str], name: str) -> Iterator[tuple[str, str]]:
    """Each rule about a tool, with the subject that it is narrowed to, if any."""
    for rule in rules:
        pattern, _, subject = rule.partition(":")
        if fnmatchcase(name, pattern):
            yield rule, subject


def denied_outright(rules: Iterable[str], name: str) -> str | None:
    """The rule that denies every use of a tool."""
    return next((rule for rule, subject in _rules_for(rules, name) if not subject), None)


def denied(rules: Iterable[str], tool: Tool, access: Access) -> str | None:
    found = _rules_for(rules, tool.name)
    return next((rule for rule, subject in found if not subject or tool.touches(subject, access.subject)), None)


def allowed(rules: Iterable[str], tool: Tool, access: Access) -> bool:
    """A guarded subject must be named: neither the tool alone nor the whole workspace is enough."""
    return any(
        not subject or tool.covers(subject, access.subject)
        for _, subject in _rules_for(rules, tool.name)
        if subject.strip("./") or not access.guarded
    )


def narrow_rule(tool: Tool, access: Access) -> str:
    return f"{tool.name}:{access.subject}" if access.subject else tool.name
