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
