-- All of this is working state: what a model said counts only once a result holds it.

CREATE TABLE model_cache (
    request    BLOB PRIMARY KEY,
    subject    INTEGER,
    answer     TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX model_cache_by_age ON model_cache (created_at);

CREATE TABLE model_usage (
    subject        INTEGER NOT NULL,
    model          TEXT NOT NULL,
    calls          INTEGER NOT NULL,
    input_tokens   INTEGER NOT NULL,
    output_tokens  INTEGER NOT NULL,
    nanodollars    INTEGER NOT NULL,
    unpriced_calls INTEGER NOT NULL,
    PRIMARY KEY (subject, model)
) STRICT, WITHOUT ROWID;

-- Only keys that have a cap have a row. `calls` counts those of the UTC day `day`.
CREATE TABLE model_allowances (
    key_id      TEXT PRIMARY KEY,
    daily_calls INTEGER NOT NULL,
    day         INTEGER NOT NULL DEFAULT 0,
    calls       INTEGER NOT NULL DEFAULT 0
) STRICT;

-- What a job was asked to do, so that any process can take it over.
ALTER TABLE jobs ADD COLUMN details TEXT NOT NULL DEFAULT '{}';
