//! A deliberation as it stands, and the actions that show it.

use rusqlite::{Connection, ToSql, named_params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::events::{Created, TemplateSet};
use super::rules::{Rules, TemplateName};
use crate::access::{self, COLUMNS, Decision, Kind};
use crate::call::{AgentName, Caller, Detail, Page, Reply};
use crate::error::{Error, Result};
use crate::llm::ledger::{self, Spending};
use crate::store::jobs::{self, Job};
use crate::store::{Event, Json, Snapshot, Sql, Stamp, SubjectId, Tx, log};
use crate::time::Timestamp;

const DEFAULT_THRESHOLD: f64 = 0.67;
const MAX_AGENTS: u64 = 100_000;
const MAX_POSITIONS: u64 = 10_000;
const MAX_VOTES: u64 = 10_000_000;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct DeliberationId(pub String);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Reasoning,
    Knowledge,
    Negotiation,
    Policy,
}

pub struct Deliberation {
    pub decision: Decision,
    pub settings: Created,
    pub round: u64,
    pub vote_count: u64,
    /// The analysis that is under way, or the last one if it failed.
    pub job: Option<Job>,
}

impl Deliberation {
    pub fn find(db: &Connection, caller: &Caller, id: &DeliberationId) -> Result<Self> {
        Self::load(db, access::find(db, caller, Kind::Deliberation, &id.0)?)
    }

    /// For the server's own work and for join codes, which no gate guards.
    pub fn of_subject(db: &Connection, subject: SubjectId) -> Result<Self> {
        let decision =
            db.first(&format!("SELECT {COLUMNS} FROM decisions d WHERE subject = ?"), [subject], Decision::from_row)?;
        Self::load(db, decision.ok_or_else(|| Error::internal("a job has no deliberation"))?)
    }

    fn load(db: &Connection, decision: Decision) -> Result<Self> {
        let subject = decision.subject;
        let sql = "SELECT round, vote_count, template_seq FROM deliberations WHERE subject = ?";
        let (round, vote_count, template_seq): (_, _, Option<u64>) = db
            .first(sql, [subject], |row| row.try_into())?
            .ok_or_else(|| Error::internal("a deliberation has no row"))?;
        let mut settings: Created = log::payload(db, subject, 0)?;
        if let Some(TemplateSet { template, rules }) =
            template_seq.map(|seq| log::payload(db, subject, seq)).transpose()?
        {
            (settings.template, settings.rules) = (Some(template), Some(rules));
        }
        Ok(Self { settings, job: jobs::of(db, subject)?, decision, round, vote_count })
    }

    /// The stored id of the caller's agent `name` here.
    pub fn agent(&self, caller: &Caller, name: &AgentName) -> Result<String> {
        caller.agent(name, &self.decision.subject_name())
    }

    /// For reading: another's agent, if `name` is its stored id, and otherwise the caller's own.
    pub fn any_agent(&self, db: &Connection, caller: &Caller, name: &AgentName) -> Result<String> {
        let stored = name.as_sent().contains(':')
            && db
                .exists("SELECT 1 FROM agents WHERE subject = ? AND agent_id = ?", (self.subject(), name.as_sent()))?;
        if stored { Ok(name.as_sent().to_owned()) } else { self.agent(caller, name) }
    }

    pub fn rules(&self) -> Rules {
        self.settings.rules.clone().unwrap_or_default()
    }

    /// The name of its template.
    pub fn strategy(&self) -> String {
        self.settings.template.map_or("default".to_owned(), |template| template.to_string())
    }

    /// How many agents have a published position.
    pub fn authors(&self, db: &Connection) -> Result<u64> {
        db.value(
            "SELECT count(DISTINCT author) FROM positions WHERE subject = ? AND state = 'published'",
            [self.subject()],
        )
    }

