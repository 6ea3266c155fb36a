"""The edits that version 0.1.0 recorded in the journal. It kept only the bytes that each edit replaced."""

import os
from base64 import b64decode
from collections.abc import Sequence
from pathlib import PurePosixPath

import msgspec

from berry_tui.protocol.events import Acting
from berry_tui.tools.disk import ABSENT
from berry_tui.tools.tracking.present import Present
from berry_tui.tools.tracking.records import Cause, Change
from berry_tui.tools.tracking.versions import Version, digest_of


class _Edit(msgspec.Struct):
    path: bytes
    subject: str
    before: str
    after: str
    """The digests of the file's content."""
    head: int
    tail: int
    """How many bytes stayed as they were, at the start and at the end."""
    folders: int
    """How many folders were made for it."""
    kept: bool
    """False when it replaced a key."""


def changes_of(present: Present, events: Sequence[Acting], former_folders: Sequence[str]) -> list[Change]:
    """The edits as changes. Each earlier content that can be worked out is added to `present`."""
    changes: list[Change] = []
    for event in reversed(events):
        edit, cause = msgspec.convert(event.note["change"], _Edit), Cause("edit", event.call, event.seq, event.seq)
        path = os.fsdecode(edit.path)
        folder = next((one for one in (present.folder, *former_folders) if path.startswith(f"{one}/")), None)
        path = path[len(folder) + 1 :] if folder else path
        now = present.at(path)
        after = Version("file", now.mode if now else 0o644, digest=edit.after)
        if now and now.unkept:
            changes.append(Change(path, Version("file", now.mode, now.unkept), now, cause))
            continue
        if edit.kept and (content := present.content(after)) is not None:
            earlier = content[: edit.head] + b64decode(event.replaced) + content[len(content) - edit.tail :]
            present.extra[digest_of(earlier)] = earlier
        before = None if edit.before == ABSENT else Version("file", after.mode, digest=edit.before)
        changes.append(Change(path, before, after, cause))
        for made in map(str, PurePosixPath(path).parents[: edit.folders]):
            if there := present.at(made):
                changes.append(Change(made, None, there, cause))
    return changes[::-1]
