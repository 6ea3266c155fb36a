"""The checked, immutable form of some routines."""

from collections.abc import Mapping
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from berry_tui.language.routine import Routine


class Build(msgspec.Struct, frozen=True):
    """Copies of a folder share a revision but not their routines' scopes, so a dump serves only its own session."""

    routines: dict[str, Routine]
    entry: str
    """The id of the routine to start; empty for a whole tree."""
    revision: str
    warnings: list[str] = []

    def dump(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def load(cls, data: bytes) -> "Build":
        return msgspec.json.decode(data, type=cls)


def digest(value: object) -> str:
    return sha256(msgspec.json.encode(value)).hexdigest()


def revision_of(routines: Mapping[str, Routine], interface: object) -> str:
    """A digest of what the routines do and of the way into them, but not of where they are kept."""
    return digest([interface, [replace(routines[id], scope="", file="", body_line=1) for id in sorted(routines)]])
