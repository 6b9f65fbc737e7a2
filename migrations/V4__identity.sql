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
