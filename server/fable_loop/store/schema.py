"""The store's format. A released entry of MIGRATIONS never changes: add another."""

from fable_loop.store.monitor_schema import MONITOR_TABLES

APPLICATION_ID = 0x46424C50

_LOOP_TABLES = """
CREATE TABLE loops (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    created REAL NOT NULL,
    label TEXT NOT NULL,
    remote INTEGER NOT NULL,
    monitor TEXT,
    target TEXT NOT NULL,
    family TEXT NOT NULL,
    given TEXT NOT NULL,
    definition TEXT NOT NULL,
    permit TEXT NOT NULL,
    diagnosis TEXT,
    sample TEXT,
    -- Seconds from first look to success, when the loop saw the job both running and done.
    took REAL,
    -- Set once the loop has stopped and its diagnosis is stored.
    finished REAL
);
CREATE INDEX loops_open ON loops (monitor, remote, key) WHERE finished IS NULL;
CREATE INDEX loops_finished ON loops (finished) WHERE finished IS NOT NULL;
CREATE INDEX loops_done ON loops (monitor, remote, finished) WHERE finished IS NOT NULL;
CREATE INDEX loops_by_target ON loops (target, key);
CREATE INDEX loops_by_family ON loops (family, key) WHERE took IS NOT NULL;
CREATE INDEX loops_by_monitor ON loops (monitor, remote, key);

-- What changes with every poll is kept in a narrow table of its own.
CREATE TABLE states (
    loop INTEGER PRIMARY KEY REFERENCES loops ON DELETE CASCADE,
    owner TEXT,
    fence INTEGER NOT NULL DEFAULT 0,
    attended REAL NOT NULL DEFAULT 0,
    state TEXT NOT NULL
);
CREATE TABLE memories (loop INTEGER PRIMARY KEY REFERENCES loops ON DELETE CASCADE, memory TEXT NOT NULL);

CREATE TABLE journal (
    loop INTEGER NOT NULL REFERENCES loops ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    events TEXT NOT NULL,
    PRIMARY KEY (loop, seq)
) WITHOUT ROWID;

CREATE TABLE iterations (
    loop INTEGER NOT NULL REFERENCES loops ON DELETE CASCADE,
    n INTEGER NOT NULL,
    is_news INTEGER NOT NULL,
    is_error INTEGER NOT NULL,
    iteration TEXT NOT NULL,
    PRIMARY KEY (loop, n)
) WITHOUT ROWID;
CREATE INDEX iterations_news ON iterations (loop, n) WHERE is_news;
CREATE INDEX iterations_errors ON iterations (loop, n) WHERE is_error;

CREATE TABLE logs (
    loop INTEGER NOT NULL REFERENCES loops ON DELETE CASCADE,
    job TEXT NOT NULL,
    log BLOB NOT NULL,
    UNIQUE (loop, job)
);

CREATE TABLE results (
    loop INTEGER PRIMARY KEY REFERENCES loops ON DELETE CASCADE,
    scope TEXT NOT NULL,
    run TEXT NOT NULL,
    revision TEXT NOT NULL,
    signature TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX results_by_scope ON results (scope, at);

CREATE TABLE owners (id TEXT PRIMARY KEY, heartbeat REAL NOT NULL, machine TEXT NOT NULL, pid INTEGER NOT NULL);
CREATE TABLE evictions (owner TEXT NOT NULL, loop INTEGER NOT NULL, fence INTEGER NOT NULL);
CREATE TABLE shared (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL NOT NULL);
"""

_FORMAT_2 = """
ALTER TABLE loops ADD COLUMN parent TEXT REFERENCES loops (id) ON DELETE CASCADE;
CREATE INDEX loops_by_parent ON loops (parent) WHERE parent IS NOT NULL;
DROP INDEX loops_open;
CREATE INDEX loops_open ON loops (monitor, remote, parent, key) WHERE finished IS NULL;

-- The `remote` column of loops, monitors and events holds a person's number, or 0 for the local user.
-- A revoked token's row stays, so that its number is never given to another.
CREATE TABLE tokens (
    person INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    digest TEXT UNIQUE,
    created REAL NOT NULL,
    revoked REAL
);
CREATE UNIQUE INDEX tokens_by_name ON tokens (name) WHERE revoked IS NULL;

CREATE TABLE searchable (
    loop INTEGER PRIMARY KEY REFERENCES loops ON DELETE CASCADE,
    outcome TEXT NOT NULL,
    -- When it finished. Before that, about when it will have.
    active_until REAL NOT NULL,
    words TEXT NOT NULL
);
"""

# Entry N takes a store from format N to format N + 1.
MIGRATIONS = (_LOOP_TABLES + MONITOR_TABLES, _FORMAT_2)
