"""What is done for a small model around each of its replies.

Each look and each remark is a step. A restored position takes those that are on record, whatever its model is now.
"""

from collections import Counter
from collections.abc import Sequence

from berry_tui.base.failure import Failure
from berry_tui.base.needs import ModelNeed
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, as_text, to_json
from berry_tui.language.routine import ToolUse
from berry_tui.models.connection import Expected, Text
from berry_tui.protocol.events import Ended, Event, Read
from berry_tui.protocol.values import ToolCall
from berry_tui.runtime.coaching.clues import is_question, is_test, speaks_of_failure
from berry_tui.runtime.talking.conversation import as_told, content_parts
from berry_tui.runtime.talking.dialogue import Dialogue
from berry_tui.tools.guidance import FILE

LOOK_TOOL = "runtime.files.look"
REQUEST_CHARACTERS = 4000
BACKGROUND_CHARACTERS = 1200
MOST_WASTED = 3
"""After so many calls that bring nothing new, the model must answer."""
MOST_WRITINGS = 4
"""After so many for one request, a failed command is no longer a reason to write a file again."""

_CHANGES = ("files.edit", "files.write")
_TESTS = "That is a test. Unless the test itself is wrong, change the code that it tests"
_WRITERS_TOOLS = {"files.read", *_CHANGES}


def _text(content: Json) -> str:
    return "\n\n".join(part.text for part in content_parts(content) if isinstance(part, Text))


