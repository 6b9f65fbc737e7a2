-- The texts of council runs, which stay out of the log.
CREATE TABLE council_sessions (
    subject    INTEGER PRIMARY KEY,
    question   TEXT NOT NULL,
    -- What a run that waits for its caller needs to go on.
    state      TEXT,
    -- A finished run, if the configuration asks to keep it.
    record     TEXT,
    updated_at INTEGER NOT NULL
) STRICT;

-- The latest calls to the council's members, for the usage report. It holds no prompt or answer.
CREATE TABLE council_calls (
    id         INTEGER PRIMARY KEY,
    at         INTEGER NOT NULL,
    key_id     TEXT,
    tool       TEXT NOT NULL,
    provider   TEXT NOT NULL,
    model      TEXT NOT NULL,
    effort     TEXT,
    ms         INTEGER NOT NULL,
    error_kind TEXT,
    tokens     INTEGER
) STRICT;

-- Finished Conclave runs, from which the scores and the bias report are worked out.
CREATE TABLE conclave_runs (
    -- The order in which they ended.
    ending  INTEGER PRIMARY KEY,
    subject INTEGER NOT NULL UNIQUE,
    figures TEXT NOT NULL,
    session TEXT,
    -- The start of the prompt and of each draft, only for a run in a session.
    turn    TEXT
) STRICT;
