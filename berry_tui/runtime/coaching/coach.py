"""What is done for a small model around each of its replies.

Each look and each remark is a step. A restored position takes those that are on record, whatever its model is now.
"""

from collections.abc import Sequence

from berry_tui.base.failure import Failure
from berry_tui.base.needs import ModelNeed
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject
from berry_tui.language.routine import ToolUse
from berry_tui.models.connection import Text
from berry_tui.protocol.events import Ended, Event, Read
from berry_tui.protocol.values import ToolCall
from berry_tui.runtime.coaching.clues import is_question
from berry_tui.runtime.coaching.progress import BACKGROUND_CHARACTERS, CHANGES, Progress
from berry_tui.runtime.steps.invocation import value_of
from berry_tui.runtime.talking.conversation import content_parts
from berry_tui.runtime.talking.dialogue import Dialogue
from berry_tui.tools.guidance import FILE

LOOK_TOOL = "runtime.files.look"
REQUEST_CHARACTERS = 4000

_WRITERS_TOOLS = {"files.read", *CHANGES}


def _text(content: Json) -> str:
    return "\n\n".join(part.text for part in content_parts(content) if isinstance(part, Text))


class Coach:
    def __init__(self, dialogue: Dialogue) -> None:
        self._dialogue = dialogue
        self._call = dialogue.call
        self._has_looked = False
        self.progress = Progress(_text(dialogue.call.input) if dialogue.call.routine.small else "")

    @property
    def _declared(self) -> set[str]:
        return {use.name for use in self._call.routine.tools}

    @property
    def _is_small(self) -> bool:
        need = self._call.routine.model
        return bool(need and self._call.run.setup.is_small(need))

    def hear(self, read: Read) -> None:
        """A message that comes before the answer adds to the request."""
        if read.source in ("user", "parent"):
            earlier = "" if self.progress.is_answered else self.progress.request
            request = f"{earlier}\n\n{_text(read.content)}".strip() if self._call.routine.small else ""
            self.progress, self._has_looked = Progress(request), False

    async def prepare(self) -> None:
        """Show the model the files that a new request concerns, or what is left to do after a change."""
        progress, has_looked, self._has_looked = self.progress, self._has_looked, True
        if not self._call.routine.small:
            return
        if not has_looked and (found := await self._look({"request": progress.request[:REQUEST_CHARACTERS]})):
            progress.terms, progress.named, progress.files = found["terms"], found["named"], dict(found["files"])
            parts = (part for message in self._dialogue.conversation.whole() for part in message.parts)
            told = "\n".join(part.text for part in parts if isinstance(part, Text))
            if new := [part for part in (found["listing"], *progress.files.values()) if part not in told]:
                self._tell("\n\n".join([*new, f"The person's request: {one_line(progress.request, 300)}"]))
        elif progress.changed and (found := await self._look({"changed": progress.changed, "terms": progress.terms})):
            progress.files |= found["files"]
            self._tell(progress.after_change(found["faults"], found["paths"]))
        if self._is_small:
            only_asks = not progress.is_answered and is_question(progress.request)
            if only_asks or self._call.scope().policy.mode == "read-only":
                progress.shunned |= set(CHANGES)

    def note(self, calls: Sequence[ToolCall], responses: Sequence[Event]) -> None:
        for call, response in zip(calls, responses, strict=True):
            if isinstance(response, Ended) and self._is_small:
                self.progress.count(call, response)
            if isinstance(response, Ended) and self._call.routine.small and isinstance(call.input, dict):
                self.progress.note(call, response)

    def leaves_text_out(self, call: ToolCall) -> bool:
        """Whether a call names a file and no more, as its routine lets a small model do."""
        small = self._call.routine.small
        how = small.tools.get(call.name) if small and small.tools and call.name in CHANGES else None
        is_bare = isinstance(call.input, dict) and call.input.keys() == {"path"} and isinstance(call.input["path"], str)
        return bool(how and how.required == ("path",) and is_bare and self._declared >= _WRITERS_TOOLS)

    async def completed(self, call: ToolCall, need: ModelNeed) -> tuple[ToolCall, Failure | None]:
        """Such a call with its text, or as it is with the reason why it cannot be made."""
        from berry_tui.runtime.coaching.writer import Brief, NotWritten, written

        progress, path, conversation = self.progress, call.input["path"], self._dialogue.conversation
        if reason := progress.begin_writing(path):
            return call, Failure("not_written", reason)
        rules = [conversation.fixed.workspace.get("instructions", "") if conversation.fixed else ""]
        rules += [text for topic, text in conversation.told.items() if topic.endswith(FILE)]
        brief = Brief(progress.request, self._earlier() + progress.background(path), "\n\n".join(filter(None, rules)))
        try:
            name, input = await written(self._call, need, call, brief)
        except NotWritten as failure:
            return call, failure
        return ToolCall(call.id, name, input), None

    def _earlier(self) -> list[str]:
        """The model's last answer, to which a request such as "yes, do that" refers."""
        for message in reversed(self._dialogue.conversation.whole()):
            if message.role == "assistant" and message.parts and isinstance(last := message.parts[-1], Text):
                return [f"Before the request, you said:\n{last.text[-BACKGROUND_CHARACTERS:]}"]
        return []

    async def _look(self, input: JsonObject) -> JsonObject:
        call = self._call
        if past := call.peek_past():
            if not (past.opening and past.opening.name == LOOK_TOOL):
                return {}
            input = past.opening.input
        elif not (self._is_small and self._declared >= {"files.read", "files.search"}):
            return {}
        step = call.invoke(ToolUse(LOOK_TOOL), input)
        step.started.label = "Looking at the files"
        return dict(value_of(await call.result(step)))

    def _tell(self, text: str) -> None:
        if self._dialogue.may_interject:
            self._dialogue.tell(text, "runtime")
