"""Replacing a piece of text, and showing the difference. Nothing here touches the disk."""

import re
from itertools import islice

from berry_tui.base.failure import Failure
from berry_tui.base.masking import without_cut_key
from berry_tui.base.text import nearest, one_line

_CONTEXT_LINES = 3
_MOST_COMPARED_LINES = 2000
MOST_DIFF_CHARACTERS = 200_000
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_HUNK_START = re.compile(r"(?<=[-+])\d+")


def replace_once(text: str, old: str, new: str, name: str, *, quoting: bool = True) -> str:
    """`old` matches whichever line ends the text has, and `new` takes those of the line where it goes.

    Without `quoting`, a failure tells nothing of what the text holds instead.
    """
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if old == new:
        raise Failure("invalid_input", "`old` and `new` are the same, so there is nothing to change.")
    pattern = re.compile(r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, old.split("\n"))))
    found = pattern.search(text)
    if not found:
        raise Failure("no_match", f"`old` does not occur in {name}. {_advice(text if quoting else '', old)}")
    if overlapping := pattern.search(text, found.start() + 1):
        matches = [found, *islice(pattern.finditer(text, overlapping.start()), 9)]
        lines = ", ".join(dict.fromkeys(str(text.count("\n", 0, match.start()) + 1) for match in matches))
        raise Failure(
            "many_matches", f"`old` occurs more than once in {name} (line {lines}). Include more of the text around it."
        )
    line_end = max(text.find("\n", found.start()), text.rfind("\n", 0, found.start()))
    if text[line_end - 1 : line_end + 1] == "\r\n":
        new = new.replace("\n", "\r\n")
    return text[: found.start()] + new + text[found.end() :]


def _advice(text: str, old: str) -> str:
    if old.strip() and " ".join(old.split()) in " ".join(text.split()):
        return "It does with other spaces, tabs or line breaks: copy those exactly."
    lines = [line.strip()[:200] for line in text.split("\n")]
    present = set(lines)
    wrong = next((line for part in old.split("\n") if (line := part.strip()[:200]) and line not in present), "")
    if wrong and (likely := nearest(wrong, lines[:20_000])):
        return f"Line {lines.index(likely) + 1} is close: {one_line(likely)}\nRead the file and copy the text exactly."
    return "Read the file and copy the text exactly."


def unified_diff(
    before: str | None, after: str, name: str, most: int = MOST_DIFF_CHARACTERS, *, bare: bool = False
) -> str:
    """A `bare` diff has no lines around the changed ones."""
    import difflib

    old, new = _LINE.findall(before or ""), _LINE.findall(after)
    # Comparing can take quadratic time, so only the part between the first and the last change is compared.
    start = max(_shared(old, new) - _CONTEXT_LINES, 0)
    old, new = old[start:], new[start:]
    end = max(min(_shared(old[::-1], new[::-1]), min(len(old), len(new)) - _shared(old, new)) - _CONTEXT_LINES, 0)
    old, new = old[: len(old) - end], new[: len(new) - end]
    if min(len(old), len(new)) > _MOST_COMPARED_LINES:
        hunks = [f"@@ -1,{len(old)} +1,{len(new)} @@\n", *("-" + line for line in old), *("+" + line for line in new)]
    else:
        hunks = list(difflib.unified_diff(old, new, n=0 if bare else _CONTEXT_LINES))[2:]

    parts = ["--- /dev/null\n" if before is None else f"--- a/{name}\n", f"+++ b/{name}\n"]
    for line in hunks:
        if line.startswith("@@"):
            line = _HUNK_START.sub(lambda number: str(int(number[0]) + start), line)
        parts.append(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n")
    diff = "".join(parts)
    if (rest := len(diff) - most) > 0:
        return f"{without_cut_key(diff[:most], end=True)}\n… and {rest:,} more characters of changes\n"
    return diff


def _shared(old: list[str], new: list[str]) -> int:
    """How many lines at the start are the same."""
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(old), len(new)))
