"""The rules that a routine must keep whatever its neighbours are."""

import re
from collections.abc import Callable, Mapping
from functools import partial

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, JsonObject, to_json
from berry_tui.base.yaml_values import Place
from berry_tui.language.frontmatter import is_reserved
from berry_tui.language.instructions import READERS, Form, selection_of
from berry_tui.language.judgments import alternatives, judgments
from berry_tui.language.notes import Note
from berry_tui.language.paths import LITERAL, steps
from berry_tui.language.promptforge.header import VERSION_KEY
from berry_tui.language.schema_checks import schema_faults
from berry_tui.language.schemas import contract
from berry_tui.language.source_file import Ref, SourceFile, with_addresses

Checker = Callable[[str], tuple[int, str] | None]
"""Given code, the line in it and the message of its first syntax error."""


def _line_in_file(first_line: int, line: re.Match[str]) -> str:
    return str(first_line + int(line[0]) - 1)


class Checked:
    def __init__(self, file: SourceFile, checkers: Mapping[str, Checker], *, is_shipped: bool) -> None:
        """The schemas and code of a file that comes with Berry are checked by its tests, so no start loads those."""
        self.errors = list(file.errors)
        self.warnings: list[Note] = []
        self._file = file
        self._schemas: JsonObject = {}
        if file.kind == "prompt":
            self._check_prompt(checkers.get("lua"))
        else:
            self._check_kind()
            self._check_model()
            self._check_tools()
            self._check_schemas(is_shipped)
            self._check_next()
            self._check_body({} if is_shipped else checkers)
        del self._file  # Findings are cached under a weak reference to their file.

    def _error(self, place: Place, text: str) -> None:
        self.errors.append(self._file.note(place, text))

    def _check_prompt(self, checker: Checker | None) -> None:
        file = self._file
        if VERSION_KEY in file.faulty:
            return
        self.errors += [Note(file.path, *fault) for fault in file.outline.faults]
        for section, block in file.outline.blocks():
            if checker and (error := checker(block.code)):
                message = re.sub(r"(?<=at line )\d+", partial(_line_in_file, block.line), error[1])
                text = f"in '{section.heading}', {message}; correct the Lua"
                self.errors.append(Note(file.path, block.line + error[0] - 1, text))

    def _check_kind(self) -> None:
        kind, header = self._file.kind, self._file.header
        if kind == "content" and (extra := [key for key in header if key not in ("name", "description")]):
            self._error(
                (extra[0],),
                f"without model or language this is content, which cannot have {', '.join(extra)}; "
                "add model: {select: {operation: generation}} or language: javascript",
            )
        if kind == "code" and "model" in header:
            self._error(("model",), "a routine cannot have both model and language; keep one")
        for key in ("configure", "small"):
            if kind in ("code", "classifier") and key in header:
                self._error((key,), f"only a generator can have {key}; remove it")
        declared = {name for _, name, _ in self._file.tools}
        for name in header.get("small", {}).get("tools", ()):
            if name not in declared and "tools" not in self._file.faulty:
                self._error(("small", "tools", name), f"'{name}' is not among its tools; add it there, or remove it")

    def _check_model(self) -> None:
        model = self._file.header.get("model", {})
        if bool(model.get("provider")) != bool(model.get("id")) and "model" not in self._file.faulty:
            self._error(("model",), "an exact connection needs both provider and id; give both, or use select alone")

    def _check_tools(self) -> None:
        seen = set()
        for index, name, options in self._file.tools:
            place = ("tools", index)
            if name in seen:
                self._error(place, f"'{name}' is listed twice; keep one entry")
            seen.add(name)
            for key in filter(options.get, ("name", "copy")):
                self._check_task_option(place, key, options)
            if options.get("copy") and is_reserved(name):
                self._error(place, f"only a routine can work in a copy; call '{name}' from one")
            if self._file.kind == "classifier" and (name not in READERS.values() or any(options.values())):
                self._error(
                    place,
                    f"a classifier calls nothing, so its tools can only be plain readers "
                    f"({', '.join(READERS.values())}); move '{name}' to a generator",
                )

    def _check_task_option(self, place: Place, key: str, options: JsonObject) -> None:
        value = options[key]
        if not options.get("async"):
            self._error(place, f"only a task can have {key}; add async: true")
        try:
            if isinstance(value, str) and not (value.startswith("$") and steps(value)[:1] == ("input",)):
                self._error(place, f"{key} is read from the task's input; write a path such as $.input.{key}")
        except Failure as failure:
            self._error(place, failure.message)

    def _check_schemas(self, is_shipped: bool) -> None:
        for key in ("input", "output"):
            if key in self._file.header:
                schema = with_addresses(self._file.header[key], lambda name: f"berry://{name}")
                faults = [] if is_shipped else schema_faults(schema)
                for place, text in faults:
                    self._error((key, *place), text)
                if not faults:
                    self._schemas[key] = schema
        if self._file.kind == "classifier" and "output" in self._schemas:
            self._check_finite(self._schemas["output"])

    def _check_finite(self, schema: JsonObject) -> None:
        try:
            found = judgments(schema)
        except Failure as failure:
            self._error(("output",), failure.message)
            return
        for name, _, choices in found:
            place = ("output", "properties", name) if name else ("output",)
            part = schema["properties"][name] if name else schema
            if name and '"$ref"' in to_json(part):
                continue  # Taken out of its schema, it could not be resolved.
            for value, _ in choices:
                if contract(part).violation(value):
                    text = f"the schema refuses its own alternative {to_json(value)}; list it once, and check its type"
                    self._error(place, text)
                    break

    def _check_next(self) -> None:
        written = self._file.next
        if "next" not in self._file.header:
            return
        form = written.keys() - {"input"}
        if form not in ({"to"}, {"select", "cases"}) and "next" not in self._file.faulty:
            self._error(("next",), "next needs either to, or select with cases; write one of those forms")
        self._check_tree(written.get("input"), ("next", "input"))
        if "select" in written and self._check_path(written["select"], ("next", "select")) and "cases" in written:
            self._foresee_cases(written["select"], written["cases"])

    def _check_tree(self, tree: Json, place: Place) -> None:
        if isinstance(tree, Ref):
            return
        if isinstance(tree, str):
            self._check_path(tree, place)
        elif isinstance(tree, dict) and LITERAL in tree:
            if len(tree) > 1:
                self._error(place, f"{LITERAL} must be alone in its map; move the other keys into or out of it")
        elif isinstance(tree, dict | list):
            for step, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
                self._check_tree(item, (*place, step))

    def _check_path(self, path: str, place: Place) -> bool:
        try:
            if path.startswith("$") and steps(path)[:1] in ((), ("input",), ("output",)):
                return True
            literal = f", or write {{{LITERAL}: {to_json(str(path))}}} for text" if place[1] == "input" else ""
            self._error(place, f"'{path}' is not a path that next can read; start with $.input or $.output{literal}")
        except Failure as failure:
            self._error(place, failure.message)
        return False

    def _foresee_cases(self, path: str, cases: JsonObject) -> None:
        root, *inner = steps(path) or ("",)
        schema: Json = self._schemas.get(str(root))
        for step in inner:
            if isinstance(schema, dict):
                schema = schema.get("properties", {}).get(step) if isinstance(step, str) else schema.get("items")
        values = [choice.value for choice in alternatives(schema)]
        found: list[tuple[Place, str]] = []
        for value in values:
            if not isinstance(value, str):
                found.append(((), f"{path} can be {to_json(value)}, which fails the run; use strings as labels"))
            elif value not in cases:
                found.append(((), f"{path} can be {to_json(value)}, which fails the run; add a case for it"))
        if values and all(isinstance(value, str) for value in values):
            found += [((label,), f"{path} is never '{label}'; remove the case") for label in cases.keys() - values]
        if not values and isinstance(schema, dict) and "string" not in schema.get("type", "string"):
            found.append(((), f"{path} is never a string, which fails the run; select a string label"))
        self.warnings += [self._file.note(("next", "cases", *place), text) for place, text in found]

    def _check_body(self, checkers: Mapping[str, Checker]) -> None:
        file = self._file
        if (checker := checkers.get(file.header.get("language", ""))) and (error := checker(file.body)):
            self.errors.append(Note(file.path, file.body_line + error[0] - 1, f"{error[1]}; correct the code"))
        for part in file.parts:
            if isinstance(part, Form) and part.kind == "selection":
                try:
                    selection_of(part.text)
                except Failure as failure:
                    self.errors.append(Note(file.path, part.line, failure.message))
