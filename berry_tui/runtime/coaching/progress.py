"""How far a small model has come with one request, and what it may do next. Nothing here touches the disk."""

import re
import shlex
from collections import Counter
from pathlib import PurePath

from berry_tui.base.values import JsonObject, as_text, to_json
from berry_tui.models.connection import Expected
from berry_tui.protocol.events import Ended
from berry_tui.protocol.values import ToolCall
from berry_tui.runtime.coaching.clues import is_test, spares, speaks_of_failure
from berry_tui.runtime.talking.conversation import as_told

CHANGES = ("files.edit", "files.write")
BACKGROUND_CHARACTERS = 1200
MOST_WASTED = 3
"""After so many calls that bring nothing new, the model must answer."""
MOST_WRITINGS = 4
"""After so many for one request, a failed command is no longer a reason to write a file again."""

_FILE_TOOLS = ("files.read", "files.search", *CHANGES)
_REDIRECTED = re.compile(r"> *(\w[\w./-]*)$")
_NONE: frozenset[str] = frozenset()
"""Every task has a `Progress`, and few ever fill its sets, so they start as this one."""


class Progress:
    def __init__(self, request: str) -> None:
        self.request = request
        self.is_answered = False
        self.terms: JsonObject = {}
        self.named: list[str] = []
        self.files: dict[str, str] = {}
        """These three are as `looking.glance` gives them."""
        self.changed = ""
        """The file that the last reply changed."""
        self.shunned = _NONE
        """The tools that the next reply should not call."""
        self.expected: Expected = None
        self._has_run = False
        self._failure: tuple[str, str] | None = None
        """The last command with its output, if it failed because of the project's files."""
        self._tried = _NONE
        """The files that the model has had its try at, with no reason for another since."""
        self._written = _NONE
        self._writings = 0
        self._results: Counter[str] = Counter()
        self._wasted = 0
        self._said = _NONE
        """What it has been held to. That happens once, since it may have a reason to leave a thing as it is."""

    def replied(self, *, with_calls: bool) -> None:
        self.shunned, self.expected, self.changed = _NONE, None, ""
        self.is_answered |= not with_calls

    def count(self, call: ToolCall, ended: Ended) -> None:
        """Hold the model back from a call that it has made before, with the same result."""
        self._results[key := to_json((call.name, call.input, ended.value, ended.error))] += 1
        if self._results[key] > 1:
            self.shunned |= {call.name}
            self._wasted += 1
        if self._wasted >= MOST_WASTED:
            self.expected, self._wasted = "answer", 0

    def note(self, call: ToolCall, ended: Ended) -> None:
        if call.name in CHANGES and not ended.error:
            self.changed = as_text(call.input.get("path"))
            self._written |= {self.changed}
            self.files.pop(self.changed, None)
        elif call.name in CHANGES and ended.error and ended.error.code == "not_found":
            self._tried -= {as_text(call.input.get("path"))}
        elif call.name == "process.run" and isinstance(ended.value, dict):
            self._has_run, self._failure = True, None
            output = as_text(as_told(ended))[-BACKGROUND_CHARACTERS:] if ended.value.get("exit") else ""
            if not output and (target := _REDIRECTED.search(as_text(call.input.get("command")))):
                self.changed = target[1]
                self._written |= {self.changed}
            # A missing program is no reason to change the code again.
            if output and (not self.files or any(path.rpartition("/")[2] in output for path in self.files)):
                self._failure = as_text(call.input.get("command")), output
                if self._writings < MOST_WRITINGS:
                    self._tried = _NONE

    def begin_writing(self, path: str) -> str:
        """Why the model is not to write this file now, or "" if it is."""
        if path in self._tried:
            self.shunned |= set(_FILE_TOOLS)
            self._wasted += MOST_WASTED - 1
            if path in self._written:
                return f"{path} needs no second change. Tell the person what you have done."
            return f"{path} could not be changed. Tell the person that, and why."
        if path in self.files and is_test(path) and speaks_of_failure(self.request) and self._holds_to([path]):
            code = ", ".join(name for name in self.files if not is_test(name))
            return f"That is a test. Unless it is wrong itself, change the code that it tests{': ' * bool(code)}{code}."
        self._tried |= {path}
        self._writings, self._wasted = self._writings + 1, 0
        return ""

    def background(self, path: str) -> list[str]:
        """What else it helps to see when writing a file."""
        others = [text for name, text in self.files.items() if name != path and len(text) <= BACKGROUND_CHARACTERS]
        return others[:2] + (["The command {} gave:\n{}".format(*self._failure)] if self._failure else [])

    def after_change(self, faults: list[str], paths: list[str]) -> str:
        """What to tell the model is left to do, given what `looking.inspect` has found."""
        if self._holds_to(faults):
            self._tried -= set(paths)
            return "\n\n".join(faults)
        if check := self._check():
            self.shunned |= set(CHANGES)
            return f"To check the change, run {check}"
        if left := [path for path in self.named if path not in self._written and not is_test(path)]:
            is_alike = PurePath(left[0]).suffix == PurePath(self.changed).suffix
            if is_alike and not (speaks_of_failure(self.request) or spares(self.request)) and self._holds_to(left[:1]):
                return f"The request also names {left[0]}. Make its change there now."
        return "That file is as it should be now. Call answer, unless the request asks for more."

    def _holds_to(self, things: list[str]) -> bool:
        if self._said.issuperset(things):
            return False
        self._said |= set(things)
        self.expected = "call"
        return True

    def _check(self) -> str:
        """The command that failed or, before any has run, one for a test among the files."""
        if self._failure:
            return self._failure[0]
        if self._has_run or not (test := next(filter(is_test, self.files), None)):
            return ""
        if not test.endswith(".py"):
            return f"the tests in {test}"
        text = self.files[test]
        runner = "-m unittest " if "TestCase" in text else "-m pytest -q --tb=short " if "def test" in text else ""
        return f"python3 {runner}{shlex.quote(test)}"
