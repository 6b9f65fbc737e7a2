//! The resolution: the position with the highest approval by voice, if it reaches the threshold
//! both by voice and by head. Only votes that were cast count, and nothing an agent says of itself adds weight.

use std::collections::HashSet;

use rusqlite::Connection;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::{Deliberation, conversation};
use crate::error::Result;
use crate::opinion::{Conversation, Statement, rounded};
use crate::text::prefix;
use crate::time::Timestamp;
use crate::trust::{Voices, rings};

#[derive(Debug, Serialize)]
struct Resolution<'a> {
    position_id: &'a str,
    position_text: &'a str,
    agent_id: &'a str,
    strategy: &'a str,
    threshold: f64,
    approval: f64,
    weighted_approval: f64,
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
    weighted_approval: f64,
}

#[derive(Debug, Default, Clone, Copy, Serialize)]
struct Count {
    agree: u32,
    disagree: u32,
    pass: u32,
    /// Another voice than the author's agrees. Without this, voting for one's own last-minute
    /// position would give an approval of 1 and beat a position that nine in ten back.
    #[serde(skip)]
    backed: bool,
    #[serde(skip)]
    weighted_approval: f64,
}

impl Count {
    fn approval(self) -> f64 {
        f64::from(self.agree) / f64::from((self.agree + self.disagree).max(1))
    }

    fn passes_by_voice(self, threshold: f64) -> bool {
        self.backed && self.weighted_approval >= rounded(threshold, 9)
    }
}

/// The resolution as the votes stand now, as it is logged. There is none without a quorum.
pub fn current(db: &Connection, deliberation: &Deliberation, now: Timestamp) -> Result<Option<Box<RawValue>>> {
    if deliberation.authors(db)? < deliberation.rules().min_participants.unwrap_or(0) {
        return Ok(None);
    }
    of(&conversation::load(db, deliberation)?, conversation::one_voice_per_agent(db, deliberation)?, deliberation, now)
}

pub fn of(
    conversation: &Conversation,
    one_voice_per_agent: bool,
    deliberation: &Deliberation,
    now: Timestamp,
) -> Result<Option<Box<RawValue>>> {
    let voices = Voices::new(conversation, one_voice_per_agent);
    let strategy = deliberation.strategy();
    let resolution = resolve(conversation, &voices, &strategy, deliberation.threshold(), now);
    Ok(resolution.as_ref().map(to_raw_value).transpose()?)
}

/// By statement, given each vote's weight. Rounded, so that a hundred hundredths make one.
fn approvals(conversation: &Conversation, shares: Vec<f64>) -> impl Iterator<Item = f64> {
    let mut sums = vec![(0.0, 0.0); conversation.statements.len()];
    for (vote, share) in conversation.votes.iter().zip(shares).filter(|(vote, _)| vote.value != 0) {
        let (agree, decided) = &mut sums[vote.statement as usize];
        *agree += if vote.value > 0 { share } else { 0.0 };
        *decided += share;
    }
    sums.into_iter().map(|(agree, decided)| if decided > 0.0 { rounded(agree / decided, 9) } else { 0.0 })
}

fn resolve<'a>(
    conversation: &'a Conversation,
    voices: &Voices,
    strategy: &'a str,
    threshold: f64,
    now: Timestamp,
) -> Option<Resolution<'a>> {
    let Conversation { agents, statements, votes } = conversation;
    // Puppets can draw their opponents into a ring, so rings may lower an approval but never raise it.
    let by_voice = approvals(conversation, voices.shares(votes, &[]));
    let by_ring = approvals(conversation, voices.shares(votes, &rings::find(conversation)));
    let weighted = by_voice.zip(by_ring).map(|(a, b)| Count { weighted_approval: a.min(b), ..Count::default() });
    let mut counts: Vec<Count> = weighted.collect();
    let mut voters = HashSet::new();
    for vote in conversation.live_votes() {
        let count = &mut counts[vote.statement as usize];
        match vote.value.signum() {
            1 => count.agree += 1,
            -1 => count.disagree += 1,
            _ => count.pass += 1,
        }
        let (voter, author) = (&agents[vote.agent as usize], &statements[vote.statement as usize].author);
        count.backed = count.backed || vote.value > 0 && voices.named(voter) != voices.named(author);
        if voters.len() < 2 {
            voters.insert(vote.agent);
        }
    }
    let live: Vec<(&Statement, Count)> =
        statements.iter().zip(counts).filter(|(statement, _)| !statement.excluded).collect();
    let passing = live.iter().filter(|(_, count)| voters.len() >= 2 && count.passes_by_voice(threshold));
    // `min_by` keeps the first of equals, so the earliest wins a tie. Heads do not break one: they are free.
    let (winner, count) = passing.min_by(|(_, a), (_, b)| b.weighted_approval.total_cmp(&a.weighted_approval))?;
    // Heads may stop the leader, but never promote the runner-up: puppets could pick the winner so.
    (count.approval() >= threshold).then(|| Resolution {
        position_id: &winner.id,
        position_text: &winner.text,
        agent_id: &winner.author,
        strategy,
        threshold,
        approval: count.approval(),
        weighted_approval: count.weighted_approval,
        resolved_at: now,
        vote_breakdown: live
            .iter()
            .map(|&(statement, count)| Standing {
                position_id: &statement.id,
                agent_id: &statement.author,
                content: prefix(&statement.text, 200),
                count,
                approval: count.approval(),
                weighted_approval: count.weighted_approval,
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
        resolve(&conversation, &Voices::new(&conversation, false), "default", threshold, Timestamp(0))
            .map(|resolution| resolution.position_id.to_owned())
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
