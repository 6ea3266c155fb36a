"""YAML as JSON values. PyYAML's loaders are YAML 1.1, so values are built from its parser's events."""

import json
import math
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from berry_tui.base.failure import Failure
from berry_tui.base.saved_text import read_saved
from berry_tui.base.text import fence_fix, one_line, well_formed
from berry_tui.base.values import Json

MAX_CHARACTERS = 32 * 2**20
MAX_DEPTH = 64
MAX_ALIASED = 2_000_000
"""What aliases may add to a document: ten for each value, and one for each character."""

Place = tuple[str | int, ...]
"""The keys and indexes that lead to a part of a value."""

Tags = Mapping[str, Callable[[str], Json]]

_WORDS: dict[str, Json] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<real>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)
_PAIR = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w")
_CORE = "tag:yaml.org,2002:"
_CORE_TYPES = {"null": (type(None),), "bool": (bool,), "int": (int,), "float": (int, float)}
_FIXES = {
    "mapping values are not allowed": "put quotes around text that holds ': ', or check the indentation",
    "cannot start any token": "indent with spaces, not tabs, and put quotes around text that starts with @, ` or %",
    "tab character": "indent with spaces",
    "nesting depth": f"flatten it to {MAX_DEPTH} levels",
    "escape": "use single quotes around text that holds backslashes",
}


class YamlFailure(Failure):
    def __init__(self, file: str, line: int, text: str) -> None:
        super().__init__("yaml", f"{file}:{line}: {text}")
        self.line = line
        self.text = text


class Document(NamedTuple):
    value: Json
    lines: dict[Place, int]

    def line(self, place: Place) -> int:
        """The line of the part at `place`, or of the nearest part around it that is written out."""
        while place not in self.lines:
            place = place[:-1]
        return self.lines[place]


def read_yaml_text(path: Path) -> str:
    """No more of a file than it takes for `parse_yaml` to refuse it."""
    return read_saved(path, MAX_CHARACTERS + 1)


def load_yaml(text: str, file: str) -> Json:
    """The value of one YAML 1.2 document. `file` names it in messages."""
    return parse_yaml(text, file).value


def parse_yaml(text: str, file: str, *, first_line: int = 1, tags: Tags | None = None) -> Document:
    """A document with its line numbers. `tags` gives the value of each scalar with a tag such as `!ref`."""
    if len(text) > MAX_CHARACTERS:
        raise YamlFailure(file, first_line, f"the text is larger than {MAX_CHARACTERS >> 20} MiB; split it")
    source = well_formed(_join_pairs(text.removeprefix("\ufeff"))).encode()
    try:
        return _Reader(source, file, first_line, tags or {}).document()
    except yaml.MarkedYAMLError as error:
        problem = error.problem or "invalid YAML"
        fix = next(
            (fix for sign, fix in _FIXES.items() if sign in problem), "check the quotes, brackets and indentation"
        )
        # What was left open is noticed only later, and the place to fix is where it began.
        unclosed = any(word in (error.context or "") for word in ("flow", "quoted", "simple key"))
        mark = (error.context_mark if unclosed else None) or error.problem_mark
        index = mark.line if mark else 0
        # After a map's first key, a no-break space makes the line one text, and only the next line fails.
        for number, written in enumerate(source.split(b"\n", index + 1)[: index + 1]):
            if number >= index - 1 and "\xa0".encode() in written:
                fix = f"replace the no-break space on line {first_line + number} with a plain one, or {fix}"
                break
        fix = fence_fix(text) or fix
        raise YamlFailure(file, first_line + index, f"{problem}; {fix}") from error
    except yaml.reader.ReaderError as error:
        line = first_line + source.count(b"\n", 0, error.position)
        raise YamlFailure(file, line, f"{error.reason}; remove it and save the file as UTF-8") from error


def _join_pairs(text: str) -> str:
    """JSON spells an emoji as two escapes, which the YAML parser refuses."""
    if not _PAIR.search(text):
        return text
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    return re.sub(rf"\\\\|({_PAIR.pattern})", lambda found: _one_escape(found[0]) if found[1] else found[0], text)


def _one_escape(pair: str) -> str:
    character = json.loads(f'"{pair}"')
    return f"\\U{ord(character):08x}"


