"""How each kind of entry looks. An item makes its blocks when it is first seen."""

from msgspec.structs import replace

from berry_tui.base.text import one_line, printable
from berry_tui.base.values import Json
from berry_tui.protocol import entries
from berry_tui.protocol.content import subject_line
from berry_tui.protocol.entries import Answer, Entry, Fault, Message, Notice, Output, Reply, ToolUse
from berry_tui.tui.transcript.blocks import Block
from berry_tui.tui.transcript.feed import Feed, whole
from berry_tui.tui.transcript.markdown import Markdown
from berry_tui.tui.transcript.rows import Spans

_MARGIN: Spans = (("  ", ""),)
_BAR: Spans = (*_MARGIN, ("│ ", "faint"))
_PANEL: Spans = (*_MARGIN, (" ", "panel"))
_MARK_ROLES = {"✓": "success", "✗": "error", "↻": "warning"}
_PREVIEW = 200
_SHORT_DIFF_LINES = 24
_TAIL_LINES = 6


class Streamed:
    """Text that arrives in chunks, and is read only when its blocks are wanted."""

    def __init__(self, feed: Feed, text: str) -> None:
        self.chunks = [text] if text else []
        self._feed = feed
        self._fed = 0

    @property
    def text(self) -> str:
        return "".join(self.chunks)

    def end_as(self, text: str) -> bool:
        """Whether `text` is what has streamed. If so it replaces the chunks, which take many times its memory."""
        if self.text != text:
            return False
        if self._fed:
            self._catch_up()
            self._fed = 1
        self.chunks = [text] if text else []
        return True

    @property
    def blocks(self) -> list[Block]:
        self._catch_up()
        return self._feed.blocks

    def _catch_up(self) -> None:
        if self._fed < len(self.chunks):
            self._feed.add("".join(self.chunks[self._fed :]))
            self._fed = len(self.chunks)


class Item:
    __slots__ = ("_blocks", "_streams", "entry", "first_seq", "seq", "tail", "unfolded")

    def __init__(self, entry: Entry, unfolded: bool) -> None:
        self.entry = entry
        self.unfolded = unfolded
        self.first_seq = 0
        self.seq = 0
        """The `seq` of its latest event."""
        self.tail = ""
        self._blocks: list[Block] | None = None
        self._streams: tuple[Streamed, Streamed] | None = None

    @property
    def blocks(self) -> list[Block]:
        if self._blocks is None:
            entry = self.entry
            self._blocks = self._reply(entry) if isinstance(entry, Reply) else _blocks_of(entry, self.unfolded)
            self._blocks += _tail(self.tail)
        return self._blocks

    @property
    def reply_text(self) -> str:
        if self._streams:
            return self._streams[0].text
        return self.entry.text if isinstance(self.entry, Reply | Output) else ""

    def set_unfolded(self, unfolded: bool) -> None:
        if unfolded != self.unfolded and isinstance(self.entry, Reply | ToolUse | Notice):
            self.unfolded, self._blocks = unfolded, None

    def set_tail(self, tail: str) -> None:
        self.tail, self._blocks = tail, None

    def add_delta(self, text: str, reasoning: str) -> None:
        if isinstance(self.entry, Reply):
            written, thought = self._streams_of(self.entry)
            if text:
                written.chunks.append(text)
            if reasoning:
                thought.chunks.append(reasoning)
            self._blocks = None

    def update(self, entry: Entry) -> None:
        """Becomes `entry`, without reading again what has streamed."""
        self.entry, self.tail, self._blocks = entry, "", None
        texts = (entry.text, entry.reasoning) if isinstance(entry, Reply) else ()
        if not (texts and all(map(Streamed.end_as, self._streams or (), texts))):
            self._streams = None

    def _streams_of(self, reply: Reply) -> tuple[Streamed, Streamed]:
        if self._streams is None:
            thought = Feed(Block("verbatim", lead=_BAR, hang=_BAR, role="comment"))
            self._streams = Streamed(Markdown(_MARGIN), reply.text), Streamed(thought, reply.reasoning)
        return self._streams

    def _reply(self, reply: Reply) -> list[Block]:
        written, thought = self._streams_of(reply)
        blocks = []
        if thought.chunks:
            thinking = not reply.ended and not written.chunks
            spans: Spans = (("Thinking" if thinking else "Thought", "muted"),)
            if not self.unfolded:
                spans += ((f"  {_preview(thought.chunks, latest=thinking)}", "comment"),)
            blocks = [_fold(spans, self.unfolded), *(thought.blocks if self.unfolded else ())]
            if written.blocks:
                blocks.append(Block("gap"))
        blocks += written.blocks
        if reply.note:
            blocks += [*[Block("gap")][: len(blocks)], _line("■", "warning", reply.note, "muted")]
        return blocks


def _tail(printed: str) -> list[Block]:
    lines = printable(printed[-4000:]).rstrip().expandtabs(4).splitlines()[-_TAIL_LINES:]
    return [Block("label", lead=_BAR, spans=((line, "muted"),)) for line in lines]


