"""Test cases, as `*.test.yaml` files hold them."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path, PurePath

import msgspec
from msgspec import UNSET, Struct, field

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home, shipped_agents
from berry_tui.base.limits import Limits
from berry_tui.base.saved_text import read_saved
from berry_tui.base.values import Json, JsonObject, fields
from berry_tui.base.yaml_values import Document, Place, parse_yaml, read_yaml_text
from berry_tui.language.frontmatter import FRONTMATTER
from berry_tui.language.manifest import MANIFEST
from berry_tui.language.notes import Note, build_failure
from berry_tui.language.shapes import sound_parts
from berry_tui.models.scripted import ReplyScript

SUFFIX = ".test.yaml"
SUFFIXES = (SUFFIX, ".test.yml")
STATUS = "$status"
"""The key of an answer that is no value: the request is `declined`, or left until it has `expired`."""
EXAMPLE = """\
- name: greets
  input: Ada
  replies: {greet: [{text: Hello Ada}]}
  expect: {contains: [Ada]}"""


def _list(items: JsonObject) -> JsonObject:
    return {"type": "array", "items": items}


def _map(values: JsonObject) -> JsonObject:
    return {"type": "object", "additionalProperties": values}


_ANY: JsonObject = {}
_TEXT: JsonObject = {"type": "string"}
_SENDERS = dict.fromkeys(("source", "resident"), _TEXT | {"minLength": 1})
_MESSAGE = fields((), send=_ANY, answer=_ANY, press=_TEXT, wait={"type": "number", "minimum": 0}, **_SENDERS)
_EXPECT = fields(
    output=_ANY,
    contains=_list(_TEXT),
    error=_TEXT,
    path=_list(_TEXT),
    emits=_list(_ANY),
    calls=_list(fields(("name",), name=_TEXT, input=_ANY)),
    state=_map(_ANY),
    files=_map(_TEXT),
)
_CASE = fields(
    ("name",),
    name=_TEXT,
    run=_TEXT,
    input=_ANY,
    messages=_list({"anyOf": [_TEXT, _MESSAGE]}) | {"minItems": 1},
    replies=_map(_ANY),
    tools=_map(_list(fields(value=_ANY, error=_TEXT, code=_TEXT, when=_ANY))),
    answers=_list(_ANY),
    clock=_TEXT,
    files=_map(_TEXT),
    state=_map(_ANY),
    session_state=_map(_ANY),
    grants=_list(_TEXT),
    limits=FRONTMATTER["properties"]["limits"],
    expect=_EXPECT,
)


class Expect(Struct):
    output: Json = UNSET
    contains: list[str] = []
    error: str | None = None
    path: list[str] | None = None
    emits: list[Json] | None = None
    calls: list[JsonObject] | None = None
    state: JsonObject = {}
    files: dict[str, str] = {}


class Case(Struct):
    name: str
    run: str = ""
    input: Json = {}
    messages: list[str | JsonObject] = []
    replies: JsonObject = {}
    tools: dict[str, list[JsonObject]] = {}
    answers: list[Json] = []
    clock: str = "2030-01-01T09:00:00Z"
    files: dict[str, str] = {}
    state: JsonObject = {}
    session_state: JsonObject = {}
    grants: list[str] = []
    limits: Limits = {}
    expect: Expect = field(default_factory=Expect)
    file: str = ""
    line: int = 1

    @property
    def real_grants(self) -> list[str]:
        """Those that reach beyond the case's own workspace and home, which are thrown away."""
        return [
            rule for rule in self.grants if not rule.startswith(("files.", "runtime.schedule.", "runtime.trigger."))
        ]

    @property
    def start(self) -> float:
        moment = datetime.fromisoformat(self.clock)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def case_files(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
        found += [Path(parent, name) for name in names if name.lower().endswith(SUFFIXES) and not name.startswith(".")]
    return sorted(found)


def read_cases(path: Path) -> list[Case]:
    """All of a file's cases, or a failure with all of its faults."""
    file = str(path)
    try:
        return parse_cases(read_yaml_text(path), file)
    except OSError as error:
        raise Failure("usage", f"Cannot read {file}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError:
        raise build_failure([Note(file, 1, "this is not UTF-8 text; save it as UTF-8")]) from None


def parse_cases(text: str, file: str) -> list[Case]:
    try:
        document = parse_yaml(text, file)
    except Failure as failure:
        raise Failure("build", failure.message) from failure
    if not isinstance(document.value, list) or not document.value:
        raise build_failure([Note(file, 1, "a file holds a list of cases; start each with '- name: …'")])
    if notes := [Note(file, document.line(place), fault) for place, fault in _faults(document)]:
        raise build_failure(notes)
    return [
        msgspec.convert(value | {"file": file, "line": document.line((index,))}, Case)
        for index, value in enumerate(document.value)
    ]


def _faults(document: Document) -> Iterator[tuple[Place, str]]:
    for index, value in enumerate(document.value):
        if not isinstance(value, dict):
            yield (index,), "a case is a map; start it with '- name: …'"
            continue
        for place, text in sound_parts(value, _CASE)[1] or _conflicts(value):
            yield (index, *place), text


def _conflicts(case: JsonObject) -> Iterator[tuple[Place, str]]:
    expect = case.get("expect", {})
    if "input" in case and "messages" in case:
        yield ("messages",), "a case has input or messages, not both; remove one"
    if "error" in expect and "output" in expect:
        yield ("expect", "error"), "a run that fails has no output; remove error or output"
    for index, message in enumerate(case.get("messages", ())):
        if not isinstance(message, dict):
            continue
        if len(message.keys() - _SENDERS.keys()) != 1:
            yield ("messages", index), "a message is text, or has one of send, answer, press and wait; split it"
        elif len(message) > 1 + ("send" in message):
            yield ("messages", index), "only send takes a source or a resident, and only one of them; remove it"
    for name, results in case.get("tools", {}).items():
        for index, result in enumerate(results):
            if ("value" in result) == ("error" in result) or ("code" in result and "value" in result):
                yield ("tools", name, index), "a tool's result is {value: …} or {error: …, code: …}; write one of them"
    for index, answer in enumerate(case.get("answers", ())):
        if isinstance(answer, dict) and answer.get(STATUS, "declined") not in ("declined", "expired"):
            yield ("answers", index), f"{STATUS} is declined or expired; use one of them"
    for place, files in ((("files",), case.get("files", ())), (("expect", "files"), expect.get("files", ()))):
        for name in files:
            if name.startswith("/") or "\0" in name or not PurePath(name).parts or ".." in PurePath(name).parts:
                yield (*place, name), f"{name!r} is not a file in the workspace; use a relative path without .."
    for name, replies in case.get("replies", {}).items():
        try:
            ReplyScript({name: replies}, "replies")
        except Failure as failure:
            yield ("replies", name), failure.message
    try:
        datetime.fromisoformat(case.get("clock", "2030-01-01"))
    except ValueError:
        yield ("clock",), "clock is not a time; write it like 2030-01-01T09:00:00Z"


def routines_folder(file: Path, home: Home) -> Path:
    """The folder tree that a case file belongs to."""
    around = file.resolve().parents
    known = (shipped_agents().resolve(), home.agents.resolve())
    roots = (one for one in around if one in known or one.match(".berry/agents") or (one / MANIFEST).is_file())
    return next(roots, None) or next((one for one in around[:2] if any(one.glob("*.md"))), around[0])


def entry_of(case: Case, root: Path) -> str:
    """A file where there is one, since a helper that a person may not start by name can still be tested."""
    file = Path(case.file).resolve()
    name = case.run or file.name.rsplit(".", 2)[0]
    if name.endswith(".md") and (file.parent / name).is_file():
        return str(file.parent / name)
    wanted = f"{name.rpartition('.')[2]}.md"
    found = [path for path in root.rglob("*.md") if path.name == wanted and path.is_file()]
    named = [path for path in found if name in read_saved(path, errors="replace")]
    return str(max(named, key=lambda path: len(os.path.commonpath([path, file])), default=name))
