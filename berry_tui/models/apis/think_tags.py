"""Reasoning that a server leaves in the text, between `<think>` tags."""

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkTags:
    """Parts streamed text into answer and reasoning. Only a tag at the very start opens reasoning."""

    def __init__(self) -> None:
        self._state = "start"
        self._held = ""

    def feed(self, piece: str) -> tuple[str, str]:
        if self._state == "answer":
            return piece, ""
        text, reasoning, self._held = self._held + piece, "", ""
        if self._state == "start":
            if text.lstrip().startswith(_OPEN):
                self._state, text = "thinking", text.lstrip().removeprefix(_OPEN)
            elif _OPEN.startswith(text.lstrip()):
                self._held = text
                return "", ""
        if self._state == "thinking":
            reasoning, closed, text = text.partition(_CLOSE)
            if not closed:
                start = reasoning.rfind("<")
                if start >= 0 and _CLOSE.startswith(reasoning[start:]):
                    reasoning, self._held = reasoning[:start], reasoning[start:]
                return "", reasoning
            self._state = "closed"
        if self._state == "closed":
            text = text.lstrip()
        if text:
            self._state = "answer"
        return text, reasoning

    def end(self) -> tuple[str, str]:
        return ("", self._held) if self._state == "thinking" else (self._held, "")


def after_lone_closing_tag(text: str) -> tuple[str, str]:
    """Answer and reasoning, where the opening tag was in the prompt. A tag that is merely quoted stays."""
    reasoning, closed, answer = text.partition(f"\n{_CLOSE}\n")
    return (answer.lstrip(), reasoning) if closed and _OPEN not in reasoning and "```" not in reasoning else (text, "")
