-- The signed log. Every table that is not listed as working state in src/store/audit.rs is
-- rebuilt from `entries` by an audit, so its keys must follow from the log alone.

CREATE TABLE signer (
    id          INTEGER PRIMARY KEY CHECK (id = 1),
    public_key  BLOB NOT NULL,
    sealed_seed BLOB NOT NULL
) STRICT;

CREATE TABLE checkpoint (
    id        INTEGER PRIMARY KEY CHECK (id = 1),
    text      TEXT NOT NULL,
    signature BLOB NOT NULL
) STRICT;

-- Each chain's head.
CREATE TABLE subjects (
    subject INTEGER PRIMARY KEY,
    name    TEXT NOT NULL UNIQUE,
    length  INTEGER NOT NULL,
    head    BLOB NOT NULL,
    last_at INTEGER NOT NULL
) STRICT;

-- There is no index on entry ids: it would cut the write rate to a third.
CREATE TABLE entries (
    leaf    INTEGER PRIMARY KEY,
    subject INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    header  TEXT NOT NULL,
    salt    BLOB,
    payload TEXT
) STRICT;
CREATE UNIQUE INDEX entries_by_subject ON entries (subject, seq);

-- The tree's nodes, in the order in which they come to exist.
CREATE TABLE hashes (
    node INTEGER PRIMARY KEY,
    hash BLOB NOT NULL
) STRICT;

-- What every kind of decision has in common.
CREATE TABLE decisions (
    subject    INTEGER PRIMARY KEY,
    kind       TEXT NOT NULL,
    id         TEXT NOT NULL,
    title      TEXT NOT NULL,
    ref        TEXT,
    status     TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    visibility TEXT NOT NULL,
    creator    TEXT
) STRICT;
CREATE UNIQUE INDEX decisions_by_id ON decisions (id, kind);

-- The API keys that a decision is shared with.
CREATE TABLE members (
    subject INTEGER NOT NULL,
    key_id  TEXT NOT NULL,
    PRIMARY KEY (subject, key_id)
) STRICT, WITHOUT ROWID;

-- Entries whose payload no reader may see at present.
CREATE TABLE withheld (
    subject INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    reason  TEXT NOT NULL,
    PRIMARY KEY (subject, seq)
) STRICT, WITHOUT ROWID;

-- Working state: a subject's background job, under way or (with `failure`) the last to fail.
CREATE TABLE jobs (
    subject     INTEGER PRIMARY KEY,
    actor       TEXT NOT NULL,
    started_at  INTEGER NOT NULL,
    stage       TEXT NOT NULL,
    lease       INTEGER NOT NULL,
    lease_until INTEGER NOT NULL,
    crashes     INTEGER NOT NULL DEFAULT 0,
    failure     TEXT
) STRICT;
