"""Whether a merge may happen unasked: just when the file tools could make each of its changes unasked."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath

from berry_tui.base.failure import Failure
from berry_tui.tools.changes import file_diff
from berry_tui.tools.copies.base import Content
from berry_tui.tools.copies.planning import Change
from berry_tui.tools.copies.wording import counted, files_of, listed
from berry_tui.tools.edits import MOST_DIFF_CHARACTERS
from berry_tui.tools.files import access_to
from berry_tui.tools.rules import allows, denied_outright, denies, deny_rule, withheld
from berry_tui.tools.tool import Access, AnyTool, ToolContext
from berry_tui.tools.tracking.merging import is_binary
from berry_tui.tools.workspace import Guard, Place

_WRITE, _EDIT, _MOVE, _DELETE = (f"files.{verb}" for verb in ("write", "edit", "move", "delete"))


def access_for(
    context: ToolContext, tools: Mapping[str, AnyTool], rules: Sequence[str], changes: Sequence[Change], stamp: str
) -> Access:
    """It fails if a rule denies one of the changes. `stamp` tells this merge from any other."""
    guard, asks, guarded = Guard.of(context), False, []
    places = {change.path: guard.locate(f"./{change.path}", follow=False) for change in changes}
    holders = {str(folder) for path in places for folder in PurePath(path).parents}
    moved = {change.before for change in changes if not change.after} & {c.after for c in changes if not c.before}
    for path, before, after in changes:
        place = places[path]
        names = [_EDIT, _WRITE] if before and after else [_WRITE] if after else [_DELETE]
        names += [_MOVE] * ((before or after) in moved and not (before and after))
        usable = _usable(guard, place, names)
        # Folders come and go with their files, which are judged.
        if all(not side or side.kind == "folder" for side in (before, after)) and path in holders:
            continue
        access = access_to(guard, place, "change", place.guards_writing)
        if not any(allows(context, rules, tools[name], access) for name in usable):
            asks = True
            guarded += [f"{place.subject} ({place.guards_writing})"] * access.guarded
    summary = f"merge its changes to {counted(files_of(changes))} into the folder"
    summary += f", with {listed(guarded, 5)}" if guarded else ""
    subject = f"this merge ({stamp[:12]})" if guarded else ""
    return Access(
        asks,
        subject,
        bool(guarded),
        summary,
        _diff(guard, places, changes),
        "diff",
    )


def _usable(guard: Guard, place: Place, names: list[str]) -> list[str]:
    """Those of the tools that are not denied altogether. A rule that names the path keeps every tool from it."""
    deny = guard.scope.policy.deny
    usable = [name for name in names if not denied_outright(deny, name)]
    narrowed = (name for name in (*names, _WRITE, _EDIT) if not denied_outright(deny, name))
    if name := next((name for name in narrowed if denies(guard, name, place)), None if usable else names[0]):
        raise Failure("denied", f"{name} is denied for {place.subject} by {deny_rule()}.")
    return usable


def _diff(guard: Guard, places: Mapping[str, Place], changes: Sequence[Change]) -> str:
    """Guarded files come first, so that they are shown however long the rest is."""
    files = set(files_of(changes))
    shown = sorted((one for one in changes if one.path in files), key=lambda one: one.path)
    shown.sort(key=lambda one: not places[one.path].guards_writing)
    parts, size = [], 0
    for count, (path, before, after) in enumerate(shown):
        if size > MOST_DIFF_CHARACTERS:
            parts.append(f"… and {listed([one.path for one in shown[count:]])}\n")
            break
        place = places[path]
        with_mode = bool(before and after and before.mode != after.mode)
        old, new = (_shown(side, hidden=withheld(guard, place), with_mode=with_mode) for side in (before, after))
        parts.append(file_diff(place, old, new))
        size += len(parts[-1])
    return "".join(parts)


def _shown(content: Content | None, *, hidden: bool, with_mode: bool) -> bytes | None:
    if not content or content.kind == "folder":
        return None
    if content.kind == "link":
        return b"(a link to " + content.data + b")\n"
    mode = f"(mode {content.mode:o})\n".encode() * with_mode
    if hidden or is_binary(content.data):
        return mode + f"({len(content.data):,} bytes, not shown)\n".encode()
    return mode + content.data
