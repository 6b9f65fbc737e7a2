-- Every key that an agent has had. At most one of them is not revoked.
CREATE TABLE agent_keys (
    subject    INTEGER NOT NULL,
    agent_id   TEXT NOT NULL,
    seq        INTEGER NOT NULL,
    public_key BLOB NOT NULL,
    revoked    INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (subject, agent_id, seq)
) STRICT, WITHOUT ROWID;

-- Voters' keys as they were when the proposal opened.
CREATE TABLE pinned_keys (
    subject    INTEGER NOT NULL,
    voter      TEXT NOT NULL,
    public_key BLOB NOT NULL,
    policy     TEXT NOT NULL,
    PRIMARY KEY (subject, voter)
) STRICT, WITHOUT ROWID;

-- The last entry in which each signature of a vote was used.
CREATE TABLE vote_signatures (
    subject   INTEGER NOT NULL,
    agent     INTEGER NOT NULL,
    signature BLOB NOT NULL,
    seq       INTEGER NOT NULL,
    PRIMARY KEY (subject, agent, signature)
) STRICT, WITHOUT ROWID;

-- Positions that were put up for a second. One awaits it for as long as it is a draft.
CREATE TABLE motions (
    subject  INTEGER NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (subject, position)
) STRICT, WITHOUT ROWID;

-- Working state: the nonces of recent envelopes.
CREATE TABLE nonces (
    nonce      TEXT PRIMARY KEY,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX nonces_by_expiry ON nonces (expires_at);
