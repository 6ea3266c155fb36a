"""The database's layout. Its format is the number of migrations applied. A released migration is never edited."""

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
    """
    -- `run` is the run that an event belongs to, or 0 for none. It is NULL while a run's events follow its
    -- `RunStarted` with nothing between, since those are found by `seq`. Most events are such, and need no index.
    ALTER TABLE events ADD COLUMN run INTEGER;
    CREATE INDEX events_of_run ON events (session, run, seq) WHERE run != 0;

    -- `topic` is what else an event is looked up by. `rows.py` lists the topics.
    ALTER TABLE events ADD COLUMN topic TEXT;
    CREATE INDEX events_of_topic ON events (session, topic, seq) WHERE topic IS NOT NULL;

    UPDATE events SET (run, topic) = (
        SELECT
            CAST(coalesce(json_extract(event, '$.call'), json_extract(event, '$.to'), 0) AS INTEGER),
            CASE
                WHEN kind = 'runstarted' AND json_extract(event, '$.mode') != 'side'
                    THEN CASE WHEN shown AND json_extract(event, '$.source') = 'user' THEN 'said' ELSE 'main' END
                WHEN kind = 'read' AND shown AND json_extract(event, '$.source') = 'user' THEN 'read'
                WHEN kind IN ('posted', 'runstarted') THEN 'key ' || json_extract(event, '$.key')
                WHEN kind = 'acting' AND json_type(event, '$.note.change') IS NOT NULL THEN 'change'
                WHEN kind = 'seen' THEN 'seen ' || json_extract(event, '$.path')
                WHEN kind = 'forked' THEN 'fork'
            END
        FROM (SELECT CASE WHEN json_valid(CAST(body AS TEXT)) THEN CAST(body AS TEXT) END AS event)
    );

    -- The large values of events that may be pruned have digests of 17 bytes. `rows.py` says why.
    CREATE INDEX events_with_counted_value ON events (session, digest) WHERE length(digest) = 17;

    -- The quiet occurrences that are still whole. `last` is the `seq` of an occurrence's last event.
    CREATE TABLE quiet_occurrences (
        session TEXT NOT NULL,
        schedule TEXT NOT NULL,
        run INTEGER NOT NULL,
        last INTEGER NOT NULL,
        summary BLOB NOT NULL,
        PRIMARY KEY (session, schedule, run)
    ) WITHOUT ROWID;

    -- A JSON list with a digest of each command of the last occurrence that ran any.
    CREATE TABLE last_commands (
        session TEXT NOT NULL,
        schedule TEXT NOT NULL,
        commands TEXT NOT NULL,
        PRIMARY KEY (session, schedule)
    ) WITHOUT ROWID;

    -- `seq` is that of the last event that the state has applied. Nothing after it is pruned.
    DROP TABLE checkpoints;
    CREATE TABLE checkpoints (session TEXT PRIMARY KEY, seq INTEGER NOT NULL, state BLOB NOT NULL);

    -- The variables that a session was opened with. Of a secret, only a keyed digest.
    CREATE TABLE environments (session TEXT PRIMARY KEY, body TEXT NOT NULL);

    -- What has been drawn on each daily allowance, by the hour since the epoch.
    CREATE TABLE spending (
        hour INTEGER NOT NULL,
        account TEXT NOT NULL,
        dollars REAL NOT NULL,
        PRIMARY KEY (hour, account)
    ) WITHOUT ROWID;

    -- Why some of the session's work waits, if it does.
    ALTER TABLE sessions ADD COLUMN waiting TEXT NOT NULL DEFAULT '';

    -- The session's `Standing` and `Gist`. `news` is unread while it is above `seen`, the last event that the person
    -- had in view, and the `missed` columns count from there. `stamp` grows with each change of any row.
    ALTER TABLE sessions ADD COLUMN state TEXT NOT NULL DEFAULT 'done';
    ALTER TABLE sessions ADD COLUMN doing TEXT NOT NULL DEFAULT '';
    ALTER TABLE sessions ADD COLUMN next REAL;
    ALTER TABLE sessions ADD COLUMN needs_owner INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE sessions ADD COLUMN scheduled INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE sessions ADD COLUMN since REAL NOT NULL DEFAULT 0;
    ALTER TABLE sessions ADD COLUMN news INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE sessions ADD COLUMN seen INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE sessions ADD COLUMN seen_at REAL NOT NULL DEFAULT 0;
    ALTER TABLE sessions ADD COLUMN missed_runs INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE sessions ADD COLUMN missed_failures INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE sessions ADD COLUMN missed_cost REAL NOT NULL DEFAULT 0;
    ALTER TABLE sessions ADD COLUMN stamp INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX sessions_by_stamp ON sessions (stamp);
    CREATE INDEX sessions_unfinished ON sessions (id) WHERE runs OR needs_owner;

    -- What models have cost, by the quarter of an hour since the epoch. That of deleted sessions has no `session`.
    CREATE TABLE costs (
        session TEXT NOT NULL,
        period INTEGER NOT NULL,
        agent TEXT NOT NULL,
        dollars REAL NOT NULL,
        tokens INTEGER NOT NULL,
        PRIMARY KEY (session, period, agent)
    ) WITHOUT ROWID;

    -- What triggers keep, by their queues. A delivery that has been handled stays without its input if it has a key.
    CREATE TABLE deliveries (
        id INTEGER PRIMARY KEY,
        queue TEXT NOT NULL,
        session TEXT NOT NULL,
        key BLOB,
        at REAL NOT NULL,
        input BLOB,
        failed_on TEXT,
        retried INTEGER NOT NULL DEFAULT 0
    );
    CREATE UNIQUE INDEX deliveries_by_key ON deliveries (queue, key) WHERE key IS NOT NULL;
    CREATE INDEX deliveries_waiting ON deliveries (queue) WHERE input IS NOT NULL AND failed_on IS NULL;
    CREATE INDEX deliveries_failed ON deliveries (queue) WHERE failed_on IS NOT NULL;
    CREATE INDEX deliveries_handled ON deliveries (at) WHERE input IS NULL;

    CREATE TABLE watched_files (
        queue TEXT NOT NULL,
        session TEXT NOT NULL,
        path BLOB NOT NULL,
        stamp TEXT NOT NULL,
        PRIMARY KEY (queue, path)
    ) WITHOUT ROWID;

    CREATE TABLE trigger_effects (
        queue TEXT NOT NULL,
        session TEXT NOT NULL,
        call TEXT NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (queue, call)
    );
    """,
]
