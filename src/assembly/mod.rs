//! Deliberations: an open question, worked out in rounds of positions, votes and analysis.
//!
//! Each file holds the actions on one thing. An action checks the rules and appends an event from
//! `events`, which alone writes the tables. `commitment` and `coordination` build on this module, so
//! the actions that need them too, `withdraw` and `get_context`, are in `coordination`.

pub mod analysis;
pub mod compromise;
pub mod context;
mod conversation;
mod deliberation;
mod drafting;
pub mod events;
pub mod job;
pub mod lifecycle;
mod motion;
pub mod overview;
pub mod panel;
pub mod position;
pub mod reframe;
pub mod reputation;
mod resolution;
pub mod results;
pub mod rules;
mod screen;
pub mod spreadsheet;
pub mod submission;
pub mod view;
pub mod vote;
pub mod vote_list;
mod words;

pub use deliberation::{Deliberation, DeliberationId, MAX_AGENTS, MAX_POSITIONS, MAX_VOTES, SYSTEM};
pub use results::Analysis;

/// Whether the deliberation in `decisions d` has a position by someone else on which its
/// participant `:agent` has not voted.
pub const AWAITS_AGENT: &str = "EXISTS (
    SELECT 1 FROM agents a JOIN positions p USING (subject)
    WHERE a.subject = d.subject AND a.agent_id = :agent AND a.active AND p.state = 'published' AND p.author != a.agent
    AND NOT EXISTS (SELECT 1 FROM votes v WHERE (v.subject, v.position, v.agent) = (p.subject, p.position, a.agent)))";

fn is_false(flag: &bool) -> bool {
    !flag
}
