CREATE TABLE agent_keys (
    subject    INTEGER NOT NULL,
    agent_id   TEXT NOT NULL,
    seq        INTEGER NOT NULL,
    public_key BLOB NOT NULL,
    revoked    INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (subject, agent_id, seq)
) STRICT, WITHOUT ROWID;
