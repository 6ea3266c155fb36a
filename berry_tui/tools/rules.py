"""Deciding whether a tool call is allowed.

A rule is `TOOL`, `TOOL:SUBJECT` or, for that subject and nothing more, `TOOL:=SUBJECT`. The tool may be a glob.
Where a rule is doubtful, it denies more and allows less.
"""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from os.path import expanduser

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.tools.tool import Access, AnyTool, ToolContext
from berry_tui.tools.workspace import locate

EXACTLY = "="

_RULE = re.compile(r"[^:\s]+(:\s*\S.*)?", re.DOTALL)


def _rules_for(rules: Iterable[str], name: str) -> Iterator[tuple[str, str]]:
    """Each rule about a tool, with the subject that it is narrowed to, if any."""
    for rule in rules:
        pattern, _, subject = rule.partition(":")
        if fnmatchcase(name, pattern):
            yield rule, subject.lstrip()


def denied_outright(rules: Iterable[str], name: str) -> str | None:
    """The rule that denies every use of a tool."""
    return next((rule for rule, subject in _rules_for(rules, name) if not subject), None)


def denied(rules: Iterable[str], tool: AnyTool, access: Access) -> str | None:
    return next((rule for rule, subject in _rules_for(rules, tool.name) if _concerns(subject, tool, access)), None)


def _concerns(subject: str, tool: AnyTool, access: Access) -> bool:
    subject = subject.removeprefix(EXACTLY)
    subject = expanduser(subject) if access.aliases and subject.startswith("~/") else subject  # noqa: PTH111
    # Otherwise `*/build/*` would deny the whole of a workspace that lies under a folder called build.
    aliases = (alias for alias in access.aliases if alias.startswith("/") == subject.startswith("/"))
    return not subject or any(_touches(subject, tool, name) for name in (access.subject, *aliases))


def _touches(subject: str, tool: AnyTool, name: str) -> bool:
    if tool.touches(subject, name):
        return True
    if "*" not in subject:
        return False
    start = subject.rstrip(" /:*")
    return fnmatchcase(name.lower(), subject.lower()) or (bool(start) and tool.touches(start, name))


def allows(context: ToolContext, rules: Iterable[str], tool: AnyTool, access: Access) -> bool:
    return any(_reaches(context, tool, access, subject) for subject in allowing(rules, tool, access))


def _reaches(context: ToolContext, tool: AnyTool, access: Access, subject: str) -> bool:
    """A grant for an ordinary folder stops at a guarded place inside it, such as Berry's home."""
    if not (access.guarded and tool.name.startswith("files.")) or subject.removeprefix(EXACTLY) == access.subject:
        return True
    named, reached = locate(context, subject), locate(context, access.subject).path
    homes = [folder.resolve() for folder in context.home]
    return bool(named.guards_writing) and all(
        named.path.is_relative_to(home) for home in homes if reached.is_relative_to(home)
    )


def allowing(rules: Iterable[str], tool: AnyTool, access: Access) -> Iterator[str]:
    """The subject of each rule that allows a call; "" for a rule about the whole tool."""
    for rule, subject in _rules_for(rules, tool.name):
        if ":" not in rule:
            if not access.guarded:
                yield ""
        elif subject and _names_family(rule, tool) and _covers(subject, tool, access):
            yield subject


def _names_family(rule: str, tool: AnyTool) -> bool:
    """A subject means something to one kind of tool: `*:docs` is no grant to run a program called docs."""
    return rule.partition(":")[0].partition(".")[0] == tool.name.partition(".")[0]


def _covers(subject: str, tool: AnyTool, access: Access) -> bool:
    if subject.startswith(EXACTLY):
        return subject[1:] == access.subject != ""
    # A guarded subject must be named, and the whole workspace or disk is no name.
    return bool(subject.strip("./") or not access.guarded) and tool.covers(subject, access.subject)


def check_rule(rule: str) -> None:
    """Refuse a grant that would not do what its writer means."""
    pattern, _, subject = rule.partition(":")
    if not _RULE.fullmatch(rule):
        fix = "Write TOOL or TOOL:SUBJECT, such as files.edit:docs/"
    elif subject.rstrip().endswith("*") and not subject.startswith(EXACTLY):
        fix = "A folder or a command's first words cover what follows; leave out the *"
    elif subject and "*" in pattern.partition(".")[0]:
        fix = "Name the tool that the subject is for"
    else:
        return
    raise Failure("usage", f"{one_line(rule, 80)!r} cannot be granted. {fix}.")
