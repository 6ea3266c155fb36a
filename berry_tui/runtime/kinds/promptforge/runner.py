"""A position in a PromptForge prompt: a script that can also ask for model rounds, arms and the person's text."""

from collections import defaultdict
from hashlib import sha256

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json, JsonObject, as_text, to_json
from berry_tui.language.routine import ToolUse
from berry_tui.models.connection import ToolSpec
from berry_tui.protocol.content import content_text
from berry_tui.protocol.events import Emitted, Ended, Event, Read, Replied
from berry_tui.runtime.kinds.code import Result, Wants, run_script
from berry_tui.runtime.kinds.promptforge.arm import Arm
from berry_tui.runtime.kinds.promptforge.message_list import MessageList
from berry_tui.runtime.kinds.promptforge.roles import Binding
from berry_tui.runtime.kinds.promptforge.rounds import Round
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.mailbox import Receive
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.runtime.talking.conversation import as_told
from berry_tui.scripts.interpreters import Interpreters
from berry_tui.scripts.script import Program, Want

_UNTRUSTED = ("web.", "mcp.")
_WEB_HINTS = ("country", "search_lang", "max_chars")
_ASK = ToolUse("runtime.user.request")


async def run_prompt(interpreters: Interpreters, call: Call) -> str:
    routine, entered, session = call.routine, call.entered, call.journal.state.id
    assert routine.prompt and entered
    bindings = await call.result(Binding(call))
    if bindings.error:
        raise Failure.of(bindings.error)
    wants = _PromptWants(call)
    given = {
        "args": "" if call.input in (None, {}) else as_text(call.input),
        "bindings": bindings.content,
        "slots": wants.slots(),
        "seed": sha256(f"{session} {entered.seq} {entered.at}".encode()).hexdigest(),
        "execution": f"{session}/{call.id}",
    }
    ending = await run_script(interpreters, call, Program(to_json(routine.prompt), routine.file, 1), given, wants)
    text: str | None = ending.get("text")
    if ending.get("file") not in (None, text):
        call.instant(Emitted("", routine.name, ending["file"], shown=call.connected))
    call.result_said = wants.said is not None and text in (None, wants.said)
    return "done" if text is None else text


class _PromptWants(Wants):
    def __init__(self, call: Call) -> None:
        self._owners: dict[int, Call] = {0: call}
        """The call itself, and each arm that the script has not closed, by the want that opened it."""
        super().__init__(call)
        assert call.routine.prompt
        self.said: str | None = None
        """The last reply that the person saw."""
        self._slots = call.routine.prompt.slots
        self._lists: defaultdict[int, defaultdict[int, MessageList]] = defaultdict(lambda: defaultdict(MessageList))
        self._rounds: dict[int, Round] = {}
        self._offered: dict[str, ToolSpec] = {}
        self._operations: dict[int, str] = {}
        self._shown_failure: Problem | None = None

    @property
    def has_past(self) -> bool:
        return any(owner.past.steps for owner in self._owners.values())

    def slots(self) -> JsonObject:
        return {
            alias: {
                "name": spec.name,
                "description": spec.description,
                "parameters": spec.input,
                "untrusted": spec.name.startswith(_UNTRUSTED),
            }
            for alias in self._slots
            for spec in [self._spec(alias)]
        }

    def admit(self, want: Want) -> None:
        owner = self._owners.get(want.arm)
        if want.operation == "close":
            self._lists.pop(want.arm, None)
            if isinstance(arm := self._owners.pop(want.arm, None), Arm):
                arm.close(want.input["text"], want.input.get("code"))
        # An arm that was cancelled may want more before its script hears of that.
        elif owner and (not isinstance(owner, Arm) or owner.admits):
            self._operations[want.id] = want.operation
            self._begin(owner, want)

    def _begin(self, owner: Call, want: Want) -> None:
        match want.operation:
            case "round":
                tools = [self._offer(**offer) for offer in want.input.get("tools", ())]
                self._rounds[want.id] = Round(owner, self._lists[want.arm][want.input["list"]], want.input, tools)
                self.begin(self._rounds[want.id].inference(), want.id)
            case "open":
                self._owners[want.id] = Arm(owner, want.name, want.input, self.responded)
                self.begin(self._owners[want.id], want.id)
            case "bind":
                self.begin(Binding(owner, want.name), want.id)
            case "call":
                step = owner.invoke(self._use(want.name), self._tool_input(want.name, want.input["arguments"]))
                if isinstance(step, ToolStep):
                    step.by_model = want.input.get("shown", False)
                step.started.shown = want.input.get("shown", False) and owner.connected
                self.begin(step, want.id)
            case "receive" if want.name == "port":
                self.begin(self._receive(**want.input), want.id)
            case _:
                question = self.said or f"{owner.routine.name} asks for your input."
                self.begin(owner.invoke(_ASK, {"prompt": question}), want.id)

    def result(self, want: int, event: Event) -> Result | None:
        operation = self._operations.pop(want)
        if isinstance(event, Replied):
            return self._replied(want, event)
        if operation == "open" and want not in self._owners:
            return None
        if isinstance(event, Read):
            return (content_text(event.content) if operation == "receive" else event.content), event.error
        assert isinstance(event, Ended)
        if operation == "receive" and not event.error:
            return event.value.get("value"), None
        return event.value if event.wording is None or event.error else as_told(event), event.error

    def _replied(self, want: int, reply: Replied) -> Result | None:
        round = self._rounds[want]
        answer = round.answer(reply)
        if answer is None and (not isinstance(round.owner, Arm) or round.owner.admits):
            self._operations[want] = "round"
            self.begin(round.inference(), want)
            return None
        del self._rounds[want]
        if reply.truncated and not reply.shown and reply.seq > self.call.run.restored_at:
            text = f"A reply to {reply.name} was cut off at the model's output limit, and is used as it stands."
            self.call.journal.notice(text)
        if reply.shown:
            self._shown_failure = reply.error
            self.said = self.said if reply.error or reply.calls else reply.text
        return None if answer is None else (answer, None)

    def _receive(self, answered: bool = False, code: str = "", message: str = "") -> Receive:
        """Wait for the next message. `code` and `message` describe the failure that ended the turn, if one did."""
        failure = Problem(code, message) if code else None
        if failure and (code == "interrupted" or failure == self._shown_failure):
            self.call.reported = failure
        if answered:
            self.call.take_opening()
        return Receive(self.call, failure)

    def _use(self, alias: str) -> ToolUse:
        return self.uses[self._slots[alias].name]

    def _spec(self, alias: str) -> ToolSpec:
        return self.call.run.linked.spec(self._use(alias))

    def _offer(self, alias: str, description: str | None = None, parameters: JsonObject | None = None) -> ToolSpec:
        """Describe a tool for the model. An unchanged description is reused, since it caches its wire form."""
        spec = ToolSpec(alias, description or "", parameters)
        if alias in self._slots:
            own = self._spec(alias)
            spec = ToolSpec(alias, own.description if description is None else description, own.input)
        if spec != self._offered.get(alias):
            self._offered[alias] = spec
        return self._offered[alias]

    def _tool_input(self, alias: str, arguments: Json) -> Json:
        """Fit a call of PromptForge's web tools to Berry's, which have fewer options. Only hints are dropped."""
        if self._slots[alias].path.startswith("promptforge/web/") and isinstance(arguments, dict):
            known = (self._spec(alias).input or {}).get("properties", arguments)
            return {
                name: value for name, value in arguments.items() if name in known or (value and name not in _WEB_HINTS)
            }
        return arguments
