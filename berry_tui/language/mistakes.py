"""Mistakes that leave a routine buildable, and fail a run only when it gets there.

The authors' commands look for them. A run does not, so an agent that never reaches its mistake goes on working.
"""

import re
from collections.abc import Collection, Iterator
from typing import TypeGuard

from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest
from berry_tui.base.values import Json, JsonObject
from berry_tui.base.yaml_values import Place
from berry_tui.language.checks import Checker
from berry_tui.language.frontmatter import is_reserved
from berry_tui.language.instructions import Form, unfilled_braces
from berry_tui.language.notes import Note
from berry_tui.language.paths import LITERAL, path_of, steps
from berry_tui.language.resolver import Resolver, Unit
from berry_tui.language.routine import LOAD
from berry_tui.language.source_file import Ref, SourceFile
from berry_tui.language.tool_hints import no_host_tool

_SECOND_PARAMETER = re.compile(
    r"export\s+default\s+(?:async\s*)?(?:function\s*[\w$]*\s*)?\(\s*(?:[\w$]+|\{[^()]*?\}|\[[^()]*?\])\s*,\s*([\w$]+)"
)
_MEMBER = re.compile(r"""\s*\.\s*([\w$]+)|\[\s*["'`]([\w.-]+)["'`]\s*\]""")
_COMPOSED = {"$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "if", "patternProperties", "dependentSchemas"}
_MOST_CALLS = 50
"""Each suspect call costs a parse of the whole script."""


class Mistakes:
    """Adds what it finds to the resolver's errors, or to its warnings where the agent can still work."""

    def __init__(self, resolver: Resolver, tools: Collection[str], javascript: Checker | None) -> None:
        self._resolver = resolver
        self._tools = tools
        self._javascript = javascript

    def find(self) -> None:
        resolver = self._resolver
        resolver.errors = [note for note in resolver.errors if note not in resolver.foreign_tools]
        resolver.warnings += resolver.foreign_tools
        for unit in resolver.units.values():
            if unit.file.kind in (None, "prompt"):
                continue
            self._check_tools(unit.file)
            self._check_next(unit)
            if unit.file.kind == "code":
                self._check_calls(unit.file)
            else:
                self._check_instructions(unit)

    def _report(self, note: Note, *, certain: bool = True) -> None:
        (self._resolver.errors if certain else self._resolver.warnings).append(note)

    def _check_tools(self, file: SourceFile) -> None:
        for index, name, _ in file.tools:
            if is_reserved(name) and not name.startswith("mcp.") and name not in self._tools:
                self._report(file.note(("tools", index), no_host_tool(name, self._tools)))

    def _check_instructions(self, unit: Unit) -> None:
        file = unit.file
        for name, line in unfilled_braces(file.body, file.body_line):
            self._report(Note(file.path, line, f"{{{{{name}}}}} stays as it is; {_braces_fix(name)}"), certain=False)
        if file.kind != "content":
            for source, form in self._selections(unit, set()):
                self._check_path(form.text, {"input": file.header.get("input")}, file.name, source.path, form.line)

    def _selections(self, unit: Unit, included: set[str]) -> Iterator[tuple[SourceFile, Form]]:
        """Those of a routine, and of all the content that it includes."""
        for part in unit.file.parts:
            if isinstance(part, Form) and part.kind == "selection":
                yield unit.file, part
            elif isinstance(part, Form) and part.kind == "inclusion":
                id = unit.targets.get(part.text, "")
                if id in self._resolver.units and id not in included:
                    included.add(id)
                    yield from self._selections(self._resolver.units[id], included)

    def _check_path(self, path: str, roots: JsonObject, owner: str, file: str, line: int) -> Json:
        """Report a path that its schema has no place for. Gives the schema of what it selects, if that is known."""
        try:
            first, *rest = place = steps(path)
        except (Failure, ValueError):  # The file's own checks report a bad path, and `$` has no steps.
            return None
        schema = roots.get(str(first))
        for depth, step in enumerate(rest, 1):
            if not _is_plain(schema):
                return None
            known, wanted = schema.get("properties"), "object" if isinstance(step, str) else "array"
            where = f"{path_of(place[:depth])} of {owner}"
            if wanted not in _types(schema, wanted):
                kinds = " or ".join(_types(schema))
                text = f"{path} selects nothing, since {where} is of type {kinds}; correct the path or the schema"
                self._report(Note(file, line, text))
                return None
            if isinstance(step, str) and isinstance(known, dict) and step not in [*known, *_required(schema)]:
                near, more = nearest(step, known), schema.get("additionalProperties")
                if not more:
                    fix = f"did you mean '{near}'?" if near else f"add it to the schema, which has {', '.join(known)}"
                    text = f"{path} names '{step}', which is no property of {where}; {fix}"
                    self._report(Note(file, line, text), certain=bool(near) or more is False)
                return None
            schema = schema.get("items") if isinstance(step, int) else isinstance(known, dict) and known.get(step)
        return schema

    def _check_next(self, unit: Unit) -> None:
        file, written = unit.file, unit.file.next
        if not written or "next" in file.faulty:
            return
        text = {"type": "string"} if file.kind == "generator" else None
        roots = {"input": file.header.get("input"), "output": file.header.get("output", text)}

        def shape(tree: Json, place: Place) -> Json:
            """As much of the schema of what a tree builds as is known."""
            if isinstance(tree, Ref):
                return {"type": "string"}
            if isinstance(tree, str):
                return self._check_path(tree, roots, file.name, file.path, file.note(place, "").line)
            if isinstance(tree, list):
                for index, item in enumerate(tree):
                    shape(item, (*place, index))
                return {"type": "array"}
            if not isinstance(tree, dict) or LITERAL in tree:
                return None
            properties = {key: shape(item, (*place, key)) for key, item in tree.items()}
            return {"type": "object", "properties": properties, "additionalProperties": False}

        if "select" in written:
            shape(written["select"], ("next", "select"))
        given = shape(written.get("input", "$.output"), ("next", "input"))
        for name in dict.fromkeys([written.get("to"), *written.get("cases", {}).values()]):
            if name != LOAD and (id := unit.targets.get(name or "")):
                for fault in _misfits(given, self._input_of(id), ()):
                    self._report(file.note(("next", "input"), f"next gives {name} {fault}"))

    def _input_of(self, id: str) -> Json:
        unit = self._resolver.units.get(id)
        return unit.file.header.get("input") if unit else self._resolver.imported[id].input

    def _check_calls(self, file: SourceFile) -> None:
        body, check = file.body, self._javascript
        if not check or "tools" in file.faulty or not (found := _SECOND_PARAMETER.search(body)) or check(body):
            return
        parameter, declared = re.escape(found[1]), [name for _, name, _ in file.tools]
        suspects = [
            (call, name)
            for call in re.finditer(rf"(?<![\w$.]){parameter}((?:{_MEMBER.pattern}|(?!))++)\s*\(", body)
            if not _is_declared(name := ".".join(map("".join, _MEMBER.findall(call[1]))), declared)
        ]
        for call, name in suspects[:_MOST_CALLS]:
            # `enum` is a reserved word: it breaks the script only if it stands in code, and not in a string or comment.
            if not check(f"{body[: call.start()]}enum{body[call.start(1) :]}"):
                continue
            near, exists = nearest(name, declared), name in self._tools or self._resolver.has_routine(name)
            fix = f"did you mean '{near}'?" if near and not exists else "add it to tools"
            line = file.body_line + body.count("\n", 0, call.start())
            # Another variable may have the parameter's name, so a call of something unheard of is only suspect.
            certain = exists or is_reserved(name) or bool(near)
            if certain or len(re.findall(rf"(?<![\w$.]){parameter}\s*(?:[,)]|=(?!=))", body)) == 1:
                note = Note(file.path, line, f"the code calls {name}, which is not among its tools; {fix}")
                self._report(note, certain=certain)


def _braces_fix(name: str) -> str:
    path = name.removeprefix("$")
    if path.partition(".")[0] in ("input", "parent", "state", "session", "context", "workspace"):
        return f"write {{{{$.{path}}}}} to insert it, or \\{{{{ for plain braces"
    return f"write {{{{$.input.{path}}}}} for an input, put an inclusion alone on its line, or \\{{{{ for plain braces"


def _is_declared(name: str, declared: list[str]) -> bool:
    called = re.sub(r"\.(call|apply|bind)$", "", name)
    return any(one in (name, called) or (one.endswith(".*") and name.startswith(one[:-1])) for one in declared)


def _is_plain(schema: Json) -> TypeGuard[JsonObject]:
    """Whether `type`, `properties` and `required` say all that matters here."""
    return isinstance(schema, dict) and _COMPOSED.isdisjoint(schema)


def _types(schema: JsonObject, *otherwise: str) -> list[str]:
    kinds = schema.get("type", otherwise)
    return [str(kind) for kind in kinds] if isinstance(kinds, list | tuple) else [str(kinds)]


def _required(schema: JsonObject) -> list[str]:
    required = schema.get("required")
    return [str(key) for key in required] if isinstance(required, list) else []


def _misfits(given: Json, wanted: Json, place: Place) -> Iterator[str]:
    """Why no value of the schema `given` can fit the schema `wanted`."""
    if not (_is_plain(given) and _is_plain(wanted)):
        return
    at = f" at {path_of(place)}" if place else ""
    has, takes = ({"number" if kind == "integer" else kind for kind in _types(one)} for one in (given, wanted))
    if has and takes and has.isdisjoint(takes):
        kinds = [" or ".join(_types(one)) for one in (given, wanted)]
        yield f"a value of type {kinds[0]}{at}, where it takes {kinds[1]}; build its input with next.input"
    elif has == {"object"} and isinstance(keys := given.get("properties"), dict):
        if given.get("additionalProperties") is False:
            for key in _required(wanted):
                if key not in keys:
                    near = nearest(key, keys.keys() - _required(wanted))
                    fix = f"rename '{near}'" if near else "add it to next.input"
                    yield f"no '{key}'{at}, which it requires; {fix}"
        if isinstance(parts := wanted.get("properties"), dict):
            for key, inner in keys.items():
                yield from _misfits(inner, parts.get(key), (*place, key))
