//! Everything in a deliberation, round by round, for `deliberation export`.

use rusqlite::Connection;
use serde_json::{Value, json};

use super::position::{self, Filter};
use super::{Deliberation, analysis, vote};
use crate::call::{Caller, Reply, Window};
use crate::commitment;
use crate::error::Result;

/// Votes belong to no round, so those in `window` are listed under the first.
pub fn contents(db: &Connection, caller: &Caller, deliberation: &Deliberation, window: Window) -> Result<Reply> {
    let round = |round| {
        let positions = position::published(db, deliberation, &Filter { round: Some(round), ..Filter::default() })?;
        let analysis: Option<Value> = analysis::stored(db, deliberation.subject(), Some(round))?;
        Ok(json!({"round": round, "positions": positions, "analysis": analysis}))
    };
    let mut rounds = (1..=deliberation.round).map(round).collect::<Result<Vec<_>>>()?;
    rounds[0]["votes"] = serde_json::to_value(vote::page(db, deliberation, window)?)?;
    let commitments = commitment::promise::all(db, deliberation)?;
    let reply = Reply::object(json!({"deliberation": deliberation.view(db, caller)?, "commitments": commitments}))?;
    Ok(reply.with("rounds", rounds).with("resolution", deliberation.resolution(db)?))
}
