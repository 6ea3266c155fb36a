"""Why an edit does not fit its file, with what a model needs to get the next try right."""

from bisect import bisect_right
from itertools import accumulate

from berry_tui.base.failure import Failure
from berry_tui.base.masking import without_cut_key
from berry_tui.base.text import nearest, well_formed

_SHOWN_PLACES = 4
_SHOWN_LINES = 20
_LINE_CHARACTERS = 200
_COMPARED_LINES = 20_000


def ambiguous(text: str, starts: list[int], old: str, name: str, *, quoting: bool, exact: bool) -> Failure:
    numbers = list(dict.fromkeys(text.count("\n", 0, start) + 1 for start in starts[:10]))
    message = f"`old` occurs more than once in {name} (line {', '.join(map(str, numbers))}). "
    message += "To change one, add the line before or after it to `old` and `new`. To change all, "
    message += "set `replace_all`." if exact else "copy the text exactly and set `replace_all`."
    lines, size = text.split("\n"), old.strip("\n").count("\n") + 1
    for number in numbers[:_SHOWN_PLACES] if quoting else ():
        message += f"\n\nAround line {number}:\n{_quoted(lines[max(number - 2, 0) : number + size])}"
    return Failure("many_matches", message)


def not_found(text: str, old: str, new: str, name: str) -> Failure:
    return Failure("no_match", f"`old` does not occur in {name}. {_advice(text.replace(chr(13), ''), old, new)}")


def _advice(text: str, old: str, new: str) -> str:
    lines, olds = text.split("\n"), old.strip("\n").split("\n")
    done = ""
    if new.strip() and new not in old and text.count(new) == 1:
        done = f"`new` is at line {text.count(chr(10), 0, text.index(new)) + 1}, so the change may be made already. "
    first, size = _respaced(lines, old) or (_closest(lines[:_COMPARED_LINES], olds), len(olds))
    if first is None:
        return done + "Read the file and copy the text exactly."
    shown = _quoted(lines[first : first + size])
    return f"{done}Copy the text exactly, with its indentation. The closest, from line {first + 1}, is:\n{shown}"


def _respaced(lines: list[str], old: str) -> tuple[int, int] | None:
    """The index and count of the lines that hold `old` with other spaces or line breaks."""
    gists, wanted = [" ".join([*line.split(), ""]) for line in lines], " ".join(old.split())
    if not wanted or (start := "".join(gists).find(wanted)) < 0:
        return None
    ends = list(accumulate(map(len, gists)))
    first = bisect_right(ends, start)
    return first, bisect_right(ends, start + len(wanted)) - first + 1


def _closest(lines: list[str], olds: list[str]) -> int | None:
    """The index at which most lines of `old` are in their place or, if none is anywhere, its longest nearly is."""
    gists, wanted = ([" ".join(line[:_LINE_CHARACTERS].split()) for line in some] for some in (lines, olds))
    offsets = {gist: offset for offset, gist in enumerate(wanted) if gist}
    votes: dict[int, int] = {}
    for index, gist in enumerate(gists):
        if gist in offsets:
            first = max(index - offsets[gist], 0)
            votes[first] = votes.get(first, 0) + len(gist)
    longest = max(offsets, key=len, default="")
    if votes and 4 * max(votes.values()) >= len(longest):
        return max(votes, key=votes.__getitem__)
    likely = longest and (next((gist for gist in gists if longest in gist), None) or nearest(longest, gists))
    return max(gists.index(likely) - offsets[longest], 0) if likely else None


def _quoted(lines: list[str]) -> str:
    """Lines as they can be copied into `old`."""
    shown = [
        line if len(line) <= _LINE_CHARACTERS else without_cut_key(line[:_LINE_CHARACTERS], end=True) + "…"
        for line in lines[:_SHOWN_LINES]
    ]
    return well_formed("\n".join(shown + ["…"] * (len(lines) > _SHOWN_LINES)).replace("\r", "").rstrip("\n"))
