"""How each kind of entry looks. An item makes its blocks when it is first seen."""

import re

from msgspec.structs import replace

from berry_tui.base.text import one_line
from berry_tui.protocol.entries import Answer, Entry, Fault, Message, Notice, Output, Reply, ToolUse, process_outcome
from berry_tui.protocol.events import Answered
from berry_tui.tui.transcript.blocks import BAR, MARGIN, MARK_ROLES, Block, fold_row, marked_line
from berry_tui.tui.transcript.calls import call_blocks, last_lines
from berry_tui.tui.transcript.feed import Feed, panel, whole
from berry_tui.tui.transcript.inline import plain_line
from berry_tui.tui.transcript.markdown import Markdown
from berry_tui.tui.transcript.rows import Spans

_PREVIEW = 200
_LEFT_OFF = (Block("rule", "── You left off here ", role="secondary"), Block("gap"))
_CHANGED = re.compile(r"(Changed [\d,]+ \w+)(?: \((\+[\d,]+)( −[\d,]+)\))?(.*)( · /diff · /undo)")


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
    __slots__ = (
        "_blocks",
        "_streams",
        "answers",
        "entry",
        "first_seq",
        "is_first_missed",
        "queued",
        "seq",
        "tail",
        "unfolded",
    )

    def __init__(self, entry: Entry, unfolded: bool) -> None:
        self.entry = entry
        self.unfolded = unfolded
        self.first_seq = 0
        self.seq = 0
        """The `seq` of its latest event."""
        self.tail = ""
        self.queued = False
        self.is_first_missed = False
        """The person left off just before it."""
        self.answers: tuple[Answered, ...] = ()
        """What the person answered when this call asked."""
        self._blocks: list[Block] | None = None
        self._streams: tuple[Streamed, Streamed] | None = None

    @property
    def blocks(self) -> list[Block]:
        if self._blocks is None:
            entry = self.entry
            if isinstance(entry, ToolUse):
                self._blocks = call_blocks(entry, self.answers, unfolded=self.unfolded, queued=self.queued)
            else:
                self._blocks = self._reply(entry) if isinstance(entry, Reply) else _blocks_of(entry, self.unfolded)
            self._blocks += last_lines(self.tail)
            if self.is_first_missed:
                self._blocks = [*_LEFT_OFF, *self._blocks]
        return self._blocks

    @property
    def reply_text(self) -> str:
        if self._streams:
            return self._streams[0].text
        entry = self.entry
        return entry.text if isinstance(entry, Reply) or (isinstance(entry, Output) and not entry.of_process) else ""

    def set_unfolded(self, unfolded: bool) -> None:
        if unfolded != self.unfolded and isinstance(self.entry, Reply | ToolUse | Notice | Output):
            self.unfolded, self._blocks = unfolded, None

    def set_first_missed(self, is_first: bool) -> None:
        self.is_first_missed, self._blocks = is_first, None

    def start(self) -> None:
        self.queued, self._blocks = False, None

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
        self.entry, self.tail, self.queued, self._blocks = entry, "", False, None
        texts = (entry.text, entry.reasoning) if isinstance(entry, Reply) else ()
        if not (texts and all(map(Streamed.end_as, self._streams or (), texts))):
            self._streams = None

    def _streams_of(self, reply: Reply) -> tuple[Streamed, Streamed]:
        if self._streams is None:
            thought = Feed(Block("verbatim", lead=BAR, hang=BAR, role="comment"))
            self._streams = Streamed(Markdown(MARGIN), reply.text), Streamed(thought, reply.reasoning)
        return self._streams

    def _reply(self, reply: Reply) -> list[Block]:
        written, thought = self._streams_of(reply)
        blocks = []
        if thought.chunks:
            thinking = not reply.ended and not written.chunks
            spans: Spans = (("Thinking" if thinking else "Thought", "muted"),)
            if not self.unfolded:
                spans += ((f"  {_preview(thought.chunks, latest=thinking)}", "comment"),)
            blocks = [fold_row(spans, self.unfolded), *(thought.blocks if self.unfolded else ())]
            if written.blocks:
                blocks.append(Block("gap"))
        blocks += written.blocks
        if reply.note:
            blocks += [*[Block("gap")][: len(blocks)], marked_line("■", "warning", reply.note, "muted")]
        return blocks


def _preview(chunks: list[str], *, latest: bool) -> str:
    if not latest:
        return one_line("".join(chunks[:_PREVIEW]), _PREVIEW)
    recent = "".join(chunks[-_PREVIEW:])[-_PREVIEW:].rstrip()
    return one_line(recent.rpartition("\n")[2].rpartition(". ")[2], _PREVIEW)


def _blocks_of(entry: Message | Output | Fault | Notice | Answer, unfolded: bool) -> list[Block]:
    match entry:
        case Message(text, attached):
            typed, *files = text.rsplit("\n", attached)
            pattern = Block("verbatim", lead=(("› ", "band prompt"),), hang=(("  ", "band"),), fill="band")
            body = whole(typed or " ", pattern)
            body += whole("\n".join(files), replace(pattern, lead=pattern.hang, role="secondary"))
            return [Block("edge", "▄", fill="band"), *body, Block("edge", "▀", fill="band")]
        case Output(text, of_process=True):
            return _process_end(text, unfolded)
        case Output(text, "markdown"):
            return Markdown(MARGIN).add(text)
        case Output(text, language):
            return panel("", text, language)
        case Fault(text):
            return whole(text, Block("verbatim", lead=(("✗ ", "error strong"),), hang=MARGIN, role="error"))
        case Notice(text) if changed := _CHANGED.fullmatch(text):
            return [_changes(changed)]
        case Notice(text, mark, ""):
            return [marked_line(mark, MARK_ROLES.get(mark, "muted"), text, "muted")]
        case Notice(text, mark, detail):
            status = ((mark, MARK_ROLES[mark]),) if mark in MARK_ROLES else ()
            details = whole(detail, Block("verbatim", lead=BAR, hang=BAR, role="muted")) if unfolded else []
            return [replace(fold_row(((text, "muted"),), unfolded), status=status), *details]
        case Answer(question, answer, given):
            # A permission is not Markdown: it may name a pattern with stars.
            return [
                marked_line(
                    "?", "marker", question if question.startswith("Allow ") else plain_line(question, 500), "muted"
                ),
                marked_line("↳", "muted", answer, "" if given else "comment"),
            ]
    raise AssertionError(entry)


def _changes(found: re.Match[str]) -> Block:
    """The line that ends a turn. In a narrow window the names of the files are cut, and the commands stay."""
    counts: Spans = ((" (", ""), (found[2], "added"), (found[3], "removed"), (")", "")) if found[2] else ()
    spans = ((found[1], ""), *counts, (found[4], "muted"))
    return Block("label", lead=(("± ", "marker"),), spans=spans, ending=((found[5], "secondary"),))


def _process_end(text: str, unfolded: bool) -> list[Block]:
    ending, _, printed = text.partition(" Its last output:\n\n")
    printed = "\n".join(line.removeprefix("    ") for line in printed.split("\n"))
    mark = process_outcome(ending)[0]
    row = replace(marked_line(mark, MARK_ROLES.get(mark, "muted"), one_line(ending, 1000), "muted"), folds=True)
    if unfolded:
        return [row, *whole(printed, Block("verbatim", lead=BAR, hang=BAR, role="muted"))]
    return [row, *last_lines(printed, whole_output=True)]
