//! The resolution: the position with the highest approval, if that reaches the threshold.

use std::collections::HashSet;

use rusqlite::Connection;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::{Deliberation, conversation};
use crate::error::Result;
use crate::opinion::{Conversation, Statement};
use crate::text::prefix;
use crate::time::Timestamp;

#[derive(Debug, Serialize)]
struct Resolution<'a> {
    position_id: &'a str,
    position_text: &'a str,
    agent_id: &'a str,
    strategy: &'a str,
    threshold: f64,
    approval: f64,
    resolved_at: Timestamp,
    vote_breakdown: Vec<Standing<'a>>,
}

#[derive(Debug, Serialize)]
struct Standing<'a> {
    position_id: &'a str,
    agent_id: &'a str,
    content: &'a str,
    #[serde(flatten)]
    count: Count,
    approval: f64,
}

#[derive(Debug, Default, Clone, Copy, Serialize)]
struct Count {
    agree: u32,
    disagree: u32,
    pass: u32,
    /// Someone other than the author agrees. Without this, voting for one's own last-minute
    /// position would give an approval of 1 and beat a position that nine in ten back.
    #[serde(skip)]
    backed: bool,
}

impl Count {
    fn approval(self) -> f64 {
        f64::from(self.agree) / f64::from((self.agree + self.disagree).max(1))
    }
}

/// The resolution as the votes stand now, as it is logged.
pub fn current(db: &Connection, deliberation: &Deliberation, now: Timestamp) -> Result<Option<Box<RawValue>>> {
    of(&conversation::load(db, deliberation)?, deliberation, now)
}

pub fn of(conversation: &Conversation, deliberation: &Deliberation, now: Timestamp) -> Result<Option<Box<RawValue>>> {
    Ok(resolve(conversation, deliberation.threshold(), now).as_ref().map(to_raw_value).transpose()?)
}

fn resolve(conversation: &Conversation, threshold: f64, now: Timestamp) -> Option<Resolution<'_>> {
    let Conversation { agents, statements, votes } = conversation;
    let mut counts = vec![Count::default(); statements.len()];
    let mut voters = HashSet::new();
    for vote in votes.iter().filter(|vote| !statements[vote.statement as usize].excluded) {
        let count = &mut counts[vote.statement as usize];
        match vote.value.signum() {
            1 => count.agree += 1,
            -1 => count.disagree += 1,
            _ => count.pass += 1,
        }
        count.backed =
            count.backed || vote.value > 0 && agents[vote.agent as usize] != statements[vote.statement as usize].author;
        if voters.len() < 2 {
            voters.insert(vote.agent);
        }
    }
    let live: Vec<(&Statement, Count)> =
        statements.iter().zip(counts).filter(|(statement, _)| !statement.excluded).collect();
    let passing = live.iter().filter(|(_, count)| voters.len() >= 2 && count.backed && count.approval() >= threshold);
    // `min_by` keeps the first of equals, so the earliest wins a tie.
    let (winner, count) = passing.min_by(|(_, a), (_, b)| b.approval().total_cmp(&a.approval()))?;
    Some(Resolution {
        position_id: &winner.id,
        position_text: &winner.text,
        agent_id: &winner.author,
        strategy: "default",
        threshold,
        approval: count.approval(),
        resolved_at: now,
        vote_breakdown: live
            .iter()
            .map(|&(statement, count)| Standing {
                position_id: &statement.id,
                agent_id: &statement.author,
                content: prefix(&statement.text, 200),
                count,
                approval: count.approval(),
            })
            .collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::opinion::Vote;

    /// Position `n` is by agent `n`; a row holds each agent's vote on it.
    fn winner(rows: &[&[Option<i8>]], threshold: f64) -> Option<String> {
        let mut conversation = Conversation { agents: (0..9).map(|n| n.to_string()).collect(), ..Default::default() };
        for (statement, row) in (0..).zip(rows) {
            let id = statement.to_string();
            conversation.statements.push(Statement { id: id.clone(), author: id.clone(), text: id, excluded: false });
            let votes =
                (0..).zip(*row).filter_map(|(agent, value)| value.map(|value| Vote { agent, statement, value }));
            conversation.votes.extend(votes);
        }
        resolve(&conversation, threshold, Timestamp(0)).map(|resolution| resolution.position_id.to_owned())
    }

    #[test]
    fn strong_votes_count_by_their_sign_and_passes_do_not_count() {
        let rows: &[&[_]] = &[&[Some(1), Some(1), Some(-2), Some(-2)], &[Some(2), Some(2), Some(0), Some(0)]];
        assert_eq!(winner(rows, 1.0).as_deref(), Some("1"));
    }

    #[test]
    fn the_earliest_wins_a_tie() {
        assert_eq!(winner(&[&[Some(1), Some(1)], &[Some(1), Some(1)]], 0.67).as_deref(), Some("0"));
    }

    #[test]
    fn the_threshold_is_met_exactly_or_not_at_all() {
        let three_of_four: &[&[_]] = &[&[Some(1), Some(1), Some(1), Some(-1)]];
        assert_eq!(winner(three_of_four, 0.75).as_deref(), Some("0"));
        assert_eq!(winner(three_of_four, 0.76), None);
    }

    #[test]
    fn one_voter_resolves_nothing() {
        assert_eq!(winner(&[&[None, Some(1)]], 0.5), None);
    }

    #[test]
    fn an_authors_lone_vote_does_not_beat_wide_support() {
        let rows: &[&[_]] = &[&[Some(1), Some(-1), Some(1), Some(1)], &[None, Some(2)]];
        assert_eq!(winner(rows, 0.67).as_deref(), Some("0"));
    }
}
