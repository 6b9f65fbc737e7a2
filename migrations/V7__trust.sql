-- Reputation, as the changes that each analysis made. Decay and scores are computed on reading.

CREATE TABLE trust_changes (
    subject INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    source  TEXT NOT NULL,
    target  TEXT NOT NULL,
    change  REAL NOT NULL,
    private INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    PRIMARY KEY (subject, seq, source, target)
) STRICT, WITHOUT ROWID;

-- The rounds in which two other voices endorsed a holder.
CREATE TABLE survivals (
    subject INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    holder  TEXT NOT NULL,
    PRIMARY KEY (subject, seq, holder)
) STRICT, WITHOUT ROWID;

-- Disputes that have been taken off an edge, which happens once.
CREATE TABLE counted_disputes (
    subject INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    PRIMARY KEY (subject, seq)
) STRICT, WITHOUT ROWID;
