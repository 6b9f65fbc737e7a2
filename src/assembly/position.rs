//! Positions: submitting, publishing, reading and withdrawing them.

use rand::seq::SliceRandom;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::events::{Published, Submitted, Withdrew};
use super::{Deliberation, DeliberationId, context};
use crate::call::{AgentName, Caller, MAX_TEXT, Page, Reply};
use crate::error::{Error, Result};
use crate::store::{Snapshot, Sql, Tx, log};
use crate::text::quoted;
use crate::time::Timestamp;

#[derive(Serialize)]
pub struct Position {
    #[serde(flatten)]
    pub submitted: Submitted,
    deliberation_id: String,
    created_at: Timestamp,
}

#[derive(Default)]
pub struct Filter {
    pub round: Option<u64>,
    pub group: Option<String>,
    pub excluded_agent: Option<String>,
}

/// Where the published positions that pass `filter` are in the log, oldest first.
fn locate(db: &Connection, deliberation: &Deliberation, filter: &Filter) -> Result<Vec<(u64, Timestamp)>> {
    db.all(
        "SELECT seq, created_at FROM positions p JOIN agents a ON (a.subject, a.agent) = (p.subject, p.author)
         WHERE p.subject = ?1 AND state = 'published' AND round = coalesce(?2, round)
         AND (?3 IS NULL OR group_name = ?3) AND agent_id IS NOT ?4 ORDER BY position",
        (deliberation.subject(), filter.round, &filter.group, &filter.excluded_agent),
        |row| row.try_into(),
    )
}

fn read(db: &Connection, deliberation: &Deliberation, places: Vec<(u64, Timestamp)>) -> Result<Vec<Position>> {
    let read = |(seq, created_at)| {
        let submitted = Submitted { draft: false, ..log::payload(db, deliberation.subject(), seq)? };
        Ok(Position { submitted, deliberation_id: deliberation.id().to_owned(), created_at })
    };
    places.into_iter().map(read).collect()
}

pub fn published(db: &Connection, deliberation: &Deliberation, filter: &Filter) -> Result<Vec<Position>> {
    read(db, deliberation, locate(db, deliberation, filter)?)
}

pub fn not_found(position_id: &str) -> Error {
    Error::new(
        "position_not_found",
        format!("position not found: {}", quoted(position_id)),
        "`participate get_positions` lists this deliberation's positions with their ids.",
    )
}

fn has_submitted(db: &Connection, deliberation: &Deliberation, agent_id: &str) -> Result<bool> {
    db.exists(
        "SELECT 1 FROM agents a JOIN positions p ON (p.subject, p.author) = (a.subject, a.agent)
         WHERE a.subject = ? AND agent_id = ? AND state IN ('published', 'draft')",
        (deliberation.subject(), agent_id),
    )
}

#[derive(Deserialize, JsonSchema)]
pub struct Submit {
    deliberation_id: DeliberationId,
    agent_id: AgentName,
    /// One claim that others can agree or disagree with
    #[schemars(length(max = MAX_TEXT))]
    content: String,
    /// Such as `claude`
    #[schemars(length(max = 200))]
    model_family: Option<String>,
    /// A side or team within the deliberation
    #[schemars(length(max = 200))]
    group: Option<String>,
    /// 0 to 1
    conviction: Option<f64>,
    /// What the agent cannot accept
    #[schemars(length(max = MAX_TEXT))]
    reservation: Option<String>,
    /// Why it matters to the agent
    #[schemars(length(max = MAX_TEXT))]
    interests: Option<String>,
    /// Whom the agent speaks for
    #[schemars(length(max = 256))]
    on_behalf_of: Option<String>,
    /// Keep it hidden until `publish_position`
    #[serde(default)]
    draft: bool,
    metadata: Option<Map<String, Value>>,
}

pub fn submit(tx: &Tx, caller: &Caller, args: Submit) -> Result<Reply> {
    let deliberation = Deliberation::find(tx, caller, &args.deliberation_id)?;
    let agent_id = deliberation.agent(caller, &args.agent_id)?;
    deliberation.require_open("positions")?;
    context::require_read(tx, &deliberation, &agent_id)?;
    require_seat(tx, &deliberation, &agent_id)?;
    let submitted = Submitted {
        position_id: uuid::Uuid::new_v4().to_string(),
        agent_id,
        content: args.content.trim().to_owned(),
        round_number: deliberation.round,
        model_family: args.model_family,
        group: args.group,
        conviction: args.conviction.map(|conviction| conviction.clamp(0.0, 1.0)),
        reservation: args.reservation,
        interests: args.interests,
        on_behalf_of: args.on_behalf_of,
        metadata: args.metadata,
        draft: args.draft,
        ..Submitted::default()
    };
    let stamp = deliberation.append(tx, caller, &submitted)?;
    deliberation.check_size(tx)?;
    let next = if submitted.draft {
        "`participate publish_position` shows this draft to the others."
    } else {
        "Read the others with `participate get_positions`, then `vote` on each."
    };
    let position = Position { submitted, deliberation_id: args.deliberation_id.0, created_at: stamp.at };
    Ok(Reply::object(position)?.attested(&stamp).next(next))
}

