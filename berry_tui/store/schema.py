"""The database's layout. Its version is the number of migrations applied; a released one is never edited."""

MIGRATIONS: list[str] = [
    """
    -- The journal. An event's large value is in `bulk`, under `digest`.
    CREATE TABLE events (
        session TEXT NOT NULL,
        seq INTEGER NOT NULL,
        kind TEXT NOT NULL,
        shown INTEGER NOT NULL,
        thread TEXT,
        body BLOB NOT NULL,
        digest BLOB
    );
    CREATE UNIQUE INDEX events_in_order ON events (session, seq);
    CREATE INDEX events_shown ON events (session, seq) WHERE shown;
    CREATE INDEX events_of_thread ON events (session, thread, seq) WHERE thread IS NOT NULL;

    CREATE TABLE bulk (session TEXT NOT NULL, digest BLOB NOT NULL, value BLOB NOT NULL);
    CREATE UNIQUE INDEX bulk_by_digest ON bulk (session, digest);

    CREATE TABLE builds (revision TEXT PRIMARY KEY, body BLOB NOT NULL);

    CREATE TABLE state (
        scope TEXT NOT NULL,
        key TEXT NOT NULL,
        value BLOB NOT NULL,
        version INTEGER NOT NULL,
        PRIMARY KEY (scope, key)
    );

    -- Text of replies that are still streaming.
    CREATE TABLE partials (session TEXT NOT NULL, call TEXT NOT NULL, text TEXT NOT NULL, reasoning TEXT NOT NULL);
    CREATE INDEX partials_of_call ON partials (session, call);

    -- The rest are views of the journal, and change in the same transactions.
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        title TEXT NOT NULL,
        agent TEXT NOT NULL,
        folder TEXT NOT NULL,
        updated REAL NOT NULL,
        busy INTEGER NOT NULL,
        runs INTEGER NOT NULL,
        requests INTEGER NOT NULL,
        hosted INTEGER NOT NULL,
        chat INTEGER NOT NULL
    ) WITHOUT ROWID;

    -- A session's folded state, so that opening it need not read all its events. Safe to empty.
    CREATE TABLE checkpoints (session TEXT PRIMARY KEY, state BLOB NOT NULL);
    """,
]
