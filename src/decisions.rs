//! One list of decisions of every kind.

use rusqlite::named_params;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::access::{self, COLUMNS, Decision, Kind};
use crate::assembly;
use crate::call::{AgentName, Caller, Page, Reply};
use crate::error::Result;
use crate::proposal;
use crate::store::{Snapshot, Sql};

const ANALYZING: &str = "EXISTS (SELECT 1 FROM jobs j WHERE j.subject = d.subject AND failure IS NULL)";

#[derive(Deserialize, JsonSchema)]
pub struct List {
    kind: Option<Kind>,
    /// `open` includes `analyzing`, and `closed` every ending
    status: Option<Status>,
    /// Only open decisions on which this agent still has to vote
    waiting_for: Option<AgentName>,
    #[serde(flatten)]
    page: Page,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Open,
    Analyzing,
    Closed,
    Decided,
    Unresolved,
}

impl Status {
    fn condition(self) -> &'static str {
        match self {
            Self::Open => "d.status = 'open'",
            Self::Analyzing => ANALYZING,
            Self::Closed => "d.status != 'open'",
            Self::Decided => "d.status = 'decided'",
            Self::Unresolved => "d.status = 'unresolved'",
        }
    }
}

pub fn list(db: &Snapshot, caller: &Caller, args: List) -> Result<Reply> {
    let voter = args.waiting_for.as_ref().map(AgentName::as_sent);
    let agent = args.waiting_for.as_ref().map(|name| caller.agent(name, "")).transpose()?;
    let matching = format!(
        "FROM decisions d WHERE {} AND {} AND d.kind = coalesce(:kind, d.kind)
         AND (:agent IS NULL OR d.status = 'open' AND ({} OR {} OR {}))",
        access::listed(caller),
        args.status.map_or("true", Status::condition),
        assembly::AWAITS_AGENT,
        crate::coordination::invitation::awaits_invitee(),
        proposal::AWAITS_VOTER,
    );
    let filters = named_params! {":kind": args.kind.map(Kind::name), ":agent": agent, ":voter": voter};
    let window = args.page.within(100, 500, db.value(&format!("SELECT count(*) {matching}"), filters)?);
    let sql = format!(
        "SELECT {COLUMNS}, {ANALYZING} AS analyzing {matching} ORDER BY d.subject DESC LIMIT :limit OFFSET :offset"
    );
    let params = [filters, named_params! {":limit": window.limit, ":offset": window.offset}].concat();
    let decisions = db.all(&sql, &*params, |row| {
        let mut decision = Decision::from_row(row)?;
        if row.get("analyzing")? {
            decision.status = "analyzing".into();
        }
        Ok(decision)
    })?;
    Ok(Reply::list(decisions)?.paged(window))
}
