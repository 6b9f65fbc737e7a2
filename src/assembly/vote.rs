//! Votes on positions: one for each agent, position and criterion, which a repeat replaces.

use rusqlite::{Connection, Params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::events::{Annotations, Voted};
use super::{Deliberation, DeliberationId, position};
use crate::call::{AgentName, Caller, MAX_TEXT, Page, Reply, Window};
use crate::error::{Error, Result};
use crate::record::Digest;
use crate::store::{Snapshot, Sql, Tx, log};
use crate::time::Timestamp;

#[derive(Deserialize, JsonSchema)]
pub struct Cast {
    deliberation_id: DeliberationId,
    agent_id: AgentName,
    #[serde(flatten)]
    single: Choice,
    /// Several votes in place of one; all count or none does
    #[schemars(length(min = 1, max = 10_000))]
    votes: Option<Vec<Choice>>,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
struct Choice {
    position_id: Option<String>,
    /// 2 strongly agree, 1 agree, 0 pass, -1 disagree, -2 strongly disagree
    #[schemars(range(min = -2, max = 2))]
    value: Option<i8>,
    /// A few words on the vote
    #[schemars(length(max = MAX_TEXT))]
    qualifier: Option<String>,
    /// A condition on the vote
    #[schemars(length(max = MAX_TEXT))]
    caveat: Option<String>,
    /// Vote on one aspect only, such as `cost`
    #[schemars(length(max = 200))]
    criterion_id: Option<String>,
}

impl Choice {
    /// `place` is where the caller put this vote, for errors.
    fn by(self, agent_id: &str, place: &str) -> Result<Voted> {
        let missing = |name| {
            let remedy = "Give `position_id` and `value` (-2 to 2), or `votes`: a list of those.";
            Error::invalid(name, format!("{place}{name} is required"), remedy)
        };
        Ok(Voted {
            agent_id: agent_id.to_owned(),
            position_id: self.position_id.ok_or_else(|| missing("position_id"))?,
            value: self.value.ok_or_else(|| missing("value"))?,
            criterion_id: self.criterion_id.unwrap_or_default(),
            annotations: Annotations { qualifier: self.qualifier, caveat: self.caveat },
        })
    }
}

pub fn cast(tx: &Tx, caller: &Caller, args: Cast) -> Result<Reply> {
    let deliberation = Deliberation::find(tx, caller, &args.deliberation_id)?;
    let agent_id = deliberation.agent(caller, &args.agent_id)?;
    let several = args.votes.is_some();
    let votes = match args.votes {
        None => vec![args.single.by(&agent_id, "")?],
        Some(_) if args.single != Choice::default() => {
            return Err(Error::invalid(
                "votes",
                "`votes` came together with a single vote's fields",
                "Put every vote in `votes`.",
            ));
        }
        Some(choices) => choices
            .into_iter()
            .enumerate()
            .map(|(n, choice)| choice.by(&agent_id, &format!("votes[{n}].")))
            .collect::<Result<_>>()?,
    };
    deliberation.require_open("votes")?;
    let mut stamps = Vec::new();
    for vote in &votes {
        let sql = "SELECT 1 FROM positions WHERE position_id = ? AND subject = ? AND state = 'published'";
        if !tx.exists(sql, (&vote.position_id, deliberation.subject()))? {
            return Err(position::not_found(&vote.position_id));
        }
        stamps.push(deliberation.append(tx, caller, vote)?);
    }
    deliberation.check_size(tx)?;

    let last = stamps.last().ok_or_else(|| Error::internal("an empty list of votes passed its schema"))?;
    let reply = Reply::status("vote recorded")
        .attested(last)
        .next("Once everyone has voted, call `analyze run` with `wait_seconds`.");
    let ids = stamps.iter().map(|stamp| stamp.id.to_string());
    Ok(if several { reply.with("count", stamps.len()).with("attestation_ids", ids.collect::<Vec<_>>()) } else { reply })
}

#[derive(Serialize)]
pub struct Vote {
    vote_id: String,
    deliberation_id: String,
    #[serde(flatten)]
    vote: Voted,
    /// Nothing but the caller's word ties this vote to its agent.
    #[serde(skip_serializing_if = "super::is_false")]
    relayed: bool,
    /// Its position is withdrawn or was rejected, so it counts in no tally.
    #[serde(skip_serializing_if = "super::is_false")]
    position_hidden: bool,
    created_at: Timestamp,
}

/// Derived and not stored, which keeps the rows small; a replaced vote keeps its id.
fn vote_id(vote: &Voted) -> Result<String> {
    let cell = serde_json::to_vec(&[&vote.position_id, &vote.agent_id, &vote.criterion_id])?;
    let mut bytes = [0; 16];
    bytes.copy_from_slice(&Digest::of(&[&cell]).0[..16]);
    Ok(uuid::Builder::from_random_bytes(bytes).into_uuid().to_string())
}

/// `selection` is a query for rows of `votes`.
fn read(db: &Connection, deliberation: &Deliberation, selection: &str, params: impl Params) -> Result<Vec<Vote>> {
    let sql = format!(
        "SELECT agent_id, position_id, value, criterion, annotated, v.seq, v.created_at, state != 'published'
         FROM ({selection}) v
         JOIN agents USING (subject, agent) JOIN positions USING (subject, position) ORDER BY v.seq, position, agent"
    );
    let mut votes = Vec::new();
    db.each(&sql, params, |row| {
        let (agent_id, position_id, value, criterion_id, annotated, seq, created_at, position_hidden) =
            row.try_into()?;
        let annotations =
            if annotated { log::payload(db, deliberation.subject(), seq)? } else { Annotations::default() };
        let vote = Voted { agent_id, position_id, value, criterion_id, annotations };
        votes.push(Vote {
            vote_id: vote_id(&vote)?,
            deliberation_id: deliberation.id().to_owned(),
            vote,
            relayed: true,
            position_hidden,
            created_at,
        });
        Ok(())
    })?;
    Ok(votes)
}

/// Oldest first.
pub fn page(db: &Connection, deliberation: &Deliberation, window: Window) -> Result<Vec<Vote>> {
    let selection = "SELECT * FROM votes WHERE subject = ? ORDER BY seq, position, agent LIMIT ? OFFSET ?";
    read(db, deliberation, selection, (deliberation.subject(), window.limit, window.offset))
}

#[derive(Deserialize, JsonSchema)]
pub struct GetVotes {
    deliberation_id: DeliberationId,
    agent_id: Option<AgentName>,
    #[serde(flatten)]
    page: Page,
}

pub fn get_votes(db: &Snapshot, caller: &Caller, args: GetVotes) -> Result<Reply> {
    if let Some(agent_id) = args.agent_id {
        return get_vote_state(
            db,
            caller,
            GetVoteState { deliberation_id: args.deliberation_id, agent_id, page: args.page },
        );
    }
    let deliberation = Deliberation::find(db, caller, &args.deliberation_id)?;
    let window = args.page.or_whole(deliberation.vote_count)?;
    Ok(Reply::list(page(db, &deliberation, window)?)?.paged(window))
}

#[derive(Deserialize, JsonSchema)]
pub struct GetVoteState {
    deliberation_id: DeliberationId,
    agent_id: AgentName,
    #[serde(flatten)]
    page: Page,
}

pub fn get_vote_state(db: &Snapshot, caller: &Caller, args: GetVoteState) -> Result<Reply> {
    let deliberation = Deliberation::find(db, caller, &args.deliberation_id)?;
    let selection =
        "SELECT * FROM votes WHERE subject = ?1 AND position IN (SELECT position FROM positions WHERE subject = ?1)
                     AND agent = (SELECT agent FROM agents WHERE subject = ?1 AND agent_id = ?2)";
    let votes = read(
        db,
        &deliberation,
        selection,
        (deliberation.subject(), deliberation.any_agent(db, caller, &args.agent_id)?),
    )?;
    let window = args.page.or_whole(votes.len() as u64)?;
    Ok(Reply::list(window.cut(votes))?.paged(window))
}
