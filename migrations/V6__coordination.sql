-- Only those in force.
CREATE TABLE delegations (
    subject    INTEGER NOT NULL,
    from_agent TEXT NOT NULL,
    to_agent   TEXT NOT NULL,
    seq        INTEGER NOT NULL,
    PRIMARY KEY (subject, from_agent)
) STRICT, WITHOUT ROWID;

CREATE TABLE disputes (
    subject  INTEGER NOT NULL,
    seq      INTEGER NOT NULL,
    agent_id TEXT NOT NULL,
    PRIMARY KEY (subject, seq)
) STRICT, WITHOUT ROWID;

-- Whether one is still pending is worked out from the agent's later positions and votes.
CREATE TABLE invitations (
    subject       INTEGER NOT NULL,
    invited_agent TEXT NOT NULL,
    invited_by    TEXT NOT NULL,
    seq           INTEGER NOT NULL,
    PRIMARY KEY (subject, invited_agent, invited_by)
) STRICT, WITHOUT ROWID;

CREATE TABLE commitments (
    subject       INTEGER NOT NULL,
    seq           INTEGER NOT NULL,
    commitment_id TEXT NOT NULL,
    agent_id      TEXT NOT NULL,
    status        TEXT NOT NULL,
    settled_seq   INTEGER,
    PRIMARY KEY (subject, seq)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX commitments_by_id ON commitments (commitment_id);
CREATE INDEX commitments_by_agent ON commitments (agent_id);

CREATE TABLE commitment_accesses (
    subject       INTEGER NOT NULL,
    commitment_id TEXT NOT NULL,
    seq           INTEGER NOT NULL,
    accessor_id   TEXT NOT NULL,
    kind          TEXT NOT NULL,
    dependent_id  TEXT,
    created_at    INTEGER NOT NULL,
    PRIMARY KEY (subject, commitment_id, seq)
) STRICT, WITHOUT ROWID;