def _preview(chunks: list[str], *, latest: bool) -> str:
    if not latest:
        return one_line("".join(chunks[:_PREVIEW]), _PREVIEW)
    recent = "".join(chunks[-_PREVIEW:])[-_PREVIEW:].rstrip()
    return one_line(recent.rpartition("\n")[2].rpartition(". ")[2], _PREVIEW)


def _blocks_of(entry: Message | ToolUse | Output | Fault | Notice | Answer, unfolded: bool) -> list[Block]:
    match entry:
        case Message(text, attached):
            typed, *files = text.rsplit("\n", attached)
            pattern = Block("verbatim", lead=(("› ", "band prompt"),), hang=(("  ", "band"),), fill="band")
            body = whole(typed or " ", pattern)
            body += whole("\n".join(files), replace(pattern, lead=pattern.hang, role="secondary"))
            return [Block("edge", "▄", fill="band"), *body, Block("edge", "▀", fill="band")]
        case ToolUse():
            return _tool_use(entry, unfolded)
        case Output(text, "markdown"):
            return Markdown(_MARGIN).add(text)
        case Output(text, language):
            return _panel("", text, language)
        case Fault(text):
            return whole(text, Block("verbatim", lead=(("✗ ", "error strong"),), hang=_MARGIN, role="error"))
        case Notice(text, mark, ""):
            return [_line(mark, _MARK_ROLES.get(mark, "muted"), text, "muted")]
        case Notice(text, mark, detail):
            status = ((mark, _MARK_ROLES[mark]),) if mark in _MARK_ROLES else ()
            details = whole(detail, Block("verbatim", lead=_BAR, hang=_BAR, role="muted")) if unfolded else []
            return [replace(_fold(((text, "muted"),), unfolded), status=status), *details]
        case Answer(question, answer, given):
            return [_line("?", "marker", question, "muted"), _line("↳", "muted", answer, "" if given else "comment")]
    raise AssertionError(entry)


def _tool_use(use: ToolUse, unfolded: bool) -> list[Block]:
    outcome = entries.outcome_line(use)
    status: Spans = ((outcome, {"running": "marker", "asking": "warning"}.get(use.status, "muted")),)
    if outcome[-1] in _MARK_ROLES:
        status = ((outcome[:-1], "muted"), (outcome[-1], _MARK_ROLES[outcome[-1]]))
    subject = subject_line(use.input)
    changes = _changes(use.value)
    if changes:
        added, removed = (sum(line.startswith(sign) for line in changes) for sign in "+-")
        status = ((f"+{added}", "added"), (f" −{removed}  ", "removed"), *status)
    blocks = [replace(_fold(((use.name, "function"), (f" {subject}", "muted")), unfolded), status=status)]
    if changes and (unfolded or len(changes) <= _SHORT_DIFF_LINES):
        blocks += _panel("", "\n".join(changes), "diff")
    if unfolded:
        result = {name: field for name, field in use.value.items() if name != "diff"} if changes else use.value
        blocks += _value("input", use.input) + _value("result", result)
    else:
        blocks += _tail(entries.printed_text(use))
    if use.error and use.status == "failed" and unfolded:
        blocks += whole(use.error.message, Block("verbatim", lead=_MARGIN, hang=_MARGIN, role="error"))
    elif use.error and use.status == "failed":
        blocks.append(Block("label", lead=_MARGIN, spans=((one_line(use.error.message), "error"),), folds=True))
    return blocks


def _changes(result: Json) -> list[str]:
    """The lines of a result's diff, without the file's name, which the call's own line has."""
    diff = result.get("diff") if isinstance(result, dict) else None
    lines = diff.removesuffix("\n").split("\n") if diff and isinstance(diff, str) else []
    return lines[2:] if [line[:4] for line in lines[:2]] == ["--- ", "+++ "] else lines


def _value(title: str, value: Json) -> list[Block]:
    if value in (None, "", {}):
        return []
    # Output and file contents are unreadable as JSON strings, so each text of several lines gets its own panel.
    fields = value.items() if isinstance(value, dict) else ()
    texts = {name: text for name, text in fields if isinstance(text, str) and "\n" in text}
    rest = {name: field for name, field in fields if name not in texts} if texts else value
    output = entries.output_of(rest)
    blocks = _panel(title, output.text, "json" if output.language == "json" else "") if rest != {} else []
    return blocks + [block for name, text in texts.items() for block in _panel(one_line(name, 40), text, "")]


def _panel(title: str, text: str, language: str) -> list[Block]:
    body = whole(text, Block("verbatim", lead=_PANEL, hang=_PANEL, fill="panel", language=language))
    return [Block("opening", title, lead=_MARGIN, fill="panel"), *body, Block("closing", lead=_MARGIN, fill="panel")]


def _fold(spans: Spans, unfolded: bool) -> Block:
    return Block("label", lead=(("▾ " if unfolded else "▸ ", "muted"),), spans=spans, folds=True)


def _line(mark: str, mark_role: str, text: str, role: str) -> Block:
    return Block("line", lead=((f"{mark} ", mark_role),), hang=_MARGIN, spans=((text, role),))
