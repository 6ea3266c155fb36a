"""What the phone is shown of a request, and what it may answer. Nothing here does any I/O."""

import re
import secrets

from msgspec import Struct

from berry_tui.base.failure import Failure
from berry_tui.base.masking import MASK
from berry_tui.base.text import one_line, spelled_out
from berry_tui.base.values import JsonObject, to_json
from berry_tui.host.phone.pairing import Pairing
from berry_tui.protocol.commands import Answer, Send
from berry_tui.protocol.events import Requested
from berry_tui.protocol.frames import Waiting
from berry_tui.protocol.passwords import asks_password
from berry_tui.protocol.values import Choice

GOOD_SECONDS = 12 * 3600
"""How long a request can be answered from the phone. ntfy keeps a message for as long."""
MOST_BYTES = 2000
"""Of a request's text. With its buttons, a notification must fit into the 4 KB that push services carry."""
MOST_BUTTONS = 3
"""ntfy's limit."""

_CODE_LETTERS = "BCDFGHJKMNPQRSTVWXZ23456789"
"""No vowels, so that no word is a code, and no two that look alike."""
_NOT_BY_PHONE = "This asks for a password, which the ntfy server could read. Answer it at a terminal."
_ALLOW, _REFUSE = Choice("once", "Allow once"), Choice("no", "No")


class Ticket(Struct):
    """The phone's right to answer one request."""

    code: str
    """Short, for the person to type."""
    token: str
    """Long, for the buttons."""
    issued: float
    sent: bool = False

    @classmethod
    def new(cls, now: float) -> "Ticket":
        return cls("".join(secrets.choice(_CODE_LETTERS) for _ in range(5)), secrets.token_urlsafe(16), now)

    def is_good_at(self, moment: float) -> bool:
        return moment < self.issued + GOOD_SECONDS

    def quoted_in(self, text: str) -> str | None:
        """The text without the code, or None if it does not hold the code."""
        rest, count = re.subn(rf"[#\[]?\b{self.code}\b[]:,.]?", " ", text, count=1, flags=re.IGNORECASE)
        return rest.strip() if count else None


def notification(waiting: Waiting, ticket: Ticket, pairing: Pairing) -> JsonObject:
    request, buttons = waiting.request, _buttons(waiting.request)
    text = _text(request)
    if not _fits(text):
        text = f"{text.encode()[:MOST_BYTES].decode(errors='ignore')}…"
    if asks_password(request.schema):
        closing = _NOT_BY_PHONE
    elif request.reason != "permission":
        example = "NUMBER" if request.choices else "your answer" if request.schema is None else "JSON"
        closing = f"To answer in writing, send: {ticket.code} {example}"
    elif _ALLOW in buttons:
        closing = f"To refuse in writing, send: {ticket.code} no, and what to do instead"
    else:
        why = "can be allowed only at a terminal" if _is_whole(request) else "cannot be shown whole here"
        closing = f"This {why}. To refuse in writing, send: {ticket.code} no"
    actions = [
        {
            "action": "http",
            "label": one_line(choice.label, 30),
            "url": f"{pairing.server}/{pairing.button_topic}",
            "body": f"{ticket.token} {index}",
            "clear": True,
        }
        for index, choice in enumerate(buttons)
    ]
    title = f"{one_line(request.asker, 40)} needs you · {one_line(waiting.title, 60)}"
    return {"title": title, "message": f"{text}\n\n{closing}", "actions": actions, "sequence_id": ticket.code}


def pressed(waiting: Waiting, button: str) -> Answer:
    request = waiting.request
    choices = {str(index): choice.id for index, choice in enumerate(_buttons(request))}
    if button not in choices:
        raise Failure("usage", "That request has no such button.")
    return Answer(waiting.session, value=[choices[button]] if request.multiple else choices[button], asked=request.seq)


def is_prose(waiting: Waiting) -> bool:
    """Whether it is a question that a reply ended on. Its answer is a message."""
    return not waiting.request.call


def written(waiting: Waiting, text: str) -> Answer | Send:
    if waiting.request.reason == "permission" and not re.match(r"no\b", text, re.IGNORECASE):
        raise Failure("usage", "In writing, a permission can only be refused. Begin with 'no', or use its button.")
    if asks_password(waiting.request.schema):
        raise Failure("usage", _NOT_BY_PHONE)
    if not text:
        raise Failure("usage", "Write your answer after the code.")
    if is_prose(waiting):
        return Send(waiting.session, content=text, key=f"phone {waiting.request.at}")
    return Answer(waiting.session, value=text, typed=True, asked=waiting.request.seq)


def _buttons(request: Requested) -> tuple[Choice, ...]:
    if request.reason == "permission":
        return (_ALLOW, _REFUSE) if request.ordinary and _is_whole(request) else (_REFUSE,)
    return request.choices[:MOST_BUTTONS]


def _text(request: Requested) -> str:
    parts = [request.prompt, request.detail]
    if request.schema is not None and not asks_password(request.schema):
        parts.append(f"Its form: {to_json(request.schema)}")
    elif request.reason != "permission":
        numbered = enumerate(request.choices, 1)
        parts.append("\n".join(f"{number}. {one.label} {one.description}".rstrip() for number, one in numbered))
    return spelled_out("\n\n".join(filter(None, parts)))


def _fits(text: str) -> bool:
    return len(text.encode()) <= MOST_BYTES


def _is_whole(request: Requested) -> bool:
    text = _text(request)
    return _fits(text) and MASK not in text
