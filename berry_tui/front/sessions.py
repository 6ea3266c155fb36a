"""The commands that start, find, copy, name, save and delete sessions."""

import asyncio
import os
import re
import time
from contextlib import suppress
from itertools import count as numbers
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.front.changes import confirm, split_answer
from berry_tui.front.front_end import AS_MESSAGE, Choices, FrontEnd, Option
from berry_tui.front.wording import ago, dollars, host_path, moment, short_path
from berry_tui.protocol import commands
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.frames import Waiting
from berry_tui.protocol.overview import SessionInfo
from berry_tui.protocol.review import Selection
from berry_tui.protocol.standing import MARKS, state_words
from berry_tui.protocol.values import Settings

LISTED_SESSIONS = 20
"""How many sessions, and how many messages that were found, a list without a filter shows."""

EMPTY_INBOX = "Nothing needs you."

_IN_A_FORK = "This is a fork; the original is in /sessions."
_EXPORT_SUFFIXES = {"": "md", "md": "md", "markdown": "md", "json": "json"}


def _settings_like(follower: Follower, agent: str) -> Settings:
    """For a new session beside this one. It has the grants of the command line, and none that were given since."""
    settings = follower.state.settings
    return replace(settings.after_plan(), agent=agent or settings.agent, grants=follower.opening.settings.grants)


async def new(front: FrontEnd, agent: str) -> None:
    await front.open("", _settings_like(front.follower, agent))


def job_command(follower: Follower, agent: str, message: Json, key: str) -> commands.StartResident:
    """Starts a session that works on a message in the background. The message's random key gives its id."""
    return commands.StartResident(key[:8], _settings_like(follower, agent), message, job=True)


async def start_job(front: FrontEnd, text: str) -> None:
    front.require_own_session()
    await front.request(command := job_command(front.follower, "", text, os.urandom(4).hex()))
    front.say(f"Started {command.name}. /sessions shows how it goes.")


async def stop(front: FrontEnd, session: str) -> None:
    if session:
        front.require_own_session()
    else:
        front.require_stored()
    front.say(await front.request(commands.Halt(session or front.session)))


async def open_session(front: FrontEnd, session: str) -> None:
    await front.open(session)


def _session_option(info: SessionInfo, current: str, place: str, now: float) -> Option:
    """A session as a row, whose value is its id. `place` is its folder, where that is another."""
    facts = [
        f"{MARKS[info.state]} {state_words(info.state)}",
        "this one" if info.id == current else "unread" if info.unread else ago(now - info.since),
        f"{dollars(info.cost_today)} today" if info.cost_today else "",
        f"next {moment(info.next)}" if info.next else "",
    ]
    about = "  ".join(filter(None, (info.agent, place, one_line(info.doing, 80))))
    note = " · ".join(filter(None, facts))
    return Option(info.id, info.title or info.id, about, note, urgent=info.state in ("needs_you", "failed"))


async def find_sessions(front: FrontEnd, words: str) -> None:
    async def load(_: FrontEnd) -> list[Option]:
        here, now, client = front.follower.state.settings.folder, time.time(), front.follower.client
        options = [
            _session_option(info, front.session, "" if info.folder == here else host_path(client, info.folder), now)
            for info in sorted((await front.request(commands.AwaitRows())).rows, key=lambda info: info.place(now))
            if all(word in f"{info.id} {info.title}".casefold() for word in words.casefold().split())
        ][:LISTED_SESSIONS]
        hits = await front.request(commands.Search(words, LISTED_SESSIONS)) if words else []
        options += [Option(hit.session.id, hit.session.title or hit.session.id, hit.snippet) for hit in hits]
        return [option._replace(value=f"/open {option.value}") for option in options]

    front.require_own_session()
    await front.offer(Choices("Sessions", load, "No session matches." if words else "There are none yet."))


def _waiting_option(waiting: Waiting, current: str) -> Option:
    """A request of the inbox as a row, which leads to its session."""
    request = waiting.request
    place = "this session" if waiting.session == current else waiting.title or waiting.session
    guarded = request.reason != "question"
    note = f"{request.reason} · " * guarded + ago(time.time() - request.at)
    return Option(f"/open {waiting.session}", request.prompt, f"{request.asker} in {place}", note, urgent=guarded)


async def list_inbox(front: FrontEnd) -> list[Option]:
    front.require_own_session()
    follower, before = front.follower, front.follower.inbox
    await front.request(commands.WatchInbox(once=True))
    while follower.inbox is before and not follower.link:
        await follower.next_change()
    return [_waiting_option(one, front.session) for one in follower.inbox]


async def fork(front: FrontEnd, _: str) -> None:
    front.require_own_session()
    front.require_stored()
    await front.open(await front.request(commands.Fork(front.session)))
    front.say(_IN_A_FORK)


