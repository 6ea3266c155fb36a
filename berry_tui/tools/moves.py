"""The tools that move and delete files and folders. They act on a link itself, never on what it leads to."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.names import as_seen, unescaped
from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject
from berry_tui.tools import disk
from berry_tui.tools.changes import call_key, check_unchanged, file_diff, fingerprints
from berry_tui.tools.files import access_to, path_input
from berry_tui.tools.rules import denies, deny_rule, withheld
from berry_tui.tools.tool import Access, HostTool, Tool, ToolContext
from berry_tui.tools.workspace import Guard, Place, covers_path, touches_path

MOST_FILES = 5000

_LISTED_FILES = 200


class _Job(NamedTuple):
    """A move or, with no `target`, a deletion."""

    source: Place
    target: Place | None

    @property
    def verb(self) -> str:
        return "move" if self.target else "delete"

    @property
    def places(self) -> tuple[Place, ...]:
        return (self.source, self.target) if self.target else (self.source,)


def _job(guard: Guard, input: JsonObject) -> _Job:
    given, meant = input["path"], guard.meant(input["path"])
    # A name that is visibly another's is only suggested.
    is_same = as_seen(well_formed(Path(meant).name)) == as_seen(well_formed(unescaped(Path(given).name)))
    source = guard.locate(meant if is_same else given, follow=False)
    if (to := input.get("to")) is None:
        return _Job(source, None)
    folder = guard.resolve(to)
    into = to.endswith("/") or (folder.is_dir() and not _differs_in_case(source.path, folder))
    return _Job(source, guard.locate(f"{to}/{source.path.name}" if into else to, follow=False))


def _differs_in_case(source: Path, target: Path) -> bool:
    """Whether these are two spellings of one name, on a disk that ignores case."""
    with suppress(OSError):
        is_one = os.path.samestat(source.lstat(), target.lstat()) and source.parent == target.parent
        return is_one and target.name not in (path.name for path in target.parent.iterdir())
    return False


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()) if _is_folder(folder) else ():
        yield path
        yield from _under(path)


def _check_rules(guard: Guard, job: _Job, place: Place, *, is_source: bool) -> None:
    """What may not be written may not be moved or deleted, and what may not be read may not get another name."""
    names = [f"files.{job.verb}", "files.write", "files.edit", *["files.read"] * (is_source and bool(job.target))]
    if name := next((name for name in names if denies(guard, name, place)), None):
        raise Failure("denied", f"Cannot {job.verb} that: {deny_rule()} denies {name} for {place.subject}.")


def _survey(guard: Guard, job: _Job, input: JsonObject, seen: str) -> list[Path]:
    """Fail unless the job can be done. Gives all that the source holds, if it is a folder."""
    source, target = job
    source.path.lstat()
    if guard.workspace.is_relative_to(source.path):
        raise Failure("invalid_input", f"Cannot {job.verb} {source.subject}: the workspace would go with it.")
    if target and target.path.is_relative_to(source.path):
        raise Failure("invalid_input", f"Cannot move {source.subject} to itself, or into itself.")
    if target and os.path.lexists(target.path) and not _differs_in_case(source.path, target.path):
        raise Failure("conflict", f"{target.subject} exists already. Choose another name, or delete that first.")
    if not target and (content := disk.small_content(source.path)) is not None:
        check_unchanged(source, content, seen)
        disk.check_writable(source.path)
    inside = list(islice(_under(source.path), MOST_FILES + 1))
    if inside and not (target or input.get("recursive")):
        raise Failure(
            "not_a_file", f"{source.subject} is a folder that is not empty. Set `recursive` to delete it all."
        )
    if len(inside) > MOST_FILES:
        raise Failure("too_large", f"{source.subject} holds over {MOST_FILES:,} files. Use a command to {job.verb} it.")
    for path in inside:
        for top in job.places:
            place = guard.locate(str(top.path / path.relative_to(source.path)), follow=False)
            _check_rules(guard, job, place, is_source=top is source)
            if place.guards_writing != top.guards_writing or not covers_path(top.subject, place.subject):
                raise Failure(
                    "guarded",
                    f"That would include {place.subject} ({place.guards_writing}), which needs permission of its "
                    f"own. First {job.verb} that alone.",
                )
    return inside


def _stamp(job: _Job, inside: list[Path]) -> str:
    """Stands for what the person is shown: the places and, for a deletion, the state of all that would be lost."""
    stats = [] if job.target else [(path, path.lstat()) for path in (job.source.path, *inside)]
    states = [(path, stat.st_size, stat.st_mtime_ns) for path, stat in stats]
    return disk.fingerprint(ascii(([place.path for place in job.places], states)).encode())


def _files(inside: list[Path]) -> list[Path]:
    return [path for path in inside if not _is_folder(path)]


def _detail(guard: Guard, job: _Job, inside: list[Path]) -> tuple[str, str]:
    source = job.source
    if files := _files(inside):
        names = [well_formed(str(path.relative_to(source.path.parent))) for path in files[:_LISTED_FILES]]
        return "\n".join(names + [f"… and {len(files) - len(names):,} more"] * (len(files) > len(names))), ""
    if (
        not (job.target or withheld(guard, source))
        and (content := disk.small_content(source.path))
        and b"\0" not in content
    ):
        return file_diff(source, content, None), "diff"
    return "", ""


def _preview(context: ToolContext, input: JsonObject, seen: str) -> Access:
    job = _job(guard := Guard.of(context), input)
    for place in job.places:
        _check_rules(guard, job, place, is_source=place is job.source)
    stamp = ""
    try:
        with disk.explained(job.verb, job.source):
            inside = _survey(guard, job, input, seen)
            stamp, (detail, language) = _stamp(job, inside), _detail(guard, job, inside)
    except Failure as failure:
        # Failing unasked would tell the caller about a place that it may not look at.
        if not any(place.guards_reading for place in job.places):
            raise
        detail, language = failure.message, ""
    fingerprints(context, "shown")[call_key(input)] = stamp
    ends = [replace(access_to(guard, place, "", place.guards_writing), asks=True) for place in job.places]
    what = "the folder " * _is_folder(job.source.path) + " to ".join(end.summary.strip() for end in ends)
    first, *second = sorted(ends, key=lambda end: not end.guarded)
    summary = f"{job.verb} {what}"
    return replace(first, summary=summary, detail=detail, detail_language=language, second=next(iter(second), None))


def _carry_out(context: ToolContext, input: JsonObject, seen: str, shown: str | None) -> tuple[_Job, int]:
    source, target = job = _job(guard := Guard.of(context), input)
    with disk.changing, disk.explained(job.verb, source):
        inside = _survey(guard, job, input, seen)
        if shown not in (None, _stamp(job, inside)):
            raise Failure("conflict", f"{source.subject} changed while this waited to be allowed. Look at it again.")
        count = len(_files(inside)) if _is_folder(source.path) else 1
        if target:
            target.path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source.path, target.path)
        elif _is_folder(source.path):
            shutil.rmtree(source.path)
        else:
            source.path.unlink()
    return job, count


async def _seen(context: ToolContext, input: JsonObject) -> str:
    return await context.last_seen(_job(Guard.of(context), input).source.path)


async def _access(context: ToolContext, input: JsonObject) -> Access:
    return await asyncio.to_thread(_preview, context, input, await _seen(context, input))


async def _act(context: ToolContext, input: JsonObject) -> JsonObject:
    shown, seen = fingerprints(context, "shown").pop(call_key(input), None), await _seen(context, input)
    (source, target), count = await disk.to_its_end(lambda: _carry_out(context, input, seen, shown))
    context.saw(source.path, "")
    if not target:
        return {"path": source.subject, "files": count}
    context.saw(target.path, seen)
    return {"path": source.subject, "to": target.subject, "files": count}


def _paths(context: ToolContext, input: JsonObject) -> tuple[str, ...]:
    try:
        return tuple(str(place.path) for place in _job(Guard.of(context), input).places)
    except Failure:
        return ()


def _tool(name: str, description: str, input: JsonObject) -> HostTool:
    return Tool(
        name=name,
        description=description,
        input=input,
        act=_act,
        effect="outside",
        access=_access,
        covers=covers_path,
        touches=touches_path,
        writes=_paths,
    )


MOVING_TOOLS = (
    _tool(
        "files.move",
        "Move or rename a file or folder.",
        path_input(["path", "to"], to={"type": "string", "minLength": 1, "maxLength": 4096}),
    ),
    _tool(
        "files.delete",
        "Delete a file or, with `recursive`, a folder.",
        path_input(["path"], recursive={"type": "boolean"}),
    ),
)
