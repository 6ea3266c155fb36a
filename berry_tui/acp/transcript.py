"""A session's frames as an editor's updates, without I/O. An editor can add to a message, and never take from it."""

from pathlib import Path

from acp import schema

from berry_tui.acp.markdown import verbatim
from berry_tui.acp.outbox import ChunkKind, Outbox
from berry_tui.acp.tool_calls import ToolCalls
from berry_tui.acp.turn import Turn
from berry_tui.protocol import entries, events
from berry_tui.protocol.frames import AnyFrame, Delta, Link, Printed, Progress, Ready, Snapshot, Update
from berry_tui.protocol.narration import LOST_HOST, ShownSurfaces, rest_of, unknown_outcome


class _Growing:
    """A reply's text or its reasoning, as far as the editor has it."""

    def __init__(self, outbox: Outbox, kind: ChunkKind) -> None:
        self._outbox, self._kind = outbox, kind
        self._message = outbox.new_message()
        self.sent: list[str] = []

    def add(self, text: str) -> None:
        if text:
            self.sent.append(text)
            self._outbox.write(self._kind, self._message, text)

    def reach(self, whole: str) -> None:
        if (rest := rest_of(whole, "".join(self.sent))) is None:
            self._message, self.sent, rest = self._outbox.new_message(), [], whole
        self.add(rest)


class Transcript:
    def __init__(self, key_prefix: str) -> None:
        """The messages that this editor sends have keys that start with `key_prefix`."""
        self.outbox = Outbox()
        self.tool_calls = ToolCalls()
        self.turn: Turn | None = None
        """That of the prompt in progress."""
        self.own_mail: set[int] = set()
        """The messages from this editor that the agent has not read."""
        self._key_prefix = key_prefix
        self._replies: dict[str, tuple[_Growing, _Growing]] = {}
        self._surfaces = ShownSurfaces()
        self._told: set[str] = set()

    def frame(self, frame: AnyFrame) -> None:
        match frame:
            case Delta():
                reasoning, text = self._reply(frame.call)
                reasoning.add(frame.reasoning)
                text.add(frame.text)
            case Update():
                for event in frame.events:
                    self._event(event)
            case Snapshot():
                self._snapshot(frame)
            case Printed() if self.tool_calls.is_open(frame.call):
                self.outbox.add(self.tool_calls.printed(frame.call, frame.tail))
            case Ready():
                self._ready(frame)
            case Progress() if frame.label:
                self.tell_once(frame.label)
            case Link(problem=None):
                self.outbox.note(LOST_HOST)
            case Link() if frame.problem:
                self._fault(frame.problem.message)

    def tell_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self.outbox.note(text)

    def release_fault(self) -> None:
        if self.turn and self.turn.fault:
            self.outbox.note(self.turn.fault, "✗")
            self.turn.fault = ""

    def _fault(self, text: str) -> None:
        if not self.turn:
            self.outbox.note(text, "✗")
        elif text != self.turn.fault:
            self.release_fault()
            self.turn.fault = text

    def _ready(self, ready: Ready) -> None:
        if ready.problem:
            self._fault(ready.problem.message)
        if ready.why:
            self.tell_once(ready.why)
        if ready.untrusted:
            waiting = "; ".join(ready.untrusted)
            self.tell_once(f"Left out until you trust this folder with /trust yes: {waiting}")

    def _snapshot(self, snapshot: Snapshot) -> None:
        state = snapshot.state
        self.tool_calls.folder = Path(state.settings.folder)
        for event in (*snapshot.page.events, *state.surfaces.values()):
            self._event(event)
        for call, stream in state.streams.items():
            if stream.shown:
                reasoning, text = self._reply(call)
                reasoning.reach("".join(stream.reasoning))
                text.reach("".join(stream.text))
        for ended in state.unknown.values():
            self.tell_once(unknown_outcome(ended))

    def _reply(self, call: str) -> tuple[_Growing, _Growing]:
        if call not in self._replies:
            outbox = self.outbox
            self._replies[call] = _Growing(outbox, schema.AgentThoughtChunk), _Growing(outbox, schema.AgentMessageChunk)
        return self._replies[call]

    def _event(self, event: events.Event) -> None:
        if self.turn:
            self.turn.see(event)
        match event:
            case events.Posted(source="user", to="") if event.key.startswith(self._key_prefix):
                self.own_mail.add(event.seq)
            case events.Withdrawn():
                self.own_mail.discard(event.mail)
            case events.Published() if text := self._surfaces.change(event):
                self.outbox.say(verbatim(text))
            case events.Asked() if (cut := self._replies.pop(event.call, None)) and cut[1].sent:
                self.outbox.note("The reply starts again.", "↻")
        if entry := entries.entry_of(event):
            self._entry(entry, event)
        if isinstance(event, events.Replied):
            self._replies.pop(event.call, None)

    def _entry(self, entry: entries.Entry, event: events.Event) -> None:
        if isinstance(entry, entries.Fault):
            self._fault(entry.text)
            return
        self.release_fault()
        match entry, event:
            case entries.Message() as message, events.RunStarted(mail=mail) | events.Read(mail=mail):
                if not self.turn or mail not in self.own_mail:
                    self.outbox.write(schema.UserMessageChunk, self.outbox.new_message(), message.text)
                self.own_mail.discard(mail)
            case entries.Reply(ended=True) as reply, _:
                reasoning, text = self._reply(reply.call)
                reasoning.reach(reply.reasoning)
                text.reach(reply.text)
                if reply.note and not self.turn:
                    self.outbox.note(reply.note)
            case entries.ToolUse() as use, _:
                self.outbox.add(self.tool_calls.used(use))
            case entries.Output(text=output, language=language), _:
                self.outbox.say(output if language == "markdown" else verbatim(output, language))
            case entries.Notice() as notice, _:
                self.outbox.note(notice.text, notice.mark)
            case entries.Answer() as answer, events.Answered(call=call) if self.tool_calls.is_open(call):
                self.outbox.add(self.tool_calls.answered(call, answer))
            case entries.Answer() as answer, _:
                self.outbox.note(f"{answer.question} → {answer.answer}")
