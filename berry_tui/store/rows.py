"""How an event is stored as a row of `events`. All of this is format: a change needs a migration."""

from functools import cache
from hashlib import blake2b
from typing import get_args

import msgspec

from berry_tui.protocol import events
from berry_tui.protocol.events import AnyEvent, Event

BULK_BYTES = 256
DIGEST_BYTES = 16
COUNTED_DIGEST_BYTES = 17
"""A large value of an event that may be pruned has a longer digest, and is removed with the last event that has it.

Only those digests are indexed by event. No other event shares such a value, so no other event pays for that index.
"""
NO_RUN = 0
UNBROKEN = -1
"""In place of a run: the event follows its run's start with nothing between. It is stored as NULL."""

# Topics: what an event is looked up by, other than its number, its run and its thread.
PERSONS_RUN = "said"
"""A main run that the person's message started."""
OTHER_MAIN_RUN = "main"
PERSONS_READ = "read"
"""An open run took the person's message."""
FILE_CHANGE = "change"
FORK = "fork"
NAMED_TASK = "task"

# Python takes several times as long to bind None or a bool as to bind text or a number.
ADD_EVENT = (
    "INSERT INTO events (session, seq, kind, shown, thread, body, digest, run, topic)"
    f" VALUES (?, ?, ?, ?, nullif(?, ''), ?, nullif(?, ''), nullif(?, {UNBROKEN}), nullif(?, ''))"
)
ADD_BULK = "INSERT OR IGNORE INTO bulk VALUES (?, ?, ?)"
SAVE_CHECKPOINT = "INSERT OR REPLACE INTO checkpoints (session, seq, state) VALUES (?, ?, ?)"
EVENT_COLUMNS = "seq, kind, shown, thread, body"
WITH_VALUES = "events LEFT JOIN bulk USING (session, digest)"

EventRow = tuple[str, int, str, int, str, bytes, bytes | str, int, str]

_encode = msgspec.json.Encoder().encode
_KINDS = {kind: str(kind.__struct_config__.tag) for kind in get_args(AnyEvent)}
_TYPES = {name: kind for kind, name in _KINDS.items()}
_VALUE = msgspec.json.Decoder()
_WITH_TOPIC = frozenset({events.RunStarted, events.Read, events.Posted, events.Acting, events.Seen, events.Forked})


def key_topic(key: str) -> str:
    return f"key {key}"


def seen_topic(path: str) -> str:
    return f"seen {path}"


def leftover(topic: str) -> str:
    """The topic of an event that a pruned occurrence has left behind."""
    return f"~{topic}"


def topic_of(event: Event) -> str:
    if type(event) not in _WITH_TOPIC:
        return NAMED_TASK if isinstance(event, events.Started) and event.task and event.label else ""
    match event:
        case events.RunStarted() if event.purpose.is_main:
            return PERSONS_RUN if event.shown and event.source == "user" else OTHER_MAIN_RUN
        case events.Read(source="user", shown=True):
            return PERSONS_READ
        case events.Posted() | events.RunStarted() if event.key:
            return key_topic(event.key)
        case events.Acting() if "change" in event.note:
            return FILE_CHANGE
        case events.Seen():
            return seen_topic(event.path)
        case events.Forked():
            return FORK
    return ""


def run_number(run: str) -> int:
    """A run's id is the `seq` of its `RunStarted`. A client may name anything as a run; that gives `NO_RUN`."""
    return int(run) if run.isascii() and run.isdecimal() and len(run) < 19 and run[0] != "0" else NO_RUN


def encode(session: str, event: Event, run: int, topic: str, *, counted: bool) -> tuple[EventRow, bytes, bytes]:
    """An event's row, and the digest and bytes of its large value. The digest is empty if it has no large value."""
    digest, value = b"", _encode(getattr(event, event.BULK)) if event.BULK else b""
    thread = event.thread if event.thread and event.thread[0] != "#" else ""
    # The body leaves out what is stored elsewhere: a large value, and all that has a column.
    stored = msgspec.structs.replace(event, seq=0, shown=False, thread="" if thread else event.thread)
    if len(value) >= BULK_BYTES:
        digest = blake2b(value, digest_size=COUNTED_DIGEST_BYTES if counted else DIGEST_BYTES).digest()
        setattr(stored, event.BULK, type(getattr(event, event.BULK))())
    _, _, after_kind = _encode(stored).partition(b",")
    body = b"{" + (after_kind or b"}")
    row = session, event.seq, _KINDS[type(event)], int(event.shown), thread, body, digest or "", run, topic
    return row, digest, value


def decode(seq: int, kind: str, shown: int, thread: str | None, body: bytes, value: bytes | None) -> AnyEvent:
    """Takes `EVENT_COLUMNS` and the large value. Raises `msgspec.DecodeError` on damage that SQLite did not notice."""
    try:
        event = _decoder(kind).decode(body)
        if value is not None:
            setattr(event, event.BULK, _VALUE.decode(value))
    except (UnicodeDecodeError, TypeError, KeyError) as error:
        raise msgspec.DecodeError(str(error)) from error
    event.seq, event.shown, event.thread = seq, shown == 1, thread or event.thread
    return event


@cache
def _decoder(kind: str) -> "msgspec.json.Decoder[AnyEvent]":
    return msgspec.json.Decoder(_TYPES[kind])