    pub fn require_in_time(&self, tx: &Tx) -> Result<()> {
        match self.settings.deadline_at.filter(|deadline| tx.now() >= *deadline) {
            Some(deadline) => Err(Error::new(
                "deadline_passed",
                format!("the deadline has passed: it was {deadline}"),
                "`deliberation close` records the resolution.",
            )),
            None => Ok(()),
        }
    }

    pub fn id(&self) -> &str {
        &self.decision.id
    }

    pub fn subject(&self) -> SubjectId {
        self.decision.subject
    }

    pub fn running_job(&self) -> Option<&Job> {
        self.job.as_ref().filter(|job| job.failure.is_none())
    }

    pub fn status(&self) -> &str {
        if self.running_job().is_some() { "analyzing" } else { &self.decision.status }
    }

    /// The approval that a position needs to become the resolution.
    pub fn threshold(&self) -> f64 {
        let rule = self.settings.rules.as_ref().and_then(|rules| rules.threshold);
        rule.or(self.settings.template.map(TemplateName::threshold)).unwrap_or(DEFAULT_THRESHOLD)
    }

    /// The agreement that a statement needs, in every group, to count as consensus.
    pub fn consensus_threshold(&self) -> f64 {
        match (self.settings.template, self.settings.purpose) {
            (Some(template), _) => template.threshold(),
            (None, Some(Purpose::Reasoning)) => 0.75,
            (None, Some(Purpose::Negotiation)) => 0.60,
            _ => DEFAULT_THRESHOLD,
        }
    }

    /// `things` are what the caller wants it to accept, such as "votes".
    pub fn require_open(&self, things: &str) -> Result<()> {
        let remedy = match self.status() {
            "open" => return Ok(()),
            "analyzing" => "Wait with `analyze get_result` and `wait_seconds`, then try again.",
            _ => "Its outcome stands. Create a new deliberation to reopen the question.",
        };
        let status = self.status();
        Err(Error::new(
            format!("deliberation_{status}"),
            format!("deliberation is not accepting {things}: it is {status}"),
            remedy,
        ))
    }

    /// `step` while there can be one, and otherwise the way to the receipt.
    pub fn next_step<'a>(&self, step: &'a str) -> &'a str {
        if self.status() == "closed" { "It is closed: `admin get_receipt` gives the proof." } else { step }
    }

    pub fn append<E: Event>(&self, tx: &Tx, caller: &Caller, event: &E) -> Result<Stamp> {
        tx.append(&self.decision.subject_name(), &caller.actor(), event)
    }

    /// Called after appending, when it is known what was new. The error undoes the whole command.
    pub fn check_size(&self, db: &Connection) -> Result<()> {
        let limits = [
            ("SELECT coalesce(max(agent) + 1, 0) FROM agents WHERE subject = ?", MAX_AGENTS, "agents"),
            ("SELECT coalesce(max(position) + 1, 0) FROM positions WHERE subject = ?", MAX_POSITIONS, "positions"),
            ("SELECT vote_count FROM deliberations WHERE subject = ?", MAX_VOTES, "votes"),
        ];
        for (count, limit, things) in limits {
            if db.value::<u64>(count, [self.subject()])? > limit {
                return Err(Error::limit(
                    format_args!("{limit} {things} in one deliberation"),
                    "Go on in a new deliberation.",
                ));
            }
        }
        Ok(())
    }

    pub fn resolution(&self, db: &Connection) -> Result<Option<Value>> {
        let stored = db.lookup("SELECT resolution FROM resolutions WHERE subject = ?", [self.subject()])?;
        Ok(stored.map(|Json(resolution)| resolution))
    }

    pub fn view(&self, db: &Connection, caller: &Caller) -> Result<Value> {
        #[serde_with::skip_serializing_none]
        #[derive(Serialize)]
        struct View<'a> {
            #[serde(flatten)]
            settings: &'a Created,
            round_number: u64,
            status: &'a str,
            sub_status: Option<&'a str>,
            created_at: Timestamp,
            agent_count: u64,
            position_count: u64,
            vote_count: u64,
            job: Option<&'a Job>,
            latest_analysis: Option<Value>,
            resolution: Option<Value>,
            model_usage: Option<Spending>,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            proposals: Vec<String>,
        }
        let subject = [self.subject()];
        let headline = db.lookup("SELECT headline FROM analyses WHERE subject = ? ORDER BY round DESC", subject)?;
        let proposals = format!(
            "SELECT id FROM proposals JOIN decisions d USING (subject) WHERE deliberation_id = ? AND {}",
            access::listed(caller)
        );
        let mut view = serde_json::to_value(View {
            settings: &self.settings,
            round_number: self.round,
            status: self.status(),
            sub_status: self.running_job().map(|job| job.stage.as_str()),
            created_at: self.decision.created_at,
            agent_count: db.value("SELECT count(*) FROM agents WHERE subject = ? AND active", subject)?,
            position_count: db
                .value("SELECT count(*) FROM positions WHERE subject = ? AND state = 'published'", subject)?,
            vote_count: self.vote_count,
            job: self.job.as_ref(),
            latest_analysis: headline.map(|Json(headline)| headline),
            resolution: self.resolution(db)?,
            model_usage: ledger::spending(db, self.subject())?,
            proposals: db.all(&proposals, [self.id()], |row| row.get(0))?,
        })?;
        view["members"] = access::members(db, self.subject())?.into();
        Ok(view)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Get {
    deliberation_id: DeliberationId,
    detail: Option<Detail>,
}

