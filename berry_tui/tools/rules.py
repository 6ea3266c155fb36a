"""Deciding whether a tool call is allowed.

A rule is `TOOL`, `TOOL:SUBJECT` or, for that subject and nothing more, `TOOL:=SUBJECT`. The tool may be a glob.
Where a rule is doubtful, it denies more and allows less.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase

from berry_tui.base.failure import Failure
from berry_tui.base.names import as_typed
from berry_tui.base.text import one_line
from berry_tui.tools.tool import Access, AnyTool, Part, ToolContext
from berry_tui.tools.workspace import Guard, Place, touches_path, with_user_folder

EXACTLY = "="

_RULE = re.compile(r"[^:\s]+(:\s*\S.*)?", re.DOTALL)
_FILE_TOOLS = ("files.read", "files.list", "files.search", "files.write", "files.edit", "files.move", "files.delete")

_Touches = Callable[[str, str], bool]


def _rules_for(rules: Iterable[str], name: str) -> Iterator[tuple[str, str]]:
    """Each rule about a tool, with the subject that it is narrowed to, if any."""
    for rule in rules:
        pattern, _, subject = rule.partition(":")
        if fnmatchcase(name, pattern):
            yield rule, subject.lstrip()


def deny_rule(rule: str = "") -> str:
    """A deny rule as a message names it, with where to look for it."""
    return f"{f'the rule {rule!r}' if rule else 'a rule'} from config.toml or another client"


def denied_outright(rules: Iterable[str], name: str) -> str | None:
    """The rule that denies every use of a tool."""
    return next((rule for rule, subject in _rules_for(rules, name) if not subject), None)


def denied(rules: Iterable[str], tool: AnyTool, access: Access) -> str | None:
    """The rule that denies a call."""
    rules, names = tuple(rules), filter(None, (tool.name, access.denied_as))
    return next(filter(None, (denying(rules, name, tool.touches, access) for name in names)), None)


def denying(rules: Iterable[str], name: str, touches: _Touches, access: Access) -> str | None:
    """As `denied`, for a tool that is known by its name and its `touches`."""
    return next((rule for rule, subject in _rules_for(rules, name) if _concerns(subject, touches, access)), None)


def denies(guard: Guard, name: str, place: Place) -> bool:
    """Whether a rule keeps a file tool from a place."""
    return bool(denying(guard.scope.policy.deny, name, touches_path, _naming(guard, place)))


def denies_any_use(guard: Guard, place: Place) -> bool:
    """Whether a deny rule for any file tool names the place. A command may read it or write it."""
    subjects = {subject for name in _FILE_TOOLS for _, subject in _rules_for(guard.scope.policy.deny, name) if subject}
    return any(_concerns(subject, touches_path, _naming(guard, place)) for subject in subjects)


def withheld(guard: Guard, place: Place) -> bool:
    """Whether a file's content must not reach a model by any way but a `files.read` that has been allowed."""
    return place.secret or denies(guard, "files.read", place)


def _naming(guard: Guard, place: Place) -> Access:
    return Access(subject=place.subject, aliases=place.aliases, user_folder=guard.user_folder)


def _concerns(subject: str, touches: _Touches, access: Access) -> bool:
    subject, aliases = _expanded(subject.removeprefix(EXACTLY), access), access.aliases
    if access.parts is None:
        # Otherwise `*/build/*` would deny the whole of a workspace that lies under a folder called build.
        aliases = tuple(alias for alias in aliases if alias.startswith("/") == subject.startswith("/"))
    return not subject or any(_touches(subject, touches, name) for name in (access.subject, *aliases))


def _touches(subject: str, touches: _Touches, name: str) -> bool:
    if touches(subject, name):
        return True
    if "*" not in subject:
        return False
    start = subject.rstrip(" /:*")
    return fnmatchcase(as_typed(name).lower(), as_typed(subject).lower()) or (bool(start) and touches(start, name))


def _expanded(subject: str, access: Access) -> str:
    return with_user_folder(subject, access.user_folder) if access.user_folder else subject


def allows(context: ToolContext, rules: Iterable[str], tool: AnyTool, access: Access) -> bool:
    """Give it all the rules at once, since each part of a shell line may be allowed by another."""
    rules = tuple(rules)
    if access.second and not allows(context, rules, tool, access.second):
        return False
    return any(_reaches(context, tool, access, subject) for subject in allowing(rules, tool, access))


def check_kept_to(context: ToolContext, tool: AnyTool, access: Access) -> None:
    """Refuse a call that goes past what its routine is narrowed to."""
    rules = [rule for rule, _ in _rules_for(context.scope.policy.only, tool.name)]
    if rules and not allows(context, rules, tool, access):
        subjects = ", ".join(rule.partition(":")[2].removeprefix(EXACTLY) for rule in rules)
        raise Failure("denied", f"This agent's file lets it use {tool.name} only for: {subjects}.")


def _reaches(context: ToolContext, tool: AnyTool, access: Access, subject: str) -> bool:
    """A grant for an ordinary folder stops at a guarded place inside it, such as Berry's home."""
    if not (access.guarded and tool.name.startswith("files.")) or subject.removeprefix(EXACTLY) == access.subject:
        return True
    guard = Guard.of(context)
    named, reached = guard.locate(subject), guard.locate(access.aliases[0] if access.aliases else access.subject)
    homes = [folder.resolve() for folder in context.home]
    return (
        bool(named.guards_writing)
        and (named.secret or not reached.secret)
        and all(named.path.is_relative_to(home) for home in homes if reached.path.is_relative_to(home))
    )


def allowing(rules: Iterable[str], tool: AnyTool, access: Access) -> Iterator[str]:
    """The subject of each rule that allows a call; "" for a rule about the whole tool.

    If several rules allow the parts of a shell line between them, the subject is that line.
    """
    subjects = []
    for rule, subject in _rules_for(rules, tool.name):
        if tool.by_name_only and rule.partition(":")[0] != tool.name:
            continue
        if ":" not in rule:
            if not access.guarded:
                yield ""
        elif subject and _names_family(rule, tool):
            subjects.append(subject)
    yield from (subject for subject in subjects if _covers(subject, tool, access))
    if access.parts and all(any(_covers_part(one, tool, part) for one in subjects) for part in access.parts):
        yield access.subject


def _names_family(rule: str, tool: AnyTool) -> bool:
    """A subject means something to one kind of tool: `*:docs` is no grant to run a program called docs."""
    return rule.partition(":")[0].partition(".")[0] == tool.name.partition(".")[0]


def _covers(subject: str, tool: AnyTool, access: Access) -> bool:
    if subject.startswith(EXACTLY) or access.parts is not None:
        return subject.removeprefix(EXACTLY) == access.subject != ""
    # A guarded subject must be named, and the whole workspace or disk is no name.
    return bool(subject.strip("./") or not access.guarded) and tool.covers(_expanded(subject, access), access.subject)


def _covers_part(subject: str, tool: AnyTool, part: Part) -> bool:
    if subject.removeprefix(EXACTLY) == part.exactly:
        return True
    if subject.startswith(EXACTLY) or part.least is None:
        return False
    return tool.covers(subject, part.subject) and tool.covers(part.least, subject)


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
