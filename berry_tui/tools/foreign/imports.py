"""The files that a text names with `@`."""

import re

_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_SPAN = re.compile(r"(`++)[^`]*+\1")
_MENTION = re.compile(r"(?<![^\s(\[*])@((?:[^\s\\]|\\ ){1,500})")


def mentions(text: str) -> list[str]:
    """Each path after an `@` that is not in code, once. It may well be a person's or a package's name instead."""
    found, fence = [], ""
    for line in text.splitlines():
        mark = _FENCE.match(line)
        if fence:
            fence = "" if mark and mark[1].startswith(fence) else fence
        elif mark:
            fence = mark[1]
        elif "@" in line:
            found += _MENTION.findall(_SPAN.sub(" ", line))
    paths = (path.partition("#")[0].rstrip(".,;:!?)]*\"'").replace("\\ ", " ") for path in found)
    return [path for path in dict.fromkeys(paths) if path and "\0" not in path]
