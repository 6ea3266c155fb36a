"""Showing the difference that an edit makes. Nothing here touches the disk."""

from berry_tui.base.masking import without_cut_key

MOST_DIFF_CHARACTERS = 200_000


def unified_diff(
    before: str | None, after: str | None, name: str, most: int = MOST_DIFF_CHARACTERS, *, bare: bool = False
) -> str:
    """A `bare` diff has no lines around the changed ones."""
    from berry_tui.tools.tracking.merging import CONTEXT_LINES, hunks_between, lines_of

    old, new = (lines_of((text or "").encode(errors="surrogatepass")) for text in (before, after))
    parts = ["--- /dev/null\n" if before is None else f"--- a/{name}\n"]
    parts.append("+++ /dev/null\n" if after is None else f"+++ b/{name}\n")
    for hunk in hunks_between(old, new, 0 if bare else CONTEXT_LINES):
        old_count, new_count = (sum(sign != other for sign, _ in hunk.lines) for other in "+-")
        parts.append(f"@@ -{_range(hunk.old_start, old_count)} +{_range(hunk.new_start, new_count)} @@\n")
        for sign, line in hunk.lines:
            end = "" if line.endswith(b"\n") else "\n\\ No newline at end of file\n"
            parts.append(sign + line.decode(errors="surrogatepass") + end)
    diff = "".join(parts)
    if (rest := len(diff) - most) > 0:
        return f"{without_cut_key(diff[:most], end=True)}\n… and {rest:,} more characters of changes\n"
    return diff


def _range(start: int, count: int) -> str:
    """An empty range is named by the line before it."""
    return str(start + 1) if count == 1 else f"{start + bool(count)},{count}"
