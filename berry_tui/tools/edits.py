"""Showing the difference that an edit makes. Nothing here touches the disk."""

import re
from collections.abc import Sequence

from berry_tui.base.masking import without_cut_key

_CONTEXT_LINES = 3
_MOST_COMPARED_LINES = 2000
MOST_DIFF_CHARACTERS = 200_000
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_HUNK_START = re.compile(r"(?<=[-+])\d+")


def unified_diff(
    before: str | None, after: str | None, name: str, most: int = MOST_DIFF_CHARACTERS, *, bare: bool = False
) -> str:
    """A `bare` diff has no lines around the changed ones."""
    import difflib

    old, new = _LINE.findall(before or ""), _LINE.findall(after or "")
    # Comparing can take quadratic time, so only the part between the first and the last change is compared.
    start = max(shared_start(old, new) - _CONTEXT_LINES, 0)
    old, new = old[start:], new[start:]
    same_end = min(shared_start(old[::-1], new[::-1]), min(len(old), len(new)) - shared_start(old, new))
    end = max(same_end - _CONTEXT_LINES, 0)
    old, new = old[: len(old) - end], new[: len(new) - end]
    if min(len(old), len(new)) > _MOST_COMPARED_LINES:
        hunks = [f"@@ -1,{len(old)} +1,{len(new)} @@\n", *("-" + line for line in old), *("+" + line for line in new)]
    else:
        hunks = list(difflib.unified_diff(old, new, n=0 if bare else _CONTEXT_LINES))[2:]

    parts = ["--- /dev/null\n" if before is None else f"--- a/{name}\n"]
    parts.append("+++ /dev/null\n" if after is None else f"+++ b/{name}\n")
    for line in hunks:
        if line.startswith("@@"):
            line = _HUNK_START.sub(lambda number: str(int(number[0]) + start), line)
        parts.append(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n")
    diff = "".join(parts)
    if (rest := len(diff) - most) > 0:
        return f"{without_cut_key(diff[:most], end=True)}\n… and {rest:,} more characters of changes\n"
    return diff


def shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    """How many lines, or characters, at the start are the same."""
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(old), len(new)))
