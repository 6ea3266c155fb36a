"""Sessions' environments. They are kept beside the journal, so that no export or trace holds them."""

import json
from typing import NamedTuple

from berry_tui.store.database import Database

_KEEP = "INSERT OR REPLACE INTO environments VALUES (?, ?)"


class StoredEnvironment(NamedTuple):
    plain: dict[str, str]
    digests: dict[str, str]
    """Of the secret variables' values, by name."""


def keep_environment(database: Database, session: str, environment: StoredEnvironment) -> None:
    # Unlike msgspec, this encoder keeps a value that is not valid Unicode.
    database.write("environments", _KEEP, (session, json.dumps(environment)))


async def kept_environment(database: Database, session: str) -> StoredEnvironment | None:
    rows = await database.read("SELECT body FROM environments WHERE session = ?", session)
    return StoredEnvironment(*json.loads(rows[0][0])) if rows else None
