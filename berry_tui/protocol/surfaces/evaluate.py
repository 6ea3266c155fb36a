"""Resolves bindings and function calls against a surface's data, within a budget."""

import re
import time
from functools import lru_cache

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, JsonObject, to_json
from berry_tui.protocol.surfaces import pointer
from berry_tui.protocol.surfaces.catalog import MAX_CHARACTERS, MAX_DEPTH, TEXT_COST
from berry_tui.protocol.surfaces.functions import PURE, compiled, number_of, text_of, verdict

EVERYTHING = "/*"
"""Stands in `reads` for the data as a whole."""

_STEP_COST = 10
_OPENING = re.compile(r"\\?\$\{")
_TOKEN = re.compile(r"""\s*(\$\{|[(),:}]|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[\w/.@~+-]+)""")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_WORDS = {"true": True, "false": False, "null": None}


class Evaluator:
    def __init__(self, data: Json) -> None:
        self.data = data
        self.reads: set[str] = set()
        """The top-level keys that were read, other than through a template's item."""
        self.spent = 0
        """About how many characters were produced."""
        self._matching_seconds = 0.1

    def spend(self, characters: int) -> None:
        self.spent += characters
        if self.spent > MAX_CHARACTERS:
            raise Failure(
                "invalid_surface",
                f"With its bindings filled in, it has over {MAX_CHARACTERS:,} characters, or "
                f"{MAX_CHARACTERS // TEXT_COST:,} in Text components. Show less at once.",
            )

    def read(self, path: str, scope: str) -> Json:
        target = pointer.absolute(path, scope)
        if not scope or path.startswith("/"):
            self.reads.add(pointer.steps(target)[0] if target else EVERYTHING)
        return pointer.read(self.data, target)

    def value(self, value: Json, scope: str, depth: int = 0) -> Json:
        if depth > 3 * MAX_DEPTH:
            raise Failure("invalid_surface", "A formatString includes itself. Remove the circle from the data.")
        self.spend(_STEP_COST)
        if isinstance(value, list):
            return [self.value(item, scope, depth + 1) for item in value]
        if isinstance(value, dict):
            if "@path" in value:
                value = self.read(value["@path"], scope)
            elif "@call" in value:
                arguments = self.value(value.get("args", {}), scope, depth + 1)
                value = self._call(value["@call"], arguments, scope, depth + 1)
            else:
                return {key[key.startswith("@@") :]: self.value(item, scope, depth + 1) for key, item in value.items()}
        if isinstance(value, str | list | dict):
            self.spend(len(value if isinstance(value, str) else to_json(value)))
        return value

    def _call(self, name: str, arguments: JsonObject, scope: str, depth: int) -> Json:
        match name:
            case "formatString":
                parts = _parts(text_of(arguments.get("value")))
                return "".join(text_of(self.value(part, scope, depth)) for part in parts)
            case "regex":
                matched = self._matches(text_of(arguments.get("pattern")), text_of(arguments.get("value")))
                return verdict(matched, "Not in the expected form.")
            case "@index":
                return int(scope.rpartition("/")[2] or 0) + int(number_of(arguments.get("offset")) or 0)
        return PURE[name](arguments) if name in PURE else None

    def _matches(self, pattern: str, text: str) -> bool:
        if self._matching_seconds <= 0:
            return False
        compiled("")  # The import is not the pattern's time.
        started = time.thread_time()
        try:
            return bool(compiled(pattern).search(text, timeout=self._matching_seconds))
        except TimeoutError:
            return False
        finally:
            self._matching_seconds -= time.thread_time() - started


@lru_cache(256)
def _parts(template: str) -> list[Json]:
    """A formatString's text, bindings and calls. From a `${` that cannot be read onwards, it is text."""
    parts: list[Json] = []
    position = 0
    while opening := _OPENING.search(template, position):
        parts.append(template[position : opening.start()])
        if opening[0] != "${":
            parts.append("${")
            position = opening.end()
            continue
        parser = _Parser(template, opening.start())
        try:
            parts.append(parser.expression(0))
        except ValueError:
            position = opening.start()
            break
        position = parser.position
    return [*parts, template[position:]]


class _Parser:
    def __init__(self, text: str, position: int) -> None:
        self.text = text
        self.position = position

    def take(self, expected: str = "") -> str:
        """The next token; or nothing, when it is not the one `expected`."""
        token = _TOKEN.match(self.text, self.position)
        if not token:
            raise ValueError
        if expected and token[1] != expected:
            return ""
        self.position = token.end()
        return token[1]

    def expression(self, depth: int) -> Json:
        token = self.take()
        if depth > MAX_DEPTH or token in "(),:}":
            raise ValueError
        if token == "${":
            inner = self.expression(depth + 1)
            if not self.take("}"):
                raise ValueError
            return inner
        if token[0] in "'\"":
            return re.sub(r"\\(.)", lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), token[1:-1])
        if token in _WORDS:
            return _WORDS[token]
        if _NUMBER.fullmatch(token):
            return number_of(token)
        if not self.take("("):
            return {"@path": token}
        arguments = {}
        while not self.take(")"):
            name = self.take()
            if not (name.isidentifier() and self.take(":")):
                raise ValueError
            arguments[name] = self.expression(depth + 1)
            self.take(",")
        return {"@call": token, "args": arguments}
