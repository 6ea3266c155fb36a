"""A run's trace as rows, and what there is to read about each."""

import msgspec

from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, to_json
from berry_tui.protocol import events
from berry_tui.protocol.call_tree import CallTree, Row, walk
from berry_tui.protocol.content import content_text
from berry_tui.protocol.entries import input_text

Section = tuple[str, Json]

_EVENTS: dict[str, type[events.Event]] = {
    "run": events.RunStarted,
    "enter": events.Entered,
    "call": events.Started,
    "end": events.Ended,
    "model": events.Asked,
    "reply": events.Replied,
    "log": events.Logged,
    "request": events.Requested,
}


class RunPath:
    def __init__(self, trace: list[JsonObject]) -> None:
        self.start: float = trace[0]["at"] if trace else 0
        self.seconds: float = trace[-1]["at"] - self.start if trace else 0
        self._lines = {line["seq"]: line for line in trace if line["event"] in _EVENTS}
        self._answers = {line["call"]: line for line in trace if line["event"] == "answer"}
        kinds = {line["routine"]: line["kind"] for line in trace if line["event"] == "enter"}
        tree = CallTree(kinds, fold=False)
        for line in self._lines.values():
            tree.apply(_event_of(line))
        top = tree.close(self.start + self.seconds)
        self.title = f"Path of {top[0].name}" if len(top) == 1 else "The end of a long path"
        if len(top) == 1 and top[0].kind == "call" and top[0].children:
            top = top[0].rows()  # The heading stands for the call itself.
        self.rows = [(guide, row) for guide, _, row in walk(top)]

    def text_lines(self) -> list[str]:
        """The rows without a timeline, for front ends that show only text."""
        lines = []
        for guide, row in self.rows:
            parts = (row.kind, one_line(row.name, 80), one_line(row.error or row.detail), row.took)
            lines.append(f"  {guide}{'  '.join(filter(None, parts))}")
        return lines

    def sections(self, row: Row) -> list[Section]:
        began, outcome = self._lines[row.seq], self._lines.get(row.outcome_seq)
        match began["event"]:
            case "model":
                sections = _request(began)
            case "log":
                sections = [("Log", began["text"])]
            case "request":
                answer = self._answers.get(began["call"], {})
                sections = [("Request", began["prompt"]), ("Answer", answer.get("value") or answer.get("status"))]
            case _:
                sections = [("Input", input_text(began.get("input")))]
        return sections + (_outcome(outcome) if outcome else [])


def _event_of(line: JsonObject) -> events.Event:
    """A trace line has its event's fields, but names a routine where the event has its name and its id."""
    fields = {"name": line.get("routine"), "routine": "" if line.get("tool") else line.get("name"), **line}
    fields.pop("kind", None)
    if line["event"] == "log":
        fields["text"] = one_line(line["text"])  # One row, however many lines it has.
    return msgspec.convert(fields, _EVENTS[line["event"]])


def _request(line: JsonObject) -> list[Section]:
    settings = [
        f"{name}: {to_json(line[name])}" for name in ("allowed", "effort", "thinking") if line[name] is not None
    ]
    sections: list[Section] = [
        ("Instructions", line["instructions"]),
        ("Tools", ", ".join(line["tools"])),
        ("Settings", ", ".join(settings)),
    ]
    if line["messages"] and line["messages"][0]["role"] != "user":
        sections.append(("Earlier messages", "Those of the requests above."))
    for message in line["messages"]:
        parts = (part["text"] if "text" in part else content_text(part) for part in message["parts"])
        sections.append((f"Sent as {message['role']}", "\n".join(parts)))
    return sections


def _outcome(line: JsonObject) -> list[Section]:
    error = [("Error", line["error"]["message"])] if line["error"] else []
    if line["event"] == "end":
        return error or [("Result", line["value"])]
    calls = [(f"Calls {call['name']}", call["input"]) for call in line["calls"]]
    return [*error, ("Reply", line["text"]), *calls, ("Usage", _usage(line["usage"]))]


def _usage(usage: JsonObject) -> str:
    kinds = {"input_tokens": "tokens in", "cached_tokens": "of them cached", "output_tokens": "out"}
    counts = [f"{usage[kind]:,} {words}" for kind, words in kinds.items() if usage.get(kind)]
    return " · ".join(counts + ([f"${usage['cost']:.4f}"] if usage.get("cost") else []))
