-- Every change to a key's credits. Rows are only ever added. A key with none has `api_keys.credits`.
CREATE TABLE credit_entries (
    id        INTEGER PRIMARY KEY,
    key_id    TEXT NOT NULL,
    at        INTEGER NOT NULL,
    amount    INTEGER NOT NULL,
    balance   INTEGER NOT NULL CHECK (balance >= 0),
    reason    TEXT NOT NULL,
    -- What it was for. Nothing is bought, reserved or refunded twice.
    reference TEXT NOT NULL,
    UNIQUE (reason, reference)
) STRICT;
CREATE INDEX credit_entries_by_key ON credit_entries (key_id, id);

-- What is set aside for work under way. It is paid by a key, by a payment of its own, or from the free quota.
CREATE TABLE holds (
    hold    TEXT PRIMARY KEY,
    credits INTEGER NOT NULL,
    key_id  TEXT,
    payment TEXT,
    -- The subject of the job that took it over. Until then its call must keep renewing `until`.
    job     INTEGER,
    until   INTEGER NOT NULL
) STRICT;

CREATE TABLE free_calls (
    hold    TEXT PRIMARY KEY,
    address TEXT NOT NULL,
    at      INTEGER NOT NULL
) STRICT;
CREATE INDEX free_calls_by_address ON free_calls (address);

-- Stripe Checkout sessions that we opened. A session's id can fetch its new key, so only a hash of it is kept.
CREATE TABLE checkouts (
    session    BLOB PRIMARY KEY,
    credits    INTEGER NOT NULL,
    cents      INTEGER NOT NULL,
    -- The key to top up. For a new key, null until the buyer has seen it.
    key_id     TEXT,
    created_at INTEGER NOT NULL,
    paid_at    INTEGER
) STRICT;
