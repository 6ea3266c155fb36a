"""How a tool call looks: one row that says what was done and what came of it, then its diff or its last lines."""

from msgspec.structs import replace

from berry_tui.base.text import count, one_line, printable
from berry_tui.base.values import Json
from berry_tui.protocol import entries
from berry_tui.protocol.clipping import length_of
from berry_tui.protocol.content import content_text, subject_line
from berry_tui.protocol.entries import Entry, ToolUse
from berry_tui.protocol.events import Answered
from berry_tui.protocol.work import Work
from berry_tui.tui.transcript.blocks import BAR, MARGIN, MARK_ROLES, Block, fold_row, marked_line
from berry_tui.tui.transcript.feed import panel, whole
from berry_tui.tui.transcript.rows import Spans

_CHANGES_FILES = ("files.write", "files.edit", "files.move", "files.delete")
_SHORT_DIFF_LINES = 24
_DIFF_START_LINES = 12
_DIFF_BLOCK_LINES = 40
_TAIL_LINES = 6
_SUBJECT_CHARACTERS = 400
_ALLOWED = {"once": "allowed", "session": "allowed for the session", "always": "always allowed"}
_ALLOWED["session_any"] = _ALLOWED["session"]


def call_blocks(use: ToolUse, answers: tuple[Answered, ...], *, unfolded: bool, queued: bool) -> list[Block]:
    """`answers` are the person's, to what the call asked. A `queued` call waits for an earlier one of its reply."""
    result = use.value if isinstance(use.value, dict) else {}
    facts, beneath, refused = _answers(use, answers)
    facts += [((found, "muted"),)] if (found := _found(use)) else []
    changes: list[Block] = []
    if isinstance(text := result.get("diff"), str) and text:
        counted, changes = _diff(text, result.get("path"), unfolded)
        facts.append(counted)
    status = tuple(span for fact in facts for span in (*fact, (" · ", "faint")))
    status += (("refused ", "muted"), ("✗", "error")) if refused else _outcome(use, queued)
    row = fold_row(((use.name, "function"), (f" {_subject(use)}", "muted")), unfolded)
    blocks = [replace(row, status=status), *beneath, *changes]
    if unfolded:
        rest = {name: field for name, field in result.items() if name != "diff"} if changes else use.value
        blocks += _value("input", use.input) + _value("result", rest)
    else:
        blocks += last_lines(entries.printed_text(use), whole_output=True)
    if use.error and use.status == "failed" and unfolded:
        blocks += whole(use.error.message, Block("verbatim", lead=MARGIN, hang=MARGIN, role="error"))
    elif use.error and use.status == "failed" and not refused and not _is_skipped(use):
        reason = one_line(use.error.message, _SUBJECT_CHARACTERS)
        blocks.append(Block("label", lead=MARGIN, spans=((reason, "error"),), folds=True))
    return blocks


def takes_turns(entry: Entry | Work) -> bool:
    """Whether this is a call that starts only once the earlier such calls of its reply have ended."""
    return isinstance(entry, ToolUse | Work) and (entry.name in _CHANGES_FILES or entry.name.startswith("process."))


def last_lines(printed: str, *, whole_output: bool = False) -> list[Block]:
    """The end of what a command printed. Of its `whole_output`, this also says how many lines that leaves out."""
    lines = printable(printed.rstrip()[-4000:]).rstrip().expandtabs(4).splitlines()[-_TAIL_LINES:]
    hidden = length_of(printed.rstrip()) - len(lines) if whole_output and lines else 0
    return [*_hidden(hidden, BAR), *(Block("label", lead=BAR, spans=((line, "muted"),)) for line in lines)]


def _hidden(lines: int, lead: Spans) -> list[Block]:
    note = ((f"… {count(lines, 'line')} hidden", "comment"),)
    return [Block("label", lead=lead, spans=note, folds=True)] if lines > 0 else []


def _answers(use: ToolUse, answers: tuple[Answered, ...]) -> tuple[list[Spans], list[Block], bool]:
    """What the row says of the answers, what stands beneath it, and whether the person refused the call."""
    facts: list[Spans] = []
    beneath: list[Block] = []
    refused = use.error is not None and use.error.code == "refused" and bool(answers)
    for answer in answers:
        said = entries.answer_of(answer)
        if isinstance(answer.value, str) and answer.value in _ALLOWED:
            facts = [((_ALLOWED[answer.value], "muted"),)]
        elif refused and answer is answers[-1]:
            beneath += [marked_line("↳", "muted", said.answer, "", MARGIN)] * (said.given and answer.value != "no")
        elif answer.status != "withdrawn":
            beneath.append(marked_line("?", "marker", said.question, "muted", MARGIN))
            beneath.append(marked_line("↳", "muted", said.answer, "" if said.given else "comment", MARGIN))
    return facts, beneath, refused


