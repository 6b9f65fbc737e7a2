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
