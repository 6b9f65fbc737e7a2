-- Working state: keys are no part of any decision's record.
CREATE TABLE api_keys (
    key_id     TEXT PRIMARY KEY,
    hash       BLOB NOT NULL,
    label      TEXT NOT NULL,
    credits    INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
) STRICT;
CREATE INDEX api_keys_by_label ON api_keys (label);

CREATE TABLE joins (
    subject  INTEGER NOT NULL,
    code_id  TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    PRIMARY KEY (subject, code_id, agent_id)
) STRICT, WITHOUT ROWID;

-- Working state: from a code's keyed hash to the entry that issued it.
CREATE TABLE join_code_secrets (
    hash    BLOB PRIMARY KEY,
    subject INTEGER NOT NULL,
    seq     INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Working state.
CREATE TABLE reports (
    subject    INTEGER NOT NULL,
    reporter   TEXT NOT NULL,
    reason     TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;