def _outcome(use: ToolUse, queued: bool) -> Spans:
    if queued or _is_skipped(use):
        return (("waiting" if queued else "not run", "muted"),)
    if use.name == "process.run" and isinstance(use.value, dict) and use.value.get("running"):
        return (("sent to the background", "muted"),)
    outcome = entries.outcome_line(use)
    if outcome[-1] in MARK_ROLES:
        return (outcome[:-1], "muted"), (outcome[-1], MARK_ROLES[outcome[-1]])
    return ((outcome, {"running": "marker", "asking": "warning"}.get(use.status, "muted")),)


def _is_skipped(use: ToolUse) -> bool:
    return use.error is not None and use.error.code == "skipped"


def _subject(use: ToolUse) -> str:
    given = {k: v for k, v in use.input.items() if isinstance(v, str) and v} if isinstance(use.input, dict) else {}
    subject = given.get("command") or subject_line(use.input)
    if use.name == "files.search" and "pattern" in given:
        place = " ".join(given[name] for name in ("path", "glob") if given.get(name, ".") != ".")
        subject = f"“{subject}”" + (place and f" in {place}")
    elif use.name == "files.move" and "to" in given:
        subject += f" → {given['to']}"
    elif use.name == "process.write" and "text" in given:
        subject = f"{given.get('process', '')} ← {given['text']}"
    elif use.name.startswith("process.") and given.get("cwd", ".") != ".":
        subject += f"  in {given['cwd']}"
    return one_line(subject, _SUBJECT_CHARACTERS)


def _found(use: ToolUse) -> str:
    """How much a call that reads has found. A `+` says that there is more."""
    if not use.name.startswith("files.") or not isinstance(result := use.value, dict):
        return ""
    more = "+" * bool(result.get("more") or result.get("omitted"))
    given = use.input if isinstance(use.input, dict) else {}
    if isinstance(content := result.get("content"), str):
        first = given.get("offset")
        return count(length_of(content), "line") + (f" from {first:,}" if isinstance(first, int) and first > 1 else "")
    if isinstance(files := result.get("files"), int):
        return count(files, "file") if files > 1 else ""
    # With context, the lines around a match are among the results.
    matches = ("line", "lines") if given.get("context") else ("match", "matches")
    for field, nouns in (("matches", matches), ("files", ("file", "files")), ("entries", ("entry", "entries"))):
        if isinstance(found := result.get(field), list):
            total = length_of(found)
            return f"{total:,}{more} {nouns[total != 1 or bool(more)]}"
    return ""


def _diff(text: str, path: Json, unfolded: bool) -> tuple[Spans, list[Block]]:
    from berry_tui.tui.diffs.diff import Diff, counts

    diff = Diff(text, path if isinstance(path, str) else "")
    shown = list(range(len(diff.lines)))
    if not unfolded and len(shown) > _SHORT_DIFF_LINES:
        shown = diff.near_changes(1)
    hidden = shown[_DIFF_START_LINES:] if not unfolded and len(shown) > _SHORT_DIFF_LINES else []
    del shown[len(shown) - len(hidden) :]
    blocks = []
    for start in range(0, len(shown), _DIFF_BLOCK_LINES):
        lines = tuple(shown[start : start + _DIFF_BLOCK_LINES])
        searched = "\n".join(diff.lines[index].text for index in lines)
        blocks.append(Block("diff", searched, lead=MARGIN, hang=MARGIN, diff=diff, lines=lines))
    is_cut = bool(diff.lines) and diff.lines[-1].kind == "note" and diff.lines[-1].text.startswith("…")
    counted = ((("at least ", "muted"),) if is_cut else ()) + counts(diff.added, diff.removed)
    return counted, blocks + _hidden(len(hidden), (*MARGIN, *MARGIN))


def _value(title: str, value: Json) -> list[Block]:
    if value in (None, "", {}):
        return []
    # Output and file contents are unreadable as JSON strings, so each text of several lines gets its own panel.
    fields = value.items() if isinstance(value, dict) else ()
    texts = {name: text for name, text in fields if isinstance(text, str) and "\n" in text}
    rest = {name: field for name, field in fields if name not in texts} if texts else value
    language = "json" if entries.output_of(rest).language == "json" else ""
    blocks = panel(title, content_text(rest), language) if rest != {} else []
    return blocks + [block for name, text in texts.items() for block in panel(one_line(name, 40), text, "")]
