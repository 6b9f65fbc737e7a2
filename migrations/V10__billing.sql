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

-- One row for each transfer that was sent for settlement and not plainly refused.
CREATE TABLE x402_payments (
    -- `network/asset/from/nonce`, in lower case.
    transfer TEXT PRIMARY KEY,
    payer    TEXT NOT NULL,
    key_id   TEXT NOT NULL,
    credits  INTEGER NOT NULL,
    cents    INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    state    TEXT NOT NULL CHECK (state IN ('open', 'settled', 'unknown')),
    -- While it is open: what to send to `/settle`, and when any process may send it again.
    request  TEXT,
    retry_at INTEGER,
    chain_transaction TEXT
) STRICT;
CREATE INDEX x402_payments_by_payer ON x402_payments (payer, at);
CREATE INDEX x402_payments_open ON x402_payments (retry_at) WHERE retry_at IS NOT NULL;

-- Each MPP challenge that was presented for payment. `intent` is Stripe's id, once it is known to be paid.
CREATE TABLE call_payments (
    challenge  TEXT PRIMARY KEY,
    at         INTEGER NOT NULL,
    cents      INTEGER NOT NULL,
    intent     TEXT UNIQUE,
    -- The cents that go back, and when to send them next. `refund_due` is null once Stripe has answered.
    refund     INTEGER NOT NULL DEFAULT 0,
    refund_due INTEGER
) STRICT;
CREATE INDEX call_payments_to_refund ON call_payments (refund_due) WHERE refund_due IS NOT NULL;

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
