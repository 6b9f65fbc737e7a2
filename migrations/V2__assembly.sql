-- Deliberations. Agents and positions are numbered within their deliberation, which keeps a
-- vote's row small and lets each subject replay without any other. Long texts stay in the log:
-- a `seq` column names the entry that holds them.

CREATE TABLE deliberations (
    subject      INTEGER PRIMARY KEY,
    group_id     TEXT,
    round        INTEGER NOT NULL DEFAULT 1,
    vote_count   INTEGER NOT NULL DEFAULT 0,
    template_seq INTEGER
) STRICT;

CREATE TABLE agents (
    subject  INTEGER NOT NULL,
    agent    INTEGER NOT NULL,
    agent_id TEXT NOT NULL,
    active   INTEGER NOT NULL DEFAULT 1,
    PRIMARY KEY (subject, agent)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX agents_by_id ON agents (subject, agent_id);

CREATE TABLE positions (
    subject     INTEGER NOT NULL,
    position    INTEGER NOT NULL,
    position_id TEXT NOT NULL,
    author      INTEGER NOT NULL,
    round       INTEGER NOT NULL,
    group_name  TEXT,
    state       TEXT NOT NULL,
    seq         INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    PRIMARY KEY (subject, position)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX positions_by_id ON positions (position_id);
CREATE INDEX positions_by_author ON positions (subject, author);

-- An empty `criterion` is a vote on the position as a whole.
CREATE TABLE votes (
    subject    INTEGER NOT NULL,
    position   INTEGER NOT NULL,
    agent      INTEGER NOT NULL,
    criterion  TEXT NOT NULL,
    value      INTEGER NOT NULL,
    annotated  INTEGER NOT NULL,
    seq        INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (subject, position, agent, criterion)
) STRICT, WITHOUT ROWID;

CREATE TABLE analyses (
    subject  INTEGER NOT NULL,
    round    INTEGER NOT NULL,
    seq      INTEGER NOT NULL,
    headline TEXT NOT NULL,
    PRIMARY KEY (subject, round)
) STRICT;

CREATE TABLE resolutions (
    subject    INTEGER PRIMARY KEY,
    resolution TEXT NOT NULL
) STRICT;

-- Working state: the last round in which each agent read its context.
CREATE TABLE context_reads (
    subject  INTEGER NOT NULL,
    agent_id TEXT NOT NULL,
    round    INTEGER NOT NULL,
    PRIMARY KEY (subject, agent_id)
) STRICT, WITHOUT ROWID;
