"""One Markdown file, read as far as it can be without looking at any other."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal, NamedTuple

from berry_tui.base.markdown_file import split_frontmatter
from berry_tui.base.saved_text import decoded
from berry_tui.base.values import Json, JsonObject
from berry_tui.base.yaml_values import Document, Place, YamlFailure, parse_yaml
from berry_tui.language.frontmatter import FRONTMATTER, is_reserved
from berry_tui.language.instructions import Form, split_forms
from berry_tui.language.limits import MAX_FILE_BYTES
from berry_tui.language.notes import Note
from berry_tui.language.promptforge.header import VERSION_KEY, read_header
from berry_tui.language.routine import Kind
from berry_tui.language.shapes import sound_parts

if TYPE_CHECKING:
    from berry_tui.language.promptforge.outline import Outline

# Loose enough for UTF-16, so that such a routine is not passed over like a README.
_HAS_FRONTMATTER = re.compile(rb"[\xef\xbb\xbf\xff\xfe\0\s]*+(?:-\0?){3}[ \t\0\xc2\xa0]*+(?:[\r\n]|\Z)")
_NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8"
_NAME_LINE = re.compile(r"^name: +([\w.-]+) *$", re.MULTILINE)

Role = Literal["tool", "next", "configure", "inclusion", "reference"]


class Ref(str):
    """The name in a `!ref`, until the build puts an address in its place."""


class Use(NamedTuple):
    role: Role
    name: str
    line: int


def with_addresses(value: Json, address: Callable[[str], Json]) -> Json:
    if isinstance(value, dict):
        return {key: with_addresses(item, address) for key, item in value.items()}
    if isinstance(value, list):
        return [with_addresses(item, address) for item in value]
    return address(str(value)) if isinstance(value, Ref) else value


def has_frontmatter(data: bytes) -> bool:
    return bool(_HAS_FRONTMATTER.match(data))


class SourceFile:
    def __init__(self, path: str, data: bytes | OSError) -> None:
        self.path = path
        self.data = data
        self.name = ""
        """Empty when the file is too broken to tell."""
        self.header: JsonObject = {}
        """The sound parts of the frontmatter."""
        self.faulty: set[str | int] = set()
        """The keys that lost a part."""
        self.kind: Kind | None = None
        """None when an error leaves it in doubt."""
        self.body = ""
        self.body_line = 1
        self.errors: list[Note] = []
        self._document = Document(None, {(): 1})
        try:
            self._read(self._text())
        except YamlFailure as failure:
            self.errors.append(Note(path, failure.line, failure.text))

    def note(self, place: Place, text: str) -> Note:
        return Note(self.path, self._document.line(place), text)

    def _text(self) -> str:
        if isinstance(self.data, OSError):
            raise YamlFailure(self.path, 1, f"the file cannot be read ({self.data.strerror}); check its permissions")
        if len(self.data) > MAX_FILE_BYTES:
            raise YamlFailure(self.path, 1, f"the file is larger than {MAX_FILE_BYTES >> 20} MiB; split it")
        try:
            if "\0" in (text := decoded(self.data))[:2]:  # UTF-16 without its mark.
                raise YamlFailure(self.path, 1, _NOT_UTF8)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise YamlFailure(self.path, line, _NOT_UTF8) from error
        return text

    def _read(self, text: str) -> None:
        if not (split := split_frontmatter(text)):
            line = text.count("\n", 0, text.find("-")) + 1
            raise YamlFailure(self.path, line, "the frontmatter never ends; add a line of ---")
        head, first_line, body, body_line = split
        if named := _NAME_LINE.search(head):
            self.name = named[1]
        self._document = parse_yaml(head, self.path, first_line=first_line, tags={"!ref": Ref})
        written = self._document.value
        if not isinstance(written, dict):
            raise YamlFailure(self.path, first_line, "the frontmatter has no keys; start it with name: NAME")
        self.header, faults = read_header(written) if VERSION_KEY in written else sound_parts(written, FRONTMATTER)
        if VERSION_KEY not in written and "model" not in written and "```lua" in text and "models" in written:
            faults = [(("models",), f"a PromptForge prompt needs its version; add {VERSION_KEY}: 0")]
        self.errors += [self.note(*fault) for fault in faults]
        self.faulty = {place[0] for place, _ in faults if place}
        self.name = str(self.header.get("name", ""))
        self.kind = self._kind(written)
        self._check_name()
        self.body, self.body_line = body, body_line

    def _check_name(self) -> None:
        last = self.name.rpartition(".")[2]
        if is_reserved(self.name):
            self.errors.append(self.note(("name",), f"the name '{self.name}' is kept for host tools; choose another"))
        elif self.name and self.kind != "prompt" and PurePath(self.path).stem != last:
            text = f"a file is named after the last part of its name, '{self.name}'; rename it to {last}.md"
            self.errors.append(self.note(("name",), text))

    def _kind(self, written: JsonObject) -> Kind | None:
        if VERSION_KEY in written:
            return "prompt"
        if "language" in written:
            return "code"
        if "model" not in written:
            return None if self.faulty - FRONTMATTER["properties"].keys() else "content"
        operation = self.header.get("model", {}).get("select", {}).get("operation")
        if operation == "classification":
            return "classifier"
        return None if operation is None and "model" in self.faulty else "generator"

    @cached_property
    def parts(self) -> list[str | Form]:
        return [self.body] if self.kind in ("code", "prompt", None) else split_forms(self.body, self.body_line)

    @cached_property
    def outline(self) -> "Outline":
        """The body of a prompt."""
        from berry_tui.language.promptforge.outline import Outline

        return Outline(self.body, self.body_line)

    @cached_property
    def next(self) -> JsonObject:
        """`next` in its long form."""
        written = self.header.get("next", {})
        return {"to": written} if isinstance(written, str) else written

    @cached_property
    def tools(self) -> list[tuple[int, str, JsonObject]]:
        """Each entry's index, name and options."""
        return [
            (index, str(name), options)
            for index, entry in enumerate(self.header.get("tools") or ())
            for name, options in ({entry: {}} if isinstance(entry, str) else entry or {}).items()
        ]

    @cached_property
    def uses(self) -> list[Use]:
        """Every name that the file depends on. Where a name is expected, `!ref name` is just that name."""
        if self.kind == "prompt":
            return []  # What its slots name depends on the configuration, so the resolver finds out.
        found: list[tuple[Role, Json, Place]] = [("tool", name, ("tools", index)) for index, name, _ in self.tools]
        found.append(("next", self.next.get("to"), ("next", "to")))
        found += [("next", name, ("next", "cases", label)) for label, name in self.next.get("cases", {}).items()]
        found.append(("configure", self.header.get("configure", {}).get("routine"), ("configure", "routine")))
        found.append(("inclusion", self.header.get("small", {}).get("instructions"), ("small", "instructions")))
        for key in ("description", "input", "output"):
            found += _refs(self.header.get(key), (key,))
        found += _refs(self.next.get("input"), ("next", "input"))
        uses = [Use(role, str(name), self._document.line(place)) for role, name, place in found if name is not None]
        for part in self.parts:
            if isinstance(part, Form) and part.kind != "selection":
                uses.append(Use(part.kind, part.text, part.line))
        return uses


def _refs(value: Json, place: Place) -> Iterator[tuple[Role, str, Place]]:
    if isinstance(value, Ref):
        yield "reference", value, place
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _refs(item, (*place, step))
