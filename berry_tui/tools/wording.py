"""The results of the file and process tools as a model reads them. Code gets the values themselves.

The text is made again whenever a conversation is read from the journal, so a change here changes stored ones.
"""

import re
from collections.abc import Iterator
from itertools import accumulate

from berry_tui.base.masking import masked
from berry_tui.base.text import printable
from berry_tui.base.values import Json, JsonObject

WORDED = ("files.", "process.")

_FOOTER_CHARACTERS = 100
_REDRAWN = re.compile(r"^[^\n]*\r(?=[^\r\n])", re.MULTILINE)


def worded(name: str, value: Json, facts: JsonObject, room: int) -> Json:
    """`facts` are what the tool noted beside its value. A file ends at the last line that fits in `room` characters.

    A value of any other shape, such as an image, stays as it is.
    """
    match name, value:
        case "files.read", {"content": str()}:
            return _file(value, facts.get("first", 1), facts.get("total"), room)
        case "files.list", {"entries": list(entries), "omitted": int(omitted)}:
            return _lines(*entries or ["[The folder is empty.]"], f"[{omitted:,} more are left out.]" * bool(omitted))
        case "files.search", {"matches": list(matches), "more": bool(more)}:
            return _found(list(_as_ripgrep(matches, facts.get("around"))), more)
        case "files.search", {"files": list(files), "more": bool(more)}:
            return _found(files, more)
        case "files.write" | "files.edit", {"path": str(path), "bytes": int(size), "created": bool(created)}:
            return f"{'Created' if created else 'Changed'} {path}{_replacements(facts) or f' ({size:,} bytes).'}"
        case "files.move", {"path": str(path), "to": str(to)}:
            return f"Moved {path} to {to}."
        case "files.delete", {"path": str(path), "files": int(count)}:
            return f"Deleted {path}{f' ({count:,} files)' * (count > 1)}."
        case _, {"output": str(output), "exit": int() | None} if name.startswith("process."):
            return _lines(clean(output).rstrip("\n") or "[No output.]", _status(value), _note(value))
        case "process.start", {"process": str(process)}:
            return _lines(f"Started process {process}.", value.get("note", ""))
    return value


def clean(output: str) -> str:
    """What a terminal would be left showing: no colour codes, and only the last state of a progress bar."""
    # A colour code inside a key hides it from the journal's masking.
    return str(masked(printable(_REDRAWN.sub("", output).replace("\r", ""))))


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))


def _note(value: JsonObject) -> str:
    return f"[{value['note']}]" if value.get("note") else ""


def _status(value: JsonObject) -> str:
    if value.get("running"):
        return "[Still running.]"
    return "[It has ended.]" if value["exit"] is None else f"[Exit status {value['exit']}.]"


def _file(page: JsonObject, first: int, total: int | None, room: int) -> str:
    if not page["content"]:
        return "[The file is empty.]"
    lines = [f"{number}\t{line}" for number, line in enumerate(page["content"].removesuffix("\n").split("\n"), first)]
    room -= _FOOTER_CHARACTERS + len(_note(page))
    count = max(sum(size <= room for size in accumulate(len(line) + 1 for line in lines)), 1)
    last, footer = first + count - 1, ""
    if count < len(lines) or page.get("more"):
        footer = f"[Lines {first}-{last}{f' of {total}' if total else ''}. Read on with offset {last + 1}.]"
    return _lines(*lines[:count], _note(page), footer)


def _as_ripgrep(matches: list[JsonObject], around: list[int] | None) -> Iterator[str]:
    """`around` has the indexes of the lines that are only context, if context was asked for."""
    context, following = set(around or ()), None
    for index, one in enumerate(matches):
        if around is not None and following not in (None, (one["path"], one["line"])):
            yield "--"
        following, mark = (one["path"], one["line"] + 1), "-" if index in context else ":"
        yield f"{one['path']}{mark}{one['line']}{mark}{one['text']}"


def _found(lines: list[str], more: bool) -> str:
    return _lines(*lines or ["[Nothing found.]"], "[There is more. Narrow the search, or raise `limit`.]" * more)


def _replacements(facts: JsonObject) -> str:
    if "lines" not in facts:
        return ""
    count, lines = facts["count"], ", ".join(map(str, facts["lines"]))
    told = f" at line {lines}." if count == 1 else f" in {count:,} places, at line {lines}{', …' * (count > 10)}."
    return told + " `old` was not exact, so `new` was fitted to the file." * bool(facts["forgiven"])
