"""Changes to files as text: a list with counts, and a patch in Git's form."""

from collections.abc import Iterator, Sequence

from berry_tui.protocol.review import FileChange, FileDiff, shown_path

_SIGNS = {"added": "A", "removed": "D", "changed": "M"}


def file_line(file: FileChange) -> str:
    counts = f"+{file.added:,} −{file.removed:,}" * bool(file.added or file.removed)
    remarks = ", ".join(filter(None, (file.note, "may be your own change" * file.unsure)))
    name = shown_path(file.path) + "/" * (file.kind == "folder")
    return "  ".join(filter(None, (f"{_SIGNS[file.status]} {name}", counts, remarks and f"({remarks})")))


def patch(diffs: Sequence[FileDiff], *, ids: bool = False) -> Iterator[str]:
    """Its lines, with their ends. What a patch cannot hold is said in lines that `git apply` passes over."""
    for diff in diffs:
        file, (old_mode, new_mode) = diff.file, diff.modes
        is_whole = file.kind != "folder" and (diff.hunks or not file.note or file.note.startswith("mode"))
        if file.note or file.unsure or not is_whole:
            yield f"# {file_line(file)}\n"
        if not is_whole:
            continue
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
