"""What a generator's model is given besides messages: its instructions, its tools, and notes on its surroundings.

A provider caches the start of a request, so the instructions and tools stay as they were at a conversation's first
request, until its next summary. What changes meanwhile is told in notes, which only add to the conversation.
"""

import re

from msgspec.structs import replace

from berry_tui.base.text import one_line
from berry_tui.base.values import JsonObject
from berry_tui.language.instructions import render
from berry_tui.language.routine import LOAD, Routine, ToolUse
from berry_tui.models.connection import ModelInfo, ToolSpec
from berry_tui.protocol.events import Briefed, Fixed
from berry_tui.protocol.values import ToolCall
from berry_tui.runtime.coaching.tools import for_small_model
from berry_tui.runtime.kinds.facts import facts
from berry_tui.runtime.kinds.git_state import GitStates
from berry_tui.runtime.kinds.offering import not_set_up, specs_of
from berry_tui.runtime.kinds.searching import SEARCH, as_called, left_to_search, search_tools
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.setup import Setup
from berry_tui.runtime.talking.conversation import Conversation
from berry_tui.runtime.talking.dialogue import Dialogue
from berry_tui.tools.skills import LOAD_TOOL


class Prefix:
    """The instructions and tools with which each request of a conversation starts."""

    def __init__(
        self, linked: Linked, routine: Routine, selected: JsonObject, fixed: Fixed, instructions: str | None = None
    ) -> None:
        self.fixed = fixed
        self.tools: dict[ToolUse, ToolSpec] = specs_of(linked, routine, fixed.listed)
        """With those that are `fixed.hidden`. A call to one of them fails with the reason."""
        shown = ((use, spec) for use, spec in self.tools.items() if use.address and use.name not in fixed.hidden)
        lines = [f"- {use.name} ({use.address}): {spec.description}" for use, spec in shown]
        listing = "\n\nMore tools. To call one, first load its address:\n" + "\n".join(lines) if lines else ""
        values = selected | {"workspace": fixed.workspace}
        self.instructions = render(routine, values) + listing if instructions is None else instructions
        self._for_small = self.instructions
        if instructions is None and routine.small and routine.small.body is not None:
            self._for_small = render(replace(routine, body=routine.small.body), values).rstrip()
        self.searched = frozenset(fixed.searched)
        """The tools that are not listed, and that the model finds by search."""
        self.unlisted = self.searched.union(fixed.hidden)
        self._linked = linked
        self._routine = routine

    def offered(self, conversation: Conversation) -> list[ToolUse]:
        """The tools that can be called now, with those that are hidden."""
        offered = [use for use in self.tools if not use.address or use.address in conversation.loaded]
        if conversation.has_excerpts and not any(use.name == LOAD for use in offered):
            offered.append(ToolUse(LOAD))
        return offered + [ToolUse(SEARCH.name)] * bool(self.searched)

    def as_meant(self, given: ToolCall) -> ToolCall:
        """A call under its tool's true name. A connection knows only the names of the tools that it has offered."""
        asked, routines = as_called(given, self.searched), self._linked.build.routines
        if any(use.name == asked.name for use in self.tools):
            return asked
        names = {use.routine: use.name for use in self.tools if use.routine and routines[use.routine].found}
        names |= {name: name for name in self.unlisted}
        meant = (name for other, name in names.items() if asked.name in (other, re.sub("[.:]", "_", other)))
        return replace(asked, name=next(meant, asked.name))

    def for_request(self, info: ModelInfo, conversation: Conversation) -> tuple[str, list[ToolSpec]]:
        """The instructions and the tools, as a model is sent them."""
        shown = (use for use in self.offered(conversation) if use.name not in self.unlisted and use.name != SEARCH.name)
        tools = [self.tools.get(use) or self._linked.spec(use) for use in shown]
        searched = [tool for tool in self.tools.values() if tool.name in self.searched]
        if info.small:
            tools, searched = (for_small_model(self._routine, ones) for ones in (tools, searched))
        tools += search_tools([tool.name for tool in searched])
        return self._for_small if info.small else self.instructions, tools