def message_choices(command: str, title: str) -> Choices:
    """The person's messages, oldest first, as places that `command` can go back to."""

    async def load(front: FrontEnd) -> list[Option]:
        front.require_stored()
        hits = await front.request(commands.ListMessages(front.session))
        return [Option(f"{command} {hit.seq}", hit.snippet, current=hit is hits[0]) for hit in reversed(hits)]

    return Choices(title, load)


async def edit(front: FrontEnd, message_id: str) -> None:
    message = await _message(front, "/edit", message_id)
    rewound = await front.request(commands.Rewind(front.session, message.seq, undo=False))
    await _go_on_before(front, message, rewound.session, rewound.lines)


async def rewind(front: FrontEnd, argument: str) -> None:
    message_id, answer, shown = split_answer(argument)
    message = await _message(front, "/rewind", message_id or argument)
    if not answer:
        plan = await front.request(commands.PreviewUndo(front.session, Selection(since=message.seq)))
        if plan.unsure or any(action.final for action in plan.actions):
            await confirm(front, f"/rewind {message.seq}", "Rewind", plan)
            return
    rewound = await front.request(commands.Rewind(front.session, message.seq, unsure=answer == "yes", plan=shown))
    await _go_on_before(front, message, rewound.session, rewound.lines or ["There were no file edits to undo."])


async def move(front: FrontEnd, folder: str) -> None:
    front.require_typed(f"'berry sessions move {front.session} FOLDER'")
    path = os.path.normpath(front.path_on_host(folder))
    if not (front.follower.client.machine or Path(path).is_dir()):
        # A terminal that is in a folder follows it when it is renamed, so `.` is then the new place.
        with suppress(OSError):
            path = str(Path(folder).resolve(strict=True))
    await front.request(commands.Move(front.session, path), mends=True)


async def _message(front: FrontEnd, command: str, message_id: str) -> commands.Hit:
    front.require_own_session()
    if not message_id.isdecimal():
        raise Failure("usage", f"{command} takes nothing after it but an id from its list. {AS_MESSAGE}")
    front.require_stored()
    for hit in await front.request(commands.ListMessages(front.session)):
        if str(hit.seq) == message_id:
            return hit
    raise Failure("usage", f"You have no message with the id {one_line(message_id, 20)}. {command} lists them.")


async def _go_on_before(front: FrontEnd, message: commands.Hit, copy: str, lines: list[str]) -> None:
    await front.open(copy)
    front.show("What was taken back", [*(f"  {one_line(line, 1000)}" for line in lines), _IN_A_FORK])
    front.draft(message.snippet)


async def rename(front: FrontEnd, title: str) -> None:
    await front.request(commands.Rename(front.session, title))
    front.say(f"The title is “{one_line(title)}”.")


async def confirm_deletion(front: FrontEnd) -> list[Option]:
    front.require_stored()
    return [Option("", "Keep it"), Option("/delete yes", "Delete it", "Stops its work, and removes its text for good")]


async def delete(front: FrontEnd, word: str) -> None:
    if word != "yes":
        raise Failure("usage", f"/delete takes nothing after it but yes. {AS_MESSAGE}")
    if not front.typed:
        raise Failure("usage", f"Piped text cannot delete a session. Use 'berry sessions delete {front.session}'.")
    front.require_stored()
    await front.request(commands.Delete(front.session))
    front.say("Deleted.")


async def export(front: FrontEnd, name: str) -> None:
    front.require_stored()
    state = front.follower.state
    if not front.typed and name not in _EXPORT_SUFFIXES:
        raise Failure("usage", f"Piped text cannot name a file to write. Use 'berry export {state.id} > FILE'.")
    # Piped text can set the title, and so could name a file such as agents.md that way.
    stem = (front.typed and "-".join(re.findall(r"\w+", state.title.lower()))[:50]) or state.id
    given = f"{stem}.{_EXPORT_SUFFIXES[name]}" if name in _EXPORT_SUFFIXES else name
    try:
        # The file is written where the person sits.
        path = (Path.cwd() if front.follower.client.machine else Path(state.settings.folder)) / Path(given).expanduser()
        path = path / f"{stem}.md" if path.is_dir() else path
    except (OSError, RuntimeError) as error:
        raise Failure("usage", f"Cannot write {one_line(given)}: {error}. Name another file.") from error
    kind: Literal["markdown", "json"] = "json" if path.suffix.lower() == ".json" else "markdown"
    text = await front.request(commands.Export(front.session, kind))
    front.say(f"Exported to {short_path(str(await asyncio.to_thread(_write_new, path, text)))}")


def _write_new(wanted: Path, text: str) -> Path:
    """Writes a file that only its owner can read. A name that is taken gets a number."""
    for number in numbers(1):
        path = wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted
        try:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            continue
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise Failure("usage", f"Cannot write {one_line(str(path))}: {reason}. Name another file.") from error
        break
    return path
