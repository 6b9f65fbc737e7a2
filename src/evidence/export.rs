//! `deliberation export`: everything in a deliberation, round by round.

use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::audit_log::{length, operations};
use crate::assembly::position::{self, Filter};
use crate::assembly::{Deliberation, DeliberationId, results, vote};
use crate::call::{Caller, Detail, Page, Reply, Window};
use crate::commitment;
use crate::error::Result;
use crate::store::Snapshot;

#[derive(Deserialize, JsonSchema)]
pub struct Export {
    deliberation_id: DeliberationId,
    #[serde(flatten)]
    page: Page,
    detail: Option<Detail>,
}

/// A whole deliberation. One page applies to both of its long lists: the votes and the operations.
pub fn export(db: &Snapshot, caller: &Caller, args: Export) -> Result<Reply> {
    let deliberation = Deliberation::find(db, caller, &args.deliberation_id)?;
    let total = deliberation.vote_count.max(length(db, deliberation.subject())?);
    let window = match args.detail {
        Some(Detail::Summary) => args.page.within(50, 50, total),
        _ => args.page.or_whole(total)?,
    };
    let operations = operations(db, &deliberation.decision, window)?;
    Ok(contents(db, caller, &deliberation, window)?.with("audit_log", operations).paged(window).in_detail(args.detail))
}

/// Votes belong to no round, so those in `window` are listed under the first.
fn contents(db: &Connection, caller: &Caller, deliberation: &Deliberation, window: Window) -> Result<Reply> {
    let round = |round| {
        let positions = position::published(db, deliberation, &Filter { round: Some(round), ..Filter::default() })?;
        let analysis: Option<Value> = results::stored(db, deliberation.subject(), Some(round))?;
        Ok(json!({"round": round, "positions": positions, "analysis": analysis}))
    };
    let mut rounds = (1..=deliberation.round).map(round).collect::<Result<Vec<_>>>()?;
    rounds[0]["votes"] = serde_json::to_value(vote::page(db, deliberation, window)?)?;
    let commitments = commitment::promise::all(db, deliberation)?;
    let reply = Reply::object(json!({"deliberation": deliberation.view(db, caller)?, "commitments": commitments}))?;
    Ok(reply.with("rounds", rounds).with("resolution", deliberation.resolution(db)?))
}
