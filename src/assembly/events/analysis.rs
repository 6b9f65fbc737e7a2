//! Entries that weigh the votes: an analysis, and the closing.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::access;
use crate::error::Result;
use crate::store::log::Replay;
use crate::store::{Event, Sql, Stamp, SubjectId};

pub const EVENTS: &[Replay] = &[Replay::of::<Analysed>("analyze:run"), Replay::of::<Closed>("deliberation:close")];

#[derive(Serialize, Deserialize)]
pub struct Analysed {
    pub round_number: u64,
    pub headline: Box<RawValue>,
    pub resolution: Option<Box<RawValue>>,
    pub analysis: Box<RawValue>,
}

impl Event for Analysed {
    const KIND: &str = "analysis";

    fn apply(&self, db: &Connection, stamp: &Stamp) -> Result<()> {
        db.run(
            "REPLACE INTO analyses VALUES (?, ?, ?, ?)",
            (stamp.subject, self.round_number, stamp.seq, self.headline.get()),
        )?;
        db.run("UPDATE deliberations SET round = ? + 1 WHERE subject = ?", (self.round_number, stamp.subject))?;
        set_resolution(db, stamp.subject, self.resolution.as_deref())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Closed {
    pub resolution: Option<Box<RawValue>>,
}

impl Event for Closed {
    const KIND: &str = "close";

    fn apply(&self, db: &Connection, stamp: &Stamp) -> Result<()> {
        access::set_status(db, stamp, "closed")?;
        set_resolution(db, stamp.subject, self.resolution.as_deref())
    }
}

fn set_resolution(db: &Connection, subject: SubjectId, resolution: Option<&RawValue>) -> Result<()> {
    match resolution {
        Some(resolution) => db.run("REPLACE INTO resolutions VALUES (?, ?)", (subject, resolution.get())),
        None => db.run("DELETE FROM resolutions WHERE subject = ?", [subject]),
    }
    .map(drop)
}