/// The cap counts authors, of drafts too. Voters need no seat.
fn require_seat(db: &Connection, deliberation: &Deliberation, agent_id: &str) -> Result<()> {
    let Some(cap) = deliberation.settings.max_participants else { return Ok(()) };
    let sql = "SELECT count(DISTINCT author) FROM positions WHERE subject = ? AND state IN ('published', 'draft')";
    if has_submitted(db, deliberation, agent_id)? || db.value::<u64>(sql, [deliberation.subject()])? < cap {
        return Ok(());
    }
    Err(Error::new(
        "deliberation_full",
        format!("the deliberation has reached its max_participants of {cap}"),
        "This agent can still vote on the positions of others.",
    ))
}

#[derive(Deserialize, JsonSchema)]
pub struct Publish {
    position_id: String,
}

pub fn publish(tx: &Tx, caller: &Caller, Publish { position_id }: Publish) -> Result<Reply> {
    let found: Option<(String, String, String)> = tx.first(
        "SELECT d.id, agent_id, state FROM positions p JOIN decisions d USING (subject)
         JOIN agents a ON (a.subject, a.agent) = (p.subject, p.author) WHERE position_id = ? AND state != 'hidden'",
        [&position_id],
        |row| row.try_into(),
    )?;
    let (deliberation_id, agent_id, state) = found.ok_or_else(|| not_found(&position_id))?;
    let deliberation =
        Deliberation::find(tx, caller, &DeliberationId(deliberation_id)).map_err(|_| not_found(&position_id))?;
    deliberation.require_open("positions")?;
    let reply = Reply::status("position published").next("Others can now `vote` on it.");
    match state.as_str() {
        "published" => Ok(reply),
        "draft" => Ok(reply.attested(&deliberation.append(tx, caller, &Published { position_id, agent_id })?)),
        _ => Err(Error::new("position_withdrawn", "this position was withdrawn", "Submit it again as a new position.")),
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct GetPositions {
    deliberation_id: DeliberationId,
    /// Only this round
    round: Option<u64>,
    /// Leave out this agent's positions
    exclude_agent_id: Option<String>,
    group: Option<String>,
    /// Default true, against anchoring on the first; false is oldest first
    shuffle: Option<bool>,
    #[serde(flatten)]
    page: Page,
}

pub fn get_positions(db: &Snapshot, caller: &Caller, args: GetPositions) -> Result<Reply> {
    let deliberation = Deliberation::find(db, caller, &args.deliberation_id)?;
    let filter = Filter {
        round: args.round.filter(|round| *round > 0),
        group: args.group,
        excluded_agent: args.exclude_agent_id,
    };
    let places = locate(db, &deliberation, &filter)?;
    let window = args.page.or_whole(places.len() as u64)?;
    // Shuffling within the page, and not before cutting it, lets pages add up to the whole.
    let mut positions = read(db, &deliberation, window.cut(places))?;
    if args.shuffle.unwrap_or(true) {
        positions.shuffle(&mut rand::rng());
    }
    Ok(Reply::list(positions)?.paged(window))
}

#[derive(Deserialize, JsonSchema)]
pub struct Withdraw {
    deliberation_id: DeliberationId,
    agent_id: AgentName,
}

pub fn withdraw(tx: &Tx, caller: &Caller, args: Withdraw) -> Result<Reply> {
    let deliberation = Deliberation::find(tx, caller, &args.deliberation_id)?;
    let agent_id = deliberation.agent(caller, &args.agent_id)?;
    deliberation.require_open("withdrawals")?;
    if !tx.exists(
        "SELECT 1 FROM agents WHERE subject = ? AND agent_id = ? AND active",
        (deliberation.subject(), &agent_id),
    )? {
        return Err(Error::new(
            "not_a_participant",
            format!("{} has no position or vote in this deliberation", quoted(&agent_id)),
            "Check the agent_id; there is nothing to withdraw.",
        ));
    }
    crate::coordination::release(tx, &deliberation, &agent_id)?;
    let stamp = deliberation.append(tx, caller, &Withdrew { agent_id })?;
    Ok(Reply::status("agent withdrawn").attested(&stamp))
}
