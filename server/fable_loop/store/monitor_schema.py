"""The tables of monitors, their events, and the worker."""

MONITOR_TABLES = """
CREATE TABLE monitors (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    remote INTEGER NOT NULL,
    -- When the worker must next act on it. In the past while one of its loops is open.
    due_at REAL NOT NULL,
    finished REAL,
    plan TEXT NOT NULL,
    state TEXT NOT NULL
);
CREATE INDEX monitors_due ON monitors (due_at, id) WHERE finished IS NULL;
CREATE INDEX monitors_listed ON monitors (remote, finished);
CREATE INDEX monitors_by_source ON monitors (source);

CREATE TABLE events (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    monitor TEXT NOT NULL REFERENCES monitors (id) ON DELETE CASCADE,
    remote INTEGER NOT NULL,
    at REAL NOT NULL,
    -- Told only because the monitor tells every time.
    is_routine INTEGER NOT NULL,
    is_read INTEGER NOT NULL DEFAULT 0,
    event TEXT NOT NULL
);
CREATE INDEX events_unread ON events (remote, is_routine, key DESC) WHERE NOT is_read;
CREATE INDEX events_by_monitor ON events (monitor, key);

CREATE TABLE deliveries (
    event INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
    channel TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'waiting',
    PRIMARY KEY (event, channel)
) WITHOUT ROWID;
CREATE INDEX deliveries_waiting ON deliveries (channel, event) WHERE status = 'waiting';

-- Channels are stored by name alone: their addresses are secrets.
CREATE TABLE failing_channels (
    channel TEXT PRIMARY KEY,
    failures INTEGER NOT NULL,
    retry_at REAL NOT NULL,
    error TEXT NOT NULL
);

CREATE TABLE worker (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    owner TEXT NOT NULL,
    version TEXT NOT NULL,
    resident INTEGER NOT NULL,
    heartbeat REAL NOT NULL,
    must_stop INTEGER NOT NULL
);
"""