class _Reader:
    def __init__(self, source: bytes, file: str, first_line: int, tags: Tags) -> None:
        self._next: Callable[[], Any] = yaml.CBaseLoader(source).get_event
        self._file = file
        self._first_line = first_line
        self._tags = tags
        self._lines: dict[Place, int] = {(): first_line}
        self._anchors: dict[str, Json] = {}
        self._aliased = 0

    def document(self) -> Document:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return Document(None, self._lines)
        value = self._value(self._next(), ())
        self._next()
        if not isinstance(event := self._next(), yaml.StreamEndEvent):
            raise self._failure(event, "a second document starts here; keep one, and remove the ---")
        return Document(value, self._lines)

    def _failure(self, event: Any, text: str) -> YamlFailure:
        return YamlFailure(self._file, self._line(event), text)

    def _line(self, event: Any) -> int:
        return self._first_line + int(event.start_mark.line)

    def _value(self, event: Any, place: Place) -> Json:
        kind = type(event)
        if kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise self._failure(
                    event, f"*{event.anchor} names no finished anchor; define it above, or put quotes around the text"
                )
            self._charge(event, self._anchors[event.anchor], len(place))
            return deepcopy(self._anchors[event.anchor])
        if kind is yaml.ScalarEvent:
            self._check_not_a_key(event, place)
            value = self._scalar(event)
        else:
            self._check_depth(event, len(place))
            if event.tag not in (None, "!", _CORE + "map", _CORE + "seq"):
                raise self._failure(event, f"the tag {event.tag} cannot stand on a list or a map; remove it")
            value = self._mapping(place) if kind is yaml.MappingStartEvent else self._sequence(place)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _check_not_a_key(self, event: Any, place: Place) -> None:
        """With a no-break space after its colon, a map's only key would pass for text."""
        if "\xa0" in event.value and not event.style and re.match(r"[\w$.-]+:\xa0", event.value):
            follows_key = place and isinstance(place[-1], str) and self._lines[place] == self._line(event)
            if not follows_key:
                raise self._failure(event, "a no-break space follows the colon; use a plain one, or quote the text")

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth >= MAX_DEPTH:
            raise self._failure(event, f"the nesting is deeper than {MAX_DEPTH} levels; flatten it")

    def _charge(self, event: Any, value: Json, depth: int) -> None:
        self._aliased += 10 + (len(value) if isinstance(value, str) else 0)
        if self._aliased > MAX_ALIASED:
            raise self._failure(event, "aliases expand to too much; repeat less")
        if isinstance(value, dict | list):
            self._check_depth(event, depth)
            for part in [*value, *value.values()] if isinstance(value, dict) else value:
                self._charge(event, part, depth + 1)

    def _sequence(self, place: Place) -> list[Json]:
        items: list[Json] = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            inner = (*place, len(items))
            self._lines[inner] = self._line(event)
            items.append(self._value(event, inner))
        return items

    def _mapping(self, place: Place) -> dict[str, Json]:
        own: dict[str, Json] = {}
        merged: dict[str, Json] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent or event.tag not in (None, _CORE + "str"):
                raise self._failure(event, "a key must be plain text; put quotes around text that starts with { or [")
            key = event.value
            inner = (*place, key)
            if key in own:
                first = self._lines[inner]
                raise self._failure(event, f"the key '{one_line(key)}' is already on line {first}; keep one of them")
            self._lines[inner] = self._line(event)
            value = self._value(self._next(), inner)
            if key != "<<" or event.style:
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self._failure(event, "<< merges only maps; give it a map or a list of maps")
                for name, item in source.items():
                    merged.setdefault(name, item)
        return merged | own if merged else own

    def _scalar(self, event: Any) -> Json:
        tag = event.tag
        if tag is None:
            return event.value if event.style else self._plain(event)
        if tag in self._tags:
            return self._tags[tag](event.value)
        if tag in ("!", _CORE + "str"):
            return event.value
        if type(value := self._plain(event)) in _CORE_TYPES.get(tag.removeprefix(_CORE), ()):
            return value
        raise self._failure(event, f"the tag {tag} cannot be used here; remove it, or put quotes around the text")

    def _plain(self, event: Any) -> Json:
        text = event.value
        if text in _WORDS:
            return _WORDS[text]
        if not (number := _NUMBER.fullmatch(text)):
            return text
        if number.lastgroup and len(text) <= 300:
            value = float(text) if number["real"] else int(text, 10 if number["decimal"] else 0)
            if isinstance(value, int) or math.isfinite(value):
                return value
        raise self._failure(event, f"JSON has no number {one_line(text, 40)}; write a smaller one, or quote it")
