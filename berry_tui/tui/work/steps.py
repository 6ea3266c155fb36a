"""A run's trace as a list of steps, each with what there is to read about it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from berry_tui.base.values import Json, JsonObject, to_json
from berry_tui.protocol.content import content_text, subject_line
from berry_tui.protocol.events import parent_of

_MARKS = {"classifier": "◆", "code": "■"}
_QUOTE = '"'


@dataclass
class Step:
    seq: int
    mark: str
    name: str
    start: float
    end: float | None = None
    summary: str = ""
    failed: bool = False
    chooses: bool = False
    sections: list[tuple[str, Json]] = field(default_factory=list)
    inside: list["Step"] = field(default_factory=list)


class Steps:
    def __init__(self, trace: list[JsonObject]) -> None:
        self._top: list[Step] = []
        self._open: dict[str, Step] = {}
        """For a call to a routine, the position that it is in."""
        self._paths: dict[str, list[Step]] = {}
        self._sent: dict[str, int] = defaultdict(int)
        for line in trace:
            if "call" in line:
                self._read(line["event"], line["call"], line)

    def rows(self) -> list[tuple[str, Step]]:
        """Each step in order, with the lines of the tree to its left."""

        def walk(steps: list[Step], indent: str, *, nested: bool) -> Iterator[tuple[str, Step]]:
            for step in steps:
                branch, below = (("└ ", "  ") if step is steps[-1] else ("├ ", "│ ")) if nested else ("", "")
                yield indent + branch, step
                yield from walk(step.inside, indent + below, nested=True)

        return list(walk(self._top, "", nested=False))

    def _read(self, event: str, call: str, line: JsonObject) -> None:
        owner = self._open.get(parent_of(call))
        beside = owner.inside if owner else self._top
        match event:
            case "enter":
                if before := self._open.get(call):
                    before.end = line["at"]
                mark = _MARKS.get(line.get("kind", ""), "●")
                step = self._begin(call, line, mark, line["routine"], self._paths.setdefault(call, beside))
                step.chooses, step.sections = line.get("kind") == "classifier", [("Input", line["input"])]
            case "call" if line["tool"]:
                step = self._begin(call, line, "▸", line["name"], beside)
                step.summary, step.sections = subject_line(line["input"]), [("Input", line["input"])]
            case "model":
                self._begin(call, line, "✦", line["model"], beside).sections = self._request(parent_of(call), line)
            case "reply" if call in self._open:
                step = self._end(call, line, "Reply", line["text"])
                calls = ", ".join(one["name"] for one in line["calls"])
                step.summary = step.summary or f"calls {calls}" * bool(calls)
                step.sections += [(f"Calls {one['name']}", one["input"]) for one in line["calls"]]
                step.sections.append(("Usage", _usage(line["usage"])))
                if owner and owner.chooses and not step.failed:
                    owner.summary = f"chose {step.summary.removeprefix(_QUOTE).removesuffix(_QUOTE)}"
            case "end" if call in self._open:
                self._end(call, line, "Result", line["value"])
            case "request" | "answer" | "log" if asker := self._open.get(call) or owner:
                said = line.get("prompt") or line.get("text") or line.get("value") or line.get("status")
                asker.sections.append((event.capitalize(), said))

    def _begin(self, call: str, line: JsonObject, mark: str, name: str, beside: list[Step]) -> Step:
        step = self._open[call] = Step(line["seq"], mark, name, line["at"])
        beside.append(step)
        return step

    def _end(self, call: str, line: JsonObject, title: str, value: Json) -> Step:
        step, error = self._open.pop(call), line["error"]
        step.end, step.failed = line["at"], error is not None
        step.sections.append(("Error", error["message"]) if error else (title, value))
        if error:
            step.summary = subject_line(error["message"])
        elif step.chooses:
            step.summary = f"chose {subject_line(value if isinstance(value, str) else to_json(value))}"
        else:
            step.summary = step.summary or subject_line(value)
        return step

    def _request(self, caller: str, line: JsonObject) -> list[tuple[str, Json]]:
        position = str(self._open[caller].seq) if caller in self._open else caller
        earlier, self._sent[position] = self._sent[position], self._sent[position] + len(line["messages"])
        settings = [
            f"{name}: {to_json(line[name])}" for name in ("allowed", "effort", "thinking") if line[name] is not None
        ]
        sections: list[tuple[str, Json]] = [
            ("Instructions", line["instructions"]),
            ("Tools", ", ".join(line["tools"])),
            ("Settings", ", ".join(settings)),
            ("Earlier messages", "Those of the requests above." * bool(earlier)),
        ]
        for message in line["messages"]:
            parts = (part["text"] if "text" in part else content_text(part) for part in message["parts"])
            sections.append((f"Sent as {message['role']}", "\n".join(parts)))
        return sections


def _usage(usage: JsonObject) -> str:
    kinds = {"input_tokens": "tokens in", "cached_tokens": "of them cached", "output_tokens": "out"}
    counts = [f"{usage[kind]:,} {words}" for kind, words in kinds.items() if usage.get(kind)]
    return " · ".join(counts + ([f"${usage['cost']:.4f}"] if usage.get("cost") else []))
