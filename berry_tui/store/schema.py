"""The database's layout. Its version is the number of migrations applied; a released one is never edited."""

MIGRATIONS: list[str] = [
    """
    -- The journal. An event's large value is in `bulk`, under `digest`.
    CREATE TABLE events (
        id INTEGER PRIMARY KEY,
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

    -- By session, since two folders with the same sources have one revision and State of their own.
    CREATE TABLE builds (
        revision TEXT NOT NULL,
        session TEXT NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (revision, session)
    );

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
        spoken REAL NOT NULL
    ) WITHOUT ROWID;

    CREATE TABLE requests (session TEXT NOT NULL, call TEXT NOT NULL, body BLOB NOT NULL, PRIMARY KEY (session, call));

    CREATE TABLE schedules (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL,
        claim TEXT UNIQUE,
        due REAL,
        body BLOB NOT NULL
    );
    CREATE INDEX schedules_due ON schedules (due) WHERE due IS NOT NULL;
    CREATE INDEX schedules_of_session ON schedules (session);

    -- The words of each message, by the id of its event. It holds no text.
    CREATE VIRTUAL TABLE search USING fts5 (words, content='', detail=none, columnsize=0, tokenize='unicode61');

    -- A session's folded state, so that opening it need not read all its events. Safe to empty.
    CREATE TABLE checkpoints (session TEXT PRIMARY KEY, state BLOB NOT NULL);

    -- Sessions whose rows are to be removed: one that is deleted, and a fork until it is whole.
    CREATE TABLE discarded (session TEXT PRIMARY KEY) WITHOUT ROWID;
    """,
]
