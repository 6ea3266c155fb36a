"""The forms in a body: inclusions and references for the build, and selections for the run."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.values import JsonObject, as_text
from berry_tui.language.limits import MAX_PATH_CHARACTERS
from berry_tui.language.paths import select, steps
from berry_tui.language.routine import Routine, Selection

READERS = {
    "state": "runtime.state.read",
    "session_state": "runtime.session.state.read",
    "context": "runtime.context.read",
    "workspace": "runtime.workspace.read",
}
"""The tool that each source of a selection needs."""

# It must have a letter, so that JSON such as [[1.5]] stays text.
_NAME = r"(?=[0-9_.-]{0,200}[A-Za-z])[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}"
_FORM = re.compile(
    r"(?P<escape>\\\{\{)"
    rf"|\{{\{{ *+(?P<selection>\$[.\[][^\n]{{0,{MAX_PATH_CHARACTERS}}}?)\}}\}}"
    rf"|^[^\S\n]*+\{{\{{ *+(?P<inclusion>{_NAME}) *+\}}\}}[^\S\n]*+$"
    rf"|\[\[(?P<reference>{_NAME})\]\]",
    re.MULTILINE,
)
_BRACES = re.compile(rf"(?<!\\)\{{\{{ *+(\$?{_NAME}) *+\}}\}}")
_FENCE = re.compile(r"[ \t>]*+(?:(?:[-+*]|[0-9]+[.)]) +)?(`{3,}+(?=[^`]*$)|~{3,})(.*)")
_NEW_BLOCK = re.compile(r"[ \t>]*+(?:$|(?:[-+*]|[0-9]+[.)]|#+) )")
_BACKTICKS = re.compile(r"`+")


class Form(NamedTuple):
    kind: Literal["selection", "inclusion", "reference"]
    text: str
    """A path or a name."""
    line: int


def render(routine: Routine, root: JsonObject) -> str:
    """The instructions with their selections filled in from `root`."""
    return "".join(part if isinstance(part, str) else as_text(select(part.path, root)) for part in routine.body)


def selection_of(path: str) -> Selection:
    match steps(path):
        case ("input", *_):
            return Selection(path, "input")
        case ("parent", "input", *_):
            return Selection(path, "parent")
        case ("context", *_):
            return Selection(path, "context")
        case ("workspace",) | ("workspace", "folder" | "platform" | "date" | "instructions" | "skills"):
            return Selection(path, "workspace")
        case ("state", str(key)) | ("state", str(key), "value" | "version", *_):
            return Selection(path, "state", key)
        case ("session", "state", str(key)) | ("session", "state", str(key), "value" | "version", *_):
            return Selection(path, "session_state", key)
    raise Failure(
        "path",
        f"instructions cannot select {path}; start with $.input, $.parent.input, $.state.KEY.value, "
        "$.session.state.KEY.value or $.context, take $.workspace.folder, .platform, .date, .instructions or "
        ".skills, or write \\{{ for plain braces",
    )


def split_forms(body: str, line: int) -> list[str | Form]:
    """`body`, which starts on `line`, as text and forms."""
    if "{{" not in body and "[[" not in body:
        return [body]
    code_edges = [edge for span in _code(body) for edge in span]
    parts: list[str | Form] = []
    done = 0
    for match in _FORM.finditer(body):
        kind: Any = match.lastgroup
        if kind in ("inclusion", "reference") and bisect_right(code_edges, match.start(kind)) % 2:
            continue
        line += body.count("\n", done, match.start())
        parts.append(body[done : match.start()])
        if kind == "escape":
            parts.append("{{")
        else:
            parts.append(Form(kind, match[kind].rstrip(), line))
        done = match.end()
    return [*parts, body[done:]]


def unfilled_braces(body: str, line: int) -> Iterator[tuple[str, int]]:
    """Each `{{name}}` outside code that is neither an inclusion nor a selection, with its line."""
    code_edges = [edge for span in _code(body) for edge in span] if "{{" in body else []
    forms = {match.start("inclusion") for match in _FORM.finditer(body)}
    done = 0
    for match in _BRACES.finditer(body):
        line, done = line + body.count("\n", done, match.start()), match.start()
        if match.start(1) not in forms and not bisect_right(code_edges, done) % 2:
            yield match[1], line


def _code(body: str) -> Iterator[tuple[int, int]]:
    """Where fenced blocks and code spans start and end, in order."""
    fence = ""
    start = offset = 0
    for line in body.split("\n"):
        marker = _FENCE.match(line)
        if fence:
            if marker and marker[1].startswith(fence) and not marker[2].strip():
                yield start, offset + len(line)
                fence, start = "", offset + len(line)
        elif marker or _NEW_BLOCK.match(line):
            yield from _spans(body, start, offset)
            fence, start = marker[1] if marker else "", offset
        offset += len(line) + 1
    yield from [(start, len(body))] if fence else _spans(body, start, len(body))


def _spans(body: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    runs = list(_BACKTICKS.finditer(body, start, end))
    last = {run[0]: run for run in runs}
    opening = None
    for run in runs:
        if opening is None:
            if last[run[0]] is not run and body[run.start() - 1 : run.start()] != "\\":
                opening = run
        elif run[0] == opening[0]:
            yield opening.start(), run.end()
            opening = None
