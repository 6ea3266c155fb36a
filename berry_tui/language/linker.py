"""Turns resolved sources into routines: expands their text, and puts ids and addresses in place of names."""

from collections.abc import Iterator
from itertools import groupby

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.needs import ModelNeed
from berry_tui.base.values import Json
from berry_tui.language.build import digest
from berry_tui.language.instructions import READERS, Form, selection_of
from berry_tui.language.limits import MAX_INSTRUCTION_CHARACTERS
from berry_tui.language.notes import Note, build_failure
from berry_tui.language.other_agents import names_other_agent
from berry_tui.language.paths import LITERAL
from berry_tui.language.pinned import Text
from berry_tui.language.promptforge.linking import prompt_routine
from berry_tui.language.resolver import Resolver, Unit
from berry_tui.language.routine import LOAD, Configure, Next, Port, Routine, Selection, Small, SmallTool, ToolUse
from berry_tui.language.source_file import Use, with_addresses


def _address(name: str, content: Json) -> str:
    return f"berry://{name}@{digest(content)[:16]}"


class Linker:
    """Raises a Failure with every error that it or the resolver found."""

    def __init__(self, resolver: Resolver) -> None:
        resolver.finish()
        self._resolver = resolver
        self._errors = list(resolver.errors)
        self.texts = dict(resolver.exported)
        self._references = {id: resolver.imported[id].references for id in resolver.exported}
        self._small_bodies: dict[str, tuple[str | Selection, ...]] = {}
        for id in self._dependencies_first():
            self._expand(id, resolver.units[id])
        if self._errors:
            raise build_failure(self._errors)
        self.routines = {id: self._routine(id, unit) for id, unit in resolver.units.items()} | resolver.imported

    def _mentions(self, unit: Unit) -> Iterator[tuple[Use, str]]:
        for use in unit.file.uses:
            if use.role in ("inclusion", "reference") and use.name in unit.targets:
                yield use, unit.targets[use.name]

    def _dependencies_first(self) -> Iterator[str]:
        units = self._resolver.units
        for first, unit in units.items():
            trail = {} if first in self.texts else {first: self._mentions(unit)}
            while trail:
                id = next(reversed(trail))
                for use, target in trail[id]:
                    if target in trail:
                        ids = list(trail)
                        loop = " → ".join(units[step].file.name for step in [*ids[ids.index(target) :], target])
                        text = f"inclusions and references form a cycle, {loop}; remove one of them"
                        self._errors.append(Note(units[id].file.path, use.line, text))
                    elif target not in self.texts:
                        trail[target] = self._mentions(units[target])
                        break
                else:
                    del trail[id]
                    yield id

    def _expand(self, id: str, unit: Unit) -> None:
        references: dict[str, str] = {}
        addresses = []
        for use, target in self._mentions(unit):
            if target in self.texts:
                addresses.append(self.texts[target].address)
                if use.role == "reference":
                    references[self.texts[target].address] = target
                if self._resolver.kind(target) == "content":
                    references |= self._references[target]
        self._references[id] = references
        file = unit.file
        address = _address(file.name, [with_addresses(file.header, str), file.body, addresses])
        self.texts[id] = Text(address, _joined(self._parts(unit)))
        if name := file.header.get("small", {}).get("instructions"):
            line = next(use.line for use in file.uses if use.name == name)
            self._small_bodies[id] = self._form(unit, Form("inclusion", name, line))

    def _parts(self, unit: Unit) -> list[str | Selection]:
        file = unit.file
        parts: list[str | Selection] = []
        size = 0
        for written in file.parts:
            for part in (written,) if isinstance(written, str) else self._form(unit, written):
                parts.append(part)
                size += len(part if isinstance(part, str) else part.path)
            if size > MAX_INSTRUCTION_CHARACTERS:
                text = f"inclusions make this longer than {MAX_INSTRUCTION_CHARACTERS:,} characters; use [[name]]"
                self._errors.append(Note(file.path, file.body_line, text))
                return []
        return parts

    def _form(self, unit: Unit, form: Form) -> tuple[str | Selection, ...]:
        parts: tuple[str | Selection, ...]
        if form.kind == "selection":
            try:
                parts = (selection_of(form.text),)
            except Failure:  # The file's own checks have reported it.
                return ()
        elif text := self.texts.get(unit.targets.get(form.text, "")):
            parts = text.parts if form.kind == "inclusion" else (text.address,)
        else:
            return ()
        if unit.file.kind != "content" and "tools" not in unit.file.faulty:
            declared = {None, *(name for _, name, _ in unit.file.tools)}
            for part in parts:
                if isinstance(part, Selection) and (reader := READERS.get(part.source)) not in declared:
                    self._errors.append(Note(unit.file.path, form.line, f"{part.path} needs {reader}; add it to tools"))
        return parts

    def _routine(self, id: str, unit: Unit) -> Routine:
        file = unit.file
        assert file.kind, "a file of doubtful kind has an error"
        header = with_addresses(file.header, str)
        if unit.slots:
            place = unit.tree.relative(file.path), unit.tree.scope
            routine = Routine(id, file.name, header["description"].strip(), file.kind, *place, functions=unit.functions)
            return prompt_routine(routine, file, unit.slots, unit.targets)
        for key in header.keys() & {"description", "input", "output"}:
            header[key] = with_addresses(file.header[key], lambda name: self.texts[unit.targets[name]].address)
        tools = self._tools(unit, id)
        body = self.texts[id].parts
        if file.kind in ("content", "code"):
            body = ("".join(part if isinstance(part, str) else "{{" + part.path + "}}" for part in body),)
        model, configure = header.get("model", {}), header.get("configure")
        return Routine(
            id=id,
            name=file.name,
            description=header.get("description", "").strip(),
            kind=file.kind,
            file=unit.tree.relative(file.path),
            scope=unit.tree.scope,
            body=body,
            body_line=file.body_line,
            language=header.get("language", ""),
            model=_need(model, tools=file.kind == "generator" and bool(tools)) if "model" in header else None,
            effort=model.get("effort"),
            max_output_tokens=model.get("max_output_tokens"),
            input=header.get("input"),
            output=header.get("output"),
            tools=tools,
            functions=unit.functions,
            references=self._references[id]
            | {use.address: use.routine for use in tools if use.address and use.routine},
            next=self._next(unit) if file.next else None,
            configure=configure and Configure(unit.targets[configure["routine"]], tuple(configure["fields"])),
            small=self._small(id, header["small"]) if "small" in header else None,
            port=Port(**header.get("port", {})),
            limits={name: float(amount) for name, amount in header.get("limits", {}).items()},
        )

    def _small(self, id: str, written: Json) -> Small:
        return Small(self._small_bodies.get(id), msgspec.convert(written.get("tools"), dict[str, SmallTool] | None))

    def _tools(self, unit: Unit, id: str) -> tuple[ToolUse, ...]:
        tools = []
        for _, name, options in unit.file.tools:
            target, address = unit.targets.get(name, ""), ""
            if options.get("deferred"):
                address = self.texts[target].address if target else _address(name, name)
            is_async, output = options.get("async", False), options.get("output", False)
            optional, read_only = options.get("optional", False), options.get("read_only", False)
            label = options.get("name", "")
            copy = "$" if options.get("copy") is True else options.get("copy") or ""
            tools.append(ToolUse(name, target, is_async, output, address, optional, read_only, label, copy))
        loads = self._references[id] or any(
            tool.address or not (tool.routine or tool.name.startswith("runtime.") or names_other_agent(tool.name))
            for tool in tools
        )
        if unit.file.kind == "generator" and loads and all(tool.name != LOAD for tool in tools):
            tools.append(ToolUse(LOAD))
        return tuple(tools)

    def _next(self, unit: Unit) -> Next:
        def target(name: str) -> str:
            return LOAD if name == LOAD else unit.targets[name]

        def address(name: str) -> str:
            return self.texts[unit.targets[name]].address

        def tree(value: Json) -> Json:
            if isinstance(value, list):
                return [tree(item) for item in value]
            if isinstance(value, dict) and LITERAL not in value:
                return {key: tree(item) for key, item in value.items()}
            # A bare address would be read as a path.
            return with_addresses(value, address if isinstance(value, dict) else lambda name: {LITERAL: address(name)})

        written = unit.file.next
        return Next(
            to=target(written["to"]) if "to" in written else "",
            select=str(written.get("select", "")),
            cases={label: name and target(name) for label, name in written.get("cases", {}).items()},
            input=tree(written.get("input", "$.output")),
        )


def _need(model: Json, *, tools: bool) -> ModelNeed:
    exact = {key: model.get(key, "") for key in ("provider", "id")}
    return msgspec.convert({**exact, **model.get("select", {}), "tools": tools}, ModelNeed)


def _joined(parts: list[str | Selection]) -> tuple[str | Selection, ...]:
    joined: list[str | Selection] = []
    for is_text, group in groupby(filter(None, parts), lambda part: isinstance(part, str)):
        run = list(group)
        joined += ["".join(map(str, run))] if is_text else run
    return tuple(joined)
