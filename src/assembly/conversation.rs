//! A deliberation's positions and votes, read out as the matrix that the mathematics works on.

use rusqlite::Connection;

use super::Deliberation;
use super::events::Submitted;
use crate::error::Result;
use crate::opinion::{Conversation, Statement, Vote};
use crate::store::{Sql, log};

/// Statements come oldest first. Drafts and withdrawn positions are left out with their votes,
/// and so is an agent who has nothing else.
pub fn load(db: &Connection, deliberation: &Deliberation) -> Result<Conversation> {
    let subject = deliberation.subject();
    let names: Vec<String> =
        db.all("SELECT agent_id FROM agents WHERE subject = ? ORDER BY agent", [subject], |row| row.get(0))?;
    let positions: Vec<(u64, usize, u64)> = db.all(
        "SELECT position, author, seq FROM positions WHERE subject = ? AND state IN ('published', 'hidden') ORDER BY position",
        [subject],
        |row| row.try_into(),
    )?;

    let mut conversation = Conversation::default();
    let mut indexes = vec![None; names.len()];
    let mut index_of = |agent: usize| {
        *indexes[agent].get_or_insert_with(|| {
            conversation.agents.push(names[agent].clone());
            conversation.agents.len() as u32 - 1
        })
    };
    for (statement, (position, author, seq)) in (0..).zip(positions) {
        let Submitted { position_id, agent_id, content, hidden, .. } = log::payload(db, subject, seq)?;
        conversation.statements.push(Statement { id: position_id, author: agent_id, text: content, excluded: hidden });
        index_of(author);
        // An agent who voted only by criteria is taken to mean their balance.
        db.each(
            "SELECT agent, coalesce(max(value) FILTER (WHERE criterion = ''), sign(sum(value))) FROM votes
             WHERE subject = ? AND position = ? GROUP BY agent",
            (subject, position),
            |row| {
                conversation.votes.push(Vote { agent: index_of(row.get(0)?), statement, value: row.get(1)? });
                Ok(())
            },
        )?;
    }
    Ok(conversation)
}
