//! A deliberation's positions as CSV.

use std::collections::HashMap;

use rusqlite::Connection;

use super::position::{self, Filter};
use super::{Deliberation, conversation};
use crate::error::{Error, Result};

const COLUMNS: [&str; 6] = ["comment-id", "comment-body", "author-id", "agrees", "disagrees", "timestamp"];

pub fn csv(db: &Connection, deliberation: &Deliberation) -> Result<Vec<u8>> {
    let conversation = conversation::load(db, deliberation)?;
    let mut counts = HashMap::<&str, [u64; 2]>::new();
    for vote in conversation.live_votes().filter(|vote| vote.value != 0) {
        counts.entry(&conversation.statements[vote.statement as usize].id).or_default()[usize::from(vote.value < 0)] +=
            1;
    }
    let header = format!("{}\n", COLUMNS.join(",")).into_bytes();
    let mut table = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(header);
    for position in position::published(db, deliberation, &Filter::default())? {
        let said = position.submitted;
        let [agrees, disagrees] =
            counts.get(said.position_id.as_str()).copied().unwrap_or_default().map(|n| n.to_string());
        let row = [
            said.position_id,
            inert(said.content),
            inert(said.agent_id),
            agrees,
            disagrees,
            position.created_at.to_string(),
        ];
        table.write_record(row).map_err(Error::internal)?;
    }
    table.into_inner().map_err(Error::internal)
}

/// A spreadsheet takes a cell that starts with one of these for a formula, even after spaces.
fn inert(text: String) -> String {
    let start = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
    if start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) { format!("'{text}") } else { text }
}