class Coach:
    def __init__(self, dialogue: Dialogue) -> None:
        self._dialogue = dialogue
        self._call = dialogue.call
        self._declared = {use.name for use in dialogue.call.routine.tools}
        self._begin(dialogue.call.input)

    def _begin(self, request: Json) -> None:
        self._request = request
        self._has_looked = False
        self._writings = 0
        self._terms: JsonObject = {}
        self._files: dict[str, str] = {}
        """The files that the request concerns, as a model is shown them."""
        self._has_run = False
        self._failure: tuple[str, str] | None = None
        """The last command with its output, if it failed because of the project's files."""
        self._changed = ""
        """The file that the last reply changed."""
        self._finished: set[str] = set()
        """The files that have been written, with nothing to speak against them since."""
        self._tries: Counter[str] = Counter()
        """How often each call has had the same result."""
        self._wasted = 0
        """How many calls have brought nothing new since a file was last written."""
        self._faults: set[str] = set()
        self.shunned: set[str] = set()
        """The tools that the next reply should not call."""
        self.expected: Expected = None

    @property
    def _is_small(self) -> bool:
        need = self._call.routine.model
        return bool(need and self._call.run.setup.is_small(need))

    def hear(self, read: Read) -> None:
        self.shunned, self.expected = set(), None
        if read.source in ("user", "parent"):
            self._begin(read.content)

    async def prepare(self) -> None:
        """Show the model the files that a new request concerns, or what its last change has left wrong."""
        has_looked, changed, self._has_looked, self._changed = self._has_looked, self._changed, True, ""
        if self._wasted >= MOST_WASTED:
            self.expected, self._wasted = "answer", 0
        if not self._call.routine.small:
            return
        if not has_looked and (found := await self._look({"request": _text(self._request)[:REQUEST_CHARACTERS]})):
            self._terms, self._files = found["terms"], dict(found["files"])
            parts = (part for message in self._dialogue.conversation.whole() for part in message.parts)
            told = "\n".join(part.text for part in parts if isinstance(part, Text))
            if new := [part for part in (found["listing"], *self._files.values()) if part not in told]:
                self._tell([*new, f"The person's request: {one_line(_text(self._request), 300)}"])
        elif changed and (found := await self._look({"changed": changed, "terms": self._terms})):
            self._files |= found["files"]
            self._tell(self._after_change(found["faults"], found["paths"]))
        if self._is_small and is_question(_text(self._request)):
            self.shunned.update(_CHANGES)

    def _after_change(self, faults: list[str], paths: list[str]) -> list[str]:
        """What is left to do. The model is held to each thing once, since it may have a reason to leave it."""
        if not self._faults.issuperset(faults):
            self.expected = "call"
            self._faults.update(faults)
            self._finished.difference_update(paths)
            return faults
        if self._failure:
            check = f"run this again: {self._failure[0]}"
        elif not self._has_run and (test := next(filter(is_test, self._files), None)):
            check = f"run {test}"
        else:
            return ["That file is as it should be now. Call answer, unless the request asks for more."]
        self.shunned.update(_CHANGES)
        return [f"To check the change, {check}"]

    def leaves_text_out(self, call: ToolCall) -> bool:
        """Whether a call names a file and no more, as its routine lets a small model do."""
        small = self._call.routine.small
        how = small.tools.get(call.name) if small and small.tools and call.name in _CHANGES else None
        is_bare = isinstance(call.input, dict) and call.input.keys() == {"path"} and isinstance(call.input["path"], str)
        return bool(how and how.required == ("path",) and is_bare and self._declared >= _WRITERS_TOOLS)

    async def completed(self, call: ToolCall, need: ModelNeed) -> tuple[ToolCall, Failure | None]:
        """Such a call with its text, or as it is with the reason why it cannot be made."""
        from berry_tui.runtime.coaching.writer import Brief, NotWritten, written

        path, conversation = call.input["path"], self._dialogue.conversation
        if path in self._finished:
            self.shunned.update(name for name in self._declared if name.startswith("files."))
            self._wasted += MOST_WASTED - 1
            return call, Failure("not_written", f"{path} needs no second change. Tell the person what you have done.")
        if (
            path in self._files
            and is_test(path)
            and speaks_of_failure(_text(self._request))
            and _TESTS not in self._faults
        ):
            self._faults.add(_TESTS)
            self.expected = "call"
            code = ", ".join(name for name in self._files if not is_test(name))
            return call, Failure("not_written", f"{_TESTS}{': ' * bool(code)}{code}.")
        self._finished.add(path)
        others = [text for name, text in self._files.items() if name != path and len(text) <= BACKGROUND_CHARACTERS]
        background = [*self._earlier(), *others[:2]]
        if self._failure:
            background.append("The command {} gave:\n{}".format(*self._failure))
        rules = [conversation.fixed.workspace.get("instructions", "") if conversation.fixed else ""]
        rules += [text for topic, text in conversation.told.items() if topic.endswith(FILE)]
        brief = Brief(_text(self._request), background, "\n\n".join(filter(None, rules)))
        self._writings, self._wasted = self._writings + 1, 0
        try:
            name, input = await written(self._call, need, call, brief)
        except NotWritten as failure:
            if failure.code == "not_found":
                self._finished.remove(path)
            return call, failure
        return ToolCall(call.id, name, input), None

    def _earlier(self) -> list[str]:
        """The model's last answer, to which a request such as "yes, do that" refers."""
        for message in reversed(self._dialogue.conversation.whole()):
            if message.role == "assistant" and message.parts and isinstance(last := message.parts[-1], Text):
                return [f"Before the request, you said:\n{last.text[-BACKGROUND_CHARACTERS:]}"]
        return []

    def note(self, calls: Sequence[ToolCall], responses: Sequence[Event]) -> None:
        """After a reply's calls: remember what they showed, and hold the model back from one that it repeats."""
        for call, response in zip(calls, responses, strict=True):
            if not isinstance(response, Ended):
                continue
            if self._is_small:
                self._tries[key := to_json((call.name, call.input, response.value, response.error))] += 1
                if self._tries[key] > 1:
                    self.shunned.add(call.name)
                    self._wasted += 1
            if response.error or not (self._call.routine.small and isinstance(response.value, dict)):
                continue
            if call.name in _CHANGES:
                self._changed = call.input["path"]
                self._files.pop(self._changed, None)
            elif call.name == "process.run":
                self._ran(call.input["command"], response)

    def _ran(self, command: str, ended: Ended) -> None:
        self._has_run, self._failure = True, None
        if not ended.value.get("exit"):
            return
        output = as_text(as_told(ended))[-BACKGROUND_CHARACTERS:]
        # A missing program is no reason to change the code again.
        if not self._files or any(path.rpartition("/")[2] in output for path in self._files):
            self._failure = command, output
            if self._writings < MOST_WRITINGS:
                self._finished.clear()

    def replied(self) -> None:
        """What held for a reply does not hold for the next."""
        self.shunned, self.expected = set(), None

    async def _look(self, input: JsonObject) -> JsonObject:
        call = self._call
        if past := call.peek_past():
            if not (past.opening and past.opening.name == LOOK_TOOL):
                return {}
            input = past.opening.input
        elif not (self._is_small and self._declared >= {"files.read", "files.search"}):
            return {}
        return dict(await call.use(ToolUse(LOOK_TOOL), input))

    def _tell(self, parts: Sequence[str]) -> None:
        if parts and self._dialogue.may_interject:
            self._dialogue.tell("\n\n".join(parts), "runtime")
