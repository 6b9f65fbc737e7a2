-- Proposals. What a vote or a write must check is here, so that neither reads the entries before it.

CREATE TABLE proposals (
    subject         INTEGER PRIMARY KEY,
    algorithm       TEXT NOT NULL,
    deadline        INTEGER NOT NULL,
    sealed          INTEGER NOT NULL,
    voter_tokens    INTEGER NOT NULL,
    voter_count     INTEGER NOT NULL,
    deliberation_id TEXT,
    votes_cast      INTEGER NOT NULL DEFAULT 0,
    writes          INTEGER NOT NULL DEFAULT 0,
    outcome_seq     INTEGER
) STRICT;
CREATE INDEX proposals_by_deadline ON proposals (deadline) WHERE outcome_seq IS NULL;
CREATE INDEX proposals_by_deliberation ON proposals (deliberation_id) WHERE deliberation_id IS NOT NULL;

CREATE TABLE options (
    subject INTEGER NOT NULL,
    option  INTEGER NOT NULL,
    name    TEXT NOT NULL,
    PRIMARY KEY (subject, option)
) STRICT, WITHOUT ROWID;

-- `key_id` is the API key that alone may vote as this voter.
-- `turn` counts ballots from 1. It and `seq` are null until the voter has voted.
CREATE TABLE voters (
    subject INTEGER NOT NULL,
    voter   TEXT NOT NULL,
    key_id  TEXT,
    turn    INTEGER,
    seq     INTEGER,
    PRIMARY KEY (subject, voter)
) STRICT, WITHOUT ROWID;

CREATE TABLE blackboard (
    subject    INTEGER NOT NULL,
    turn       INTEGER NOT NULL,
    key        TEXT NOT NULL,
    seq        INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (subject, turn)
) STRICT, WITHOUT ROWID;

-- Working state from here on: secrets, hashed or sealed, and export cursors.

CREATE TABLE voter_tokens (
    hash    BLOB PRIMARY KEY,
    subject INTEGER NOT NULL,
    voter   TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE accounts (
    lookup     BLOB PRIMARY KEY,
    salt       BLOB NOT NULL,
    sealed_key BLOB NOT NULL
) STRICT, WITHOUT ROWID;

-- A proposal whose spans go to Telinea. The row goes once its outcome is delivered.
CREATE TABLE telinea_feeds (
    subject    INTEGER PRIMARY KEY,
    sealed_key BLOB NOT NULL,
    next_seq   INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE collector_feeds (
    collector TEXT PRIMARY KEY,
    next_leaf INTEGER NOT NULL
) STRICT;
