//! A review's verdicts, and the rules that make an outcome of them. The server and `verify` share these.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// From the mildest to the gravest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Approve,
    RequestChanges,
    Reject,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["APPROVE", "REQUEST_CHANGES", "REJECT"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Approve, Self::RequestChanges, Self::Reject].into_iter().find(|verdict| verdict.name() == name)
    }
}

/// A merge gate's outcome: the gravest objection, else an approval if enough gave one, else none.
pub fn gate(votes: impl Iterator<Item = Option<Verdict>>, min_approvals: usize) -> Option<Verdict> {
    let votes: Vec<Verdict> = votes.flatten().collect();
    votes.iter().copied().max().filter(|gravest| *gravest != Verdict::Approve || votes.len() >= min_approvals)
}

/// Whether a round ends a loop. `peers` are those that answered, so an unreadable answer blocks.
pub fn converges(peers: impl Iterator<Item = Option<Verdict>>, arbiter: Option<Verdict>, accepted: usize) -> bool {
    let mut peers = peers.peekable();
    peers.peek().is_some() && peers.chain([arbiter]).all(|verdict| verdict == Some(Verdict::Approve)) && accepted == 0
}