def hidden_tools(linked: Linked, routine: Routine, setup: Setup, workspace: JsonObject) -> tuple[str, ...]:
    """Those that are not set up. With no skills their tool is one, if `load` is there to read any that come later."""
    no_skills = workspace.get("skills") == "" and {LOAD, LOAD_TOOL} <= {use.name for use in routine.tools}
    return (*not_set_up(linked, routine, setup), *[LOAD_TOOL] * no_skills)


class Briefing:
    """Keeps one position's model informed.

    `selected` and `listed` are what the position read when it was entered. `instructions` take the place of its own.
    """

    def __init__(
        self,
        dialogue: Dialogue,
        selected: JsonObject,
        listed: JsonObject,
        git: GitStates,
        instructions: str | None = None,
    ) -> None:
        self._call = dialogue.call
        self._conversation = dialogue.conversation
        self._selected = selected
        self._git = git
        self._read = Fixed.of(selected.get("workspace", {}), listed)
        self._instructions = instructions
        self._prefix: Prefix | None = None
        self._looked = False

    @property
    def prefix(self) -> Prefix:
        call, fixed = self._call, self._conversation.fixed or self._read
        if not self._prefix or fixed is not self._prefix.fixed:
            self._prefix = Prefix(call.run.linked, call.routine, self._selected, fixed, self._instructions)
        return self._prefix

    def look_again(self) -> None:
        """Have the next update look at all that can change, as at the start of a turn."""
        self._looked = False

    async def update(self) -> None:
        """Record what the model must know for its next decision. A restored call takes what is on record."""
        call, conversation = self._call, self._conversation
        while (past := call.peek_past()) and isinstance(past.outcome, Fixed | Briefed):
            conversation.apply(call.instant(past.outcome))
        if past:
            return
        conversation.catch_up()
        everything, self._looked = not self._looked, True
        if everything:
            await self._fix()
        found = await facts(call, conversation, self._read.workspace, self._git, everything=everything)
        if everything:
            found["tools"] = self._lost_tools()
        for topic, text in found.items():
            if text != conversation.told.get(topic, ""):
                conversation.apply(call.instant(Briefed("", topic, text, thread=conversation.thread)))

    def _lost_tools(self) -> str:
        """A note on the tools that are still offered, though they have gone or been denied since."""
        call, fixed = self._call, self._conversation.fixed or Fixed("")
        lost = [name for name in not_set_up(call.run.linked, call.routine, call.run.setup) if name not in fixed.hidden]
        if lost := lost + sorted(fixed.listed.keys() - self._read.listed.keys()):
            return f"These tools no longer work, so do not call them: {one_line(', '.join(lost), 2000)}"
        return "All your tools work again." * bool(self._conversation.told.get("tools"))

    async def _fix(self) -> None:
        call, conversation, read = self._call, self._conversation, self._read
        before = conversation.fixed or Fixed("")
        workspace, listed = read.workspace, read.listed
        if conversation.has_asked:
            workspace, listed = before.workspace or workspace, _kept_and_new(before.listed, listed)
        hidden = hidden_tools(call.run.linked, call.routine, call.run.setup, workspace)
        if conversation.has_asked:
            hidden = tuple(name for name in hidden if name in before.hidden)
        asked_with = before if conversation.has_asked else None
        searched = await left_to_search(call.run.setup, call.run.linked, call.routine, listed, asked_with)
        if (workspace, listed, hidden, searched) != (before.workspace, before.listed, before.hidden, before.searched):
            fixed = Fixed.of(workspace, listed, hidden, searched)
            fixed.thread = conversation.thread
            conversation.apply(call.instant(fixed))


def _kept_and_new(before: JsonObject, now: JsonObject) -> JsonObject:
    """MCP tools stay as they were offered. A new tool or input is taken, since it could not be called otherwise."""
    return before | {name: tool for name, tool in now.items() if tool["input"] != before.get(name, {}).get("input", 0)}
