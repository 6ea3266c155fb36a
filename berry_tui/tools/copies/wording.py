"""What a task and its caller are told of a copy."""

from collections.abc import Sequence

from berry_tui.base.text import one_line, well_formed
from berry_tui.tools.copies.places import Copy
from berry_tui.tools.copies.planning import Change, Plan

LISTED = 20


def listed(items: Sequence[str], most: int = LISTED) -> str:
    names = ", ".join(one_line(well_formed(item), 400) for item in items[:most])
    return f"{names} and {len(items) - most:,} more" if len(items) > most else names


def files_of(changes: Sequence[Change]) -> list[str]:
    """The paths of the changes, without folders unless there is nothing else."""
    files = [path for path, *sides in changes if any(side and side.kind != "folder" for side in sides)]
    return sorted(files or (f"{change.path}/" for change in changes))


def counted(files: Sequence[str]) -> str:
    return listed(files) if len(files) == 1 else f"{len(files):,} files"


def conflicts(plan: Plan) -> str:
    by_reason: dict[str, list[str]] = {}
    for path, reason in plan.conflicts.items():
        by_reason.setdefault(reason, []).append(path)
    return "; ".join(f"{listed(paths)} ({reason})" for reason, paths in list(by_reason.items())[:LISTED])


def _set_aside(copy: Copy, plan: Plan) -> str:
    if not plan.left_out:
        return ""
    kept = copy.beside("unmerged").folder
    where = f"; the copy's is in {kept}" if any((kept / path).exists() for path in plan.left_out) else ""
    return f" The folder's version of {listed(list(plan.left_out))} stays{where}."


def merged(copy: Copy, plan: Plan, *, committed: bool) -> str:
    files = files_of(plan.changes)
    text = f"Merged {counted(files)} into the folder" if files else "It changed no file in the folder"
    text += f": {listed(files)}." if len(files) > 1 else "."
    return text + _set_aside(copy, plan) + " Its commits were not kept, only their changes." * committed


def carried(copy: Copy, plan: Plan) -> str:
    text = "Your copy now has the folder's latest changes as well as your own."
    if not plan.conflicts:
        return text
    advice = "Settle each, remove any conflict markers, and test again."
    return f"{text} They conflict in {conflicts(plan)}.{_set_aside(copy, plan)} {advice}"
