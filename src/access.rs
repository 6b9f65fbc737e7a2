//! The one gate for reading: every tool and route finds its decision here, so what a caller may
//! see is decided once. What is denied looks like what does not exist.

use rusqlite::{Connection, Row};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::Caller;
use crate::error::{Error, Result};
use crate::store::{Sql, Stamp, SubjectId};
use crate::text::quoted;
use crate::time::Timestamp;

/// Which rows of `decisions d` appear in lists.
pub const LISTED: &str = "d.status NOT IN ('importing', 'deleted')";

/// The columns of `decisions d` that `Decision::from_row` reads.
pub const COLUMNS: &str = "d.subject, d.kind, d.id, d.title, d.ref, d.status, d.created_at";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Deliberation,
    Proposal,
    Council,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Deliberation => "deliberation",
            Self::Proposal => "proposal",
            Self::Council => "council",
        }
    }

    /// The name of the decision's chain in the log.
    pub fn subject(self, id: &str) -> String {
        format!("{}/{id}", self.name())
    }
}

/// What every kind of decision has in common.
#[derive(Debug, Serialize)]
pub struct Decision {
    #[serde(skip)]
    pub subject: SubjectId,
    pub kind: String,
    pub id: String,
    pub title: String,
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    pub status: String,
    pub created_at: Timestamp,
}

impl Decision {
    pub fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            subject: row.get(0)?,
            kind: row.get(1)?,
            id: row.get(2)?,
            title: row.get(3)?,
            reference: row.get(4)?,
            status: row.get(5)?,
            created_at: row.get(6)?,
        })
    }

    pub fn subject_name(&self) -> String {
        format!("{}/{}", self.kind, self.id)
    }
}

pub fn find(db: &Connection, _caller: &Caller, kind: Kind, id: &str) -> Result<Decision> {
    let sql = format!("SELECT {COLUMNS} FROM decisions d WHERE id = ? AND kind = ? AND {LISTED}");
    db.first(&sql, (id, kind.name()), Decision::from_row)?.ok_or_else(|| not_found(kind.name(), id))
}

/// Finds a decision of any kind by its id or its subject, for its record. Deleting hides a
/// decision but keeps it, so the operator can still get the record of a deleted one.
pub fn find_record(db: &Connection, _caller: &Caller, name: &str) -> Result<Decision> {
    let (kind, id) = name.split_once('/').map_or((None, name), |(kind, id)| (Some(kind), id));
    let sql = format!(
        "SELECT {COLUMNS} FROM decisions d WHERE id = ? AND kind = coalesce(?, kind) AND status != 'importing'"
    );
    let mut found = db.all(&sql, (id, kind), Decision::from_row)?;
    if found.len() > 1 {
        let subjects: Vec<String> = found.iter().map(Decision::subject_name).collect();
        let remedy = format!("Name one in full: {}.", subjects.join(" or "));
        return Err(Error::new("ambiguous_id", format!("{} names more than one decision", quoted(id)), remedy));
    }
    found.pop().ok_or_else(|| not_found("decision", name))
}

pub fn not_found(what: &str, id: &str) -> Error {
    Error::new(
        format!("{what}_not_found"),
        format!("{what} not found: {}", quoted(id)),
        "Check the id against `admin list_decisions` (or `gemotd list`).",
    )
}

/// For `Event::apply`: what a decision's first entry says about it.
pub struct Opening<'a> {
    pub kind: Kind,
    pub id: &'a str,
    pub title: &'a str,
    pub reference: Option<&'a str>,
    pub status: &'a str,
}

impl Opening<'_> {
    pub fn apply(&self, db: &Connection, stamp: &Stamp) -> Result<()> {
        let row = (stamp.subject, self.kind.name(), self.id, self.title, self.reference, self.status, stamp.at);
        db.run("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?)", row).map(drop)
    }
}

/// For `Event::apply`.
pub fn set_status(db: &Connection, stamp: &Stamp, status: &str) -> Result<()> {
    db.run("UPDATE decisions SET status = ? WHERE subject = ?", (status, stamp.subject)).map(drop)
}

/// For `Event::apply`: keeps an entry's payload from every reader.
pub fn withhold(db: &Connection, subject: SubjectId, seq: u64, reason: &str) -> Result<()> {
    db.run("INSERT OR REPLACE INTO withheld VALUES (?, ?, ?)", (subject, seq, reason)).map(drop)
}

/// For `Event::apply`.
pub fn disclose(db: &Connection, subject: SubjectId, seq: u64) -> Result<()> {
    db.run("DELETE FROM withheld WHERE subject = ? AND seq = ?", (subject, seq)).map(drop)
}
