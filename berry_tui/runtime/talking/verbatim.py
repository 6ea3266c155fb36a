"""What a summary keeps word for word of the messages that it replaces: the person's requests, and the plan."""

from collections.abc import Container

from berry_tui.base.values import Json, as_text
from berry_tui.protocol.content import typed_text
from berry_tui.protocol.events import Read, Summarised
from berry_tui.runtime.talking.window import text_bytes

PLAN = "plan"
"""The name of the tool with which an agent keeps its plan, and of the message that approves one."""
MOST_BYTES = 40_000
CUT_REQUEST_BYTES = 1000
"""If the requests do not all fit, the longest are first cut to this."""

_EARLIER = -1
"""In place of the event of a text that a summary has already taken over."""


class Verbatim:
    def __init__(self) -> None:
        self._requests: list[tuple[int, str]] = []
        self._plans: list[tuple[int, str, str]] = []
        """Each with its event and its heading. The last under a heading holds."""

    def hear(self, read: Read) -> None:
        if read.source in ("user", "input", "parent") and (text := typed_text(read.content)).strip():
            self._requests.append((read.seq, text))
        elif read.source == "runtime" and read.name == PLAN:
            self._plans.append((read.seq, "An earlier message from the runtime", read.content))

    def planned(self, seq: int, input: Json) -> None:
        steps = input.get("steps") if isinstance(input, dict) else None
        if isinstance(steps, list) and all(isinstance(one, dict) and one.keys() == {"step", "state"} for one in steps):
            input = "\n".join(f"- ({one['state']}) {one['step']}" for one in steps)
        self._plans.append((seq, "Your plan", as_text(input)))

    def summarised(self, event: Summarised) -> None:
        carried = [*((_EARLIER, text) for text in event.requests), *[(0, event.request)] * bool(event.request)]
        self._requests = carried + [one for one in self._requests if one[0] >= event.kept]
        later = [one for one in self._plans if one[0] >= event.kept]
        self._plans = [(_EARLIER, heading, text) for heading, text in event.plans.items()] + later

    def plans(self, before: int, room: int) -> dict[str, str]:
        latest = {heading: text for seq, heading, text in self._plans if seq < before}
        return {heading: fit(text, room // len(latest)) for heading, text in latest.items() if text}

    def requests(self, before: int, room: int, but: Container[int]) -> tuple[str, ...]:
        """Those before an event. To fit, the longest are cut, and then the oldest but the first are left out."""
        texts = [text for seq, text in self._requests if seq < before and seq not in but]
        over = sum(map(text_bytes, texts)) - room
        for at in sorted(range(len(texts)), key=lambda at: -len(texts[at])):
            if over > 0 and (size := text_bytes(texts[at])) > CUT_REQUEST_BYTES * 1.2:
                texts[at] = fit(texts[at], CUT_REQUEST_BYTES)
                over -= size - text_bytes(texts[at])
        while over > 0 and texts:
            over -= text_bytes(texts.pop(1 if len(texts) > 2 else 0))
        return tuple(texts)


def summary_text(event: Summarised) -> str:
    """A summary as its model reads it."""
    sections = [f"The conversation so far, summarised:\n{event.text}"]
    if event.requests:
        requests = (f"<request>\n{text}\n</request>" for text in event.requests)
        sections.append("\n".join(["Earlier requests, word for word and oldest first:", *requests]))
    sections += [f"{heading}, word for word:\n{text}" for heading, text in event.plans.items()]
    if event.request:
        sections.append(f"What you are working on was asked in these words:\n{event.request}")
    return "\n\n".join(sections)


def fit(text: str, size: int) -> str:
    """The start and the end of a text, in about `size` bytes."""
    if (whole := text_bytes(text)) <= size:
        return text
    kept = len(text) * size // whole
    end = text[len(text) - kept * 2 // 3 :]
    return f"{text[: kept // 3]}\n[{len(text) - kept} characters of the middle are left out]\n{end}"
