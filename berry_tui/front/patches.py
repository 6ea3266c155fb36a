"""Changes to files as text: a list with counts, and a patch in Git's form."""

import stat
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from berry_tui.protocol.review import FileChange, FileDiff, Hunk

_SIGNS = {"added": "A", "removed": "D", "changed": "M", "renamed": "R"}


def file_line(file: FileChange) -> str:
    counts = f"+{file.added:,} −{file.removed:,}" * bool(file.added or file.removed)
    remarks = ", ".join(filter(None, (file.note, "may be your own change" * file.unsure)))
    name = file.name + "/" * (file.kind == "folder")
    return "  ".join(filter(None, (f"{_SIGNS[file.status]} {name}", counts, remarks and f"({remarks})")))


def patch(diffs: Sequence[FileDiff], *, ids: bool = False) -> Iterator[str]:
    """Its lines, with their ends. What a patch cannot hold is said in lines that `git apply` passes over."""
    for diff in diffs:
        file, exact = diff.file, all(hunk.exact for hunk in diff.hunks)
        is_whole = bool(diff.hunks) or (file.kind != "folder" and (not file.note or file.note.startswith("mode")))
        if file.note or file.unsure or not (is_whole and exact):
            yield f"# {file_line(file)}\n"
        if file.former_path:
            yield from _rename_patch(file.former_path.lstrip("/"), file.path.lstrip("/"))
            continue
        for part in _parts(diff) if is_whole else ():
            yield from ("# " * (not exact) + line for line in _file_patch(part, ids))


def _rename_patch(old: str, new: str) -> Iterator[str]:
    yield f"diff --git {_quoted(f'a/{old}')} {_quoted(f'b/{new}')}\n"
    yield from ("similarity index 100%\n", f"rename from {_quoted(old)}\n", f"rename to {_quoted(new)}\n")


def _parts(diff: FileDiff) -> list[FileDiff]:
    """Git has no folders, and takes a change between a file and a link as a removal and an addition."""
    old, new = (0 if stat.S_ISDIR(mode) else mode for mode in diff.modes)
    if not (old and new) or stat.S_IFMT(old) == stat.S_IFMT(new):
        return [replace(diff, modes=(old, new))]

    def only(sign: str) -> list[Hunk]:
        kept = ((hunk, [sign + line[1:] for line in hunk.lines if line[0] in (sign, " ")]) for hunk in diff.hunks)
        return [replace(hunk, lines=lines) for hunk, lines in kept if lines]

    return [FileDiff(diff.file, only("-"), (old, 0)), FileDiff(diff.file, only("+"), (0, new))]


def _file_patch(diff: FileDiff, ids: bool) -> Iterator[str]:
    file, (old_mode, new_mode) = diff.file, diff.modes
    old, new = (_quoted(f"{side}/{file.path.lstrip('/')}") for side in "ab")
    yield f"diff --git {old} {new}\n"
    if not (old_mode and new_mode):
        yield f"{'new' if new_mode else 'deleted'} file mode {old_mode or new_mode:o}\n"
    elif old_mode != new_mode:
        yield from (f"old mode {old_mode:o}\n", f"new mode {new_mode:o}\n")
    if diff.hunks:
        yield from (f"--- {old if old_mode else '/dev/null'}\n", f"+++ {new if new_mode else '/dev/null'}\n")
    for hunk in diff.hunks:
        before, after = (sum(line[0] != sign for line in hunk.lines) for sign in "+-")
        ranges = f"-{hunk.old_start - (not before)},{before} +{hunk.new_start - (not after)},{after}"
        yield f"@@ {ranges} @@{f' hunk {hunk.id}' * ids}\n"
        for line in hunk.lines:
            yield from (line,) if line.endswith("\n") else (f"{line}\n", "\\ No newline at end of file\n")


def _quoted(path: str) -> str:
    if path.isprintable() and not {'"', "\\"} & set(path):
        return path
    plain = (
        one if one.isprintable() and one not in '"\\' else "".join(f"\\{b:03o}" for b in one.encode()) for one in path
    )
    return f'"{"".join(plain)}"'
