"""A session's frames as an editor's updates, without I/O. An editor can add to a message, and never take from it."""

from pathlib import Path

from acp import schema

from berry_tui.acp.markdown import verbatim
from berry_tui.acp.plan import finished_plan, plan_of
from berry_tui.acp.tool_calls import ToolCalls
from berry_tui.acp.turn import PromptTurn
from berry_tui.acp.updates import ChunkKind, Updates
from berry_tui.protocol import entries, events
from berry_tui.protocol.frames import AnyFrame, Link, Printed, Progress, Ready, Snapshot, Update
from berry_tui.protocol.narration import Narrator, rest_of


class _SentText:
    """A reply's text or its reasoning, as far as the editor has it."""

    def __init__(self, updates: Updates, kind: ChunkKind) -> None:
        self._updates, self._kind = updates, kind
        self._message = updates.new_message()
        self.pieces: list[str] = []

    def add(self, text: str) -> None:
        if text:
            self.pieces.append(text)
            self._updates.write(self._kind, self._message, text)

    def reach(self, whole: str) -> None:
        if (rest := rest_of(whole, "".join(self.pieces))) is None:
            self._message, self.pieces, rest = self._updates.new_message(), [], whole
        self.add(rest)


class _SentReply:
    def __init__(self, updates: Updates) -> None:
        self.reasoning = _SentText(updates, schema.AgentThoughtChunk)
        self.text = _SentText(updates, schema.AgentMessageChunk)

    def add(self, text: str, reasoning: str) -> None:
        self.reasoning.add(reasoning)
        self.text.add(text)

    def reach(self, text: str, reasoning: str, *, ended: bool) -> None:
        self.reasoning.reach(reasoning)
        self.text.reach(text)


class EditorTranscript(Narrator[_SentReply]):
    def __init__(self, key_prefix: str) -> None:
        """The messages that this editor sends have keys that start with `key_prefix`."""
        super().__init__(history=True)
        self.updates = Updates()
        self.tool_calls = ToolCalls()
        self.turn: PromptTurn | None = None
        """The turn of the prompt in progress."""
        self.own_mail: set[int] = set()
        """The messages from this editor that the agent has not read."""
        self._key_prefix = key_prefix
        self._told: set[str] = set()
        self._shows_plan = False

    def frame(self, frame: AnyFrame) -> None:
        if isinstance(frame, Snapshot):
            self.tool_calls.folder = Path(frame.state.settings.folder)
        for event in frame.events if isinstance(frame, Update) else ():
            if isinstance(event, events.Configured):
                self.tool_calls.folder = Path(event.settings.folder)
        super().frame(frame)
        match frame:
            case Snapshot():
                for card in self.tool_calls.tasks_gone_from(frame.state):
                    self.updates.add(card)
            case Printed() if self.tool_calls.is_open(frame.call):
                self.updates.add(self.tool_calls.printed(frame.call, frame.tail))
            case Ready():
                self._ready(frame)
            case Progress() if frame.label:
                self.tell_once(frame.label)
            case Link() if frame.problem:
                self.tell_fault(frame.problem.message)

    def event(self, event: events.Event, *, past: bool = False) -> None:
        if self.turn and not past:
            self.turn.see(event)
        match event:
            case events.Posted(source="user", to="") if event.key.startswith(self._key_prefix):
                self.own_mail.add(event.seq)
            case events.Withdrawn():
                self.own_mail.discard(event.mail)
            case events.Ended(task=True) if card := self.tool_calls.task_ended(event.call, event.value, event.error):
                self.updates.add(card)
            # A history has no `Ended` of a task, only the message that it became.
            case events.Read() if card := self.tool_calls.task_ended(event.sender, event.content, event.error):
                self.updates.add(card)
            case events.Published() if self._tell_plan(event):
                return
        super().event(event, past=past)

    def forget_session(self) -> None:
        super().forget_session()
        for card in self.tool_calls.start_afresh():
            self.updates.add(card)
        self._tell_plan(events.Published("plan", 0, removed=True))
        self.own_mail.clear()

    def new_reply(self) -> _SentReply:
        return _SentReply(self.updates)

    def tell_restart(self, cut: _SentReply) -> None:
        if cut.text.pieces:
            self.updates.note("The reply starts again.", "↻")

    def tell_surface(self, text: str) -> None:
        self.updates.say(verbatim(text))

    def tell_note(self, text: str, mark: str) -> None:
        self.updates.note(text, mark)

    def tell_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self.updates.note(text)

    def tell_fault(self, text: str) -> None:
        """One failure can come as an event, as a problem and as a refusal. It is told once in a turn."""
        if not self.turn or text not in self.turn.faults:
            self.updates.note(text, "✗")
        if self.turn:
            self.turn.faults.add(text)

    def tell_entry(self, entry: entries.Entry, event: events.Event, *, past: bool) -> None:
        match entry, event:
            case entries.Message() as message, events.RunStarted(mail=mail) | events.Read(mail=mail):
                if not self.turn or mail not in self.own_mail:
                    self.updates.write(schema.UserMessageChunk, self.updates.new_message(), message.text)
                self.own_mail.discard(mail)
            case entries.Reply(note=note), _ if note and not self.turn:  # In a turn, its stop reason says so.
                self.updates.note(note)
            case entries.ToolUse() as use, _:
                self.updates.add(self.tool_calls.used(use))
            case entries.Output(text=output, language=language), _:
                self.updates.say(output if language == "markdown" else verbatim(output, language))
            case entries.Fault(text=text), _:
                self.tell_fault(text)
            case entries.Notice() as notice, _:
                self.updates.note(notice.text, notice.mark)
            case entries.Answer() as answer, events.Answered(call=call) if self.tool_calls.is_open(call):
                self.updates.add(self.tool_calls.answered(call, answer))
            case entries.Answer() as answer, _:
                self.updates.note(f"{answer.question} → {answer.answer}")

    def _tell_plan(self, surface: events.Published) -> bool:
        """Whether the surface is the plan, which the editor draws itself."""
        if surface.removed and surface.surface == "plan" and self._shows_plan:
            steps = finished_plan(self.tool_calls.input_of_running("plan"))
        elif (found := plan_of(surface)) is not None:
            steps = found
        else:
            return False
        self._shows_plan = not surface.removed
        self.updates.add(schema.AgentPlanUpdate(entries=steps))
        return True

    def _ready(self, ready: Ready) -> None:
        if ready.problem:
            self.tell_fault(ready.problem.message)
        if ready.why:
            self.tell_once(ready.why)
        if ready.untrusted:
            waiting = "; ".join(ready.untrusted)
            self.tell_once(f"Left out until you trust this folder with /trust yes: {waiting}")
