"""What is kept by key beside the journal: versioned State, and builds."""

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.store.database import Check, Database

_PUT = "INSERT OR REPLACE INTO state VALUES (?, ?, ?, ?)"
_DELETE = "DELETE FROM state WHERE scope = ? AND key = ?"
_KEEP_BUILD = (
    "INSERT INTO builds VALUES (?1, ?2, ?3) ON CONFLICT (revision, session) DO UPDATE SET body = ?3 WHERE body != ?3"
)
SESSION_STATE_CHANGES = ("runtime.session.state.write", "runtime.session.state.delete")
"""The tools whose steps say, in the journal, what a session's State holds."""


def session_scope(session: str) -> str:
    return f"session:{session}"


def application_scope(owner: str) -> str:
    """`owner` is a routine's scope: its agents folder or its library."""
    return f"app:{owner}"


async def scopes_in_use(database: Database) -> list[str]:
    return [row[0] for row in await database.read("SELECT DISTINCT scope FROM state ORDER BY scope")]


class StateRecords:
    """The records of one scope. One that may be shared is changed inside `holding`."""

    def __init__(self, database: Database, scope: str) -> None:
        self._database = database
        self._scope = scope

    async def get(self, key: str) -> tuple[Json, int]:
        """A record's value and version; an absent one is null at version 0."""
        rows = await self._database.read(
            "SELECT value, version FROM state WHERE scope = ? AND key = ?", self._scope, key
        )
        return (msgspec.json.decode(rows[0][0]), rows[0][1]) if rows else (None, 0)

    async def holding(self, key: str, change: Check) -> None:
        """Run `change` where no other process can write. If the record exists, `change` is given its version."""
        query = "SELECT version FROM state WHERE scope = ? AND key = ?"
        await self._database.exclusively(change, (query, (self._scope, key)))

    async def versions(self, prefix: str = "") -> dict[str, int]:
        query = "SELECT key, version FROM state WHERE scope = ?1 AND key >= ?2 AND substr(key, 1, length(?2)) = ?2"
        return {row[0]: row[1] for row in await self._database.read(f"{query} ORDER BY key", self._scope, prefix)}

    async def all(self) -> list[tuple[str, Json, int]]:
        """Each record's key, value and version."""
        query = "SELECT key, value, version FROM state WHERE scope = ? ORDER BY key"
        return [(row[0], msgspec.json.decode(row[1]), row[2]) for row in await self._database.read(query, self._scope)]

    def put(self, key: str, value: Json, version: int) -> None:
        self._database.write("state", _PUT, (self._scope, key, msgspec.json.encode(value), version))

    def delete(self, key: str) -> None:
        self._database.write("state", _DELETE, (self._scope, key))


def keep_build(database: Database, session: str, revision: str, body: bytes) -> None:
    database.write("builds", _KEEP_BUILD, (revision, session, body))


async def kept_build(database: Database, session: str, revision: str) -> bytes:
    """The stored build of a revision. The session's own copy is preferred to another session's."""
    query = "SELECT body FROM builds WHERE revision = ? ORDER BY session = ? DESC LIMIT 1"
    rows = await database.read(query, revision, session)
    if not rows:
        raise Failure("no_revision", f"No build with the revision {revision!r} is stored here. Name one that has run.")
    return bytes(rows[0][0])