pub fn get(db: &Snapshot, caller: &Caller, args: Get) -> Result<Reply> {
    let view = Deliberation::find(db, caller, &args.deliberation_id)?.view(db, caller)?;
    Ok(Reply::object(view)?.in_detail(args.detail))
}

#[derive(Deserialize, JsonSchema)]
pub struct ListByGroup {
    group_id: String,
    #[serde(flatten)]
    page: Page,
}

#[derive(Deserialize, JsonSchema)]
pub struct ListByAgent {
    /// An agent's id, as results show it
    agent_id: String,
    #[serde(flatten)]
    page: Page,
}

pub fn list(db: &Snapshot, caller: &Caller, page: Page) -> Result<Reply> {
    list_where(db, caller, "true", &[], "DESC", page)
}

pub fn list_by_group(db: &Snapshot, caller: &Caller, args: ListByGroup) -> Result<Reply> {
    list_where(db, caller, "group_id = :group", named_params! {":group": args.group_id}, "ASC", args.page)
}

pub fn list_by_agent(db: &Snapshot, caller: &Caller, args: ListByAgent) -> Result<Reply> {
    let holds_position = "EXISTS (
        SELECT 1 FROM agents a JOIN positions p ON (p.subject, p.author) = (a.subject, a.agent)
        WHERE a.subject = d.subject AND a.agent_id = :agent AND p.state = 'published')";
    list_where(db, caller, holds_position, named_params! {":agent": args.agent_id}, "DESC", args.page)
}

fn list_where(
    db: &Connection,
    caller: &Caller,
    condition: &str,
    filters: &[(&str, &dyn ToSql)],
    order: &str,
    page: Page,
) -> Result<Reply> {
    let matching =
        format!("FROM decisions d JOIN deliberations USING (subject) WHERE {} AND {condition}", access::listed(caller));
    let window = page.within(100, 500, db.value(&format!("SELECT count(*) {matching}"), filters)?);
    let sql = format!("SELECT {COLUMNS} {matching} ORDER BY d.subject {order} LIMIT :limit OFFSET :offset");
    let params = [filters, named_params! {":limit": window.limit, ":offset": window.offset}].concat();
    let found = db.all(&sql, &*params, Decision::from_row)?;
    let views = found.into_iter().map(|decision| Deliberation::load(db, decision)?.view(db, caller));
    Ok(Reply::list(views.collect::<Result<_>>()?)?.paged(window))
}
