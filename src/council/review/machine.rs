//! The review loop as a pure state machine, whoever arbitrates. A refused step changes nothing.
//!
//! Its four guards: the arbiter commits to a view before it hears the peers; a peer is shown only
//! the plan and its last changes; the arbiter cannot approve alone; no issue goes undecided.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reading::{Category, Review};
use crate::error::{Error, Result};
use crate::record::verdict::{Verdict, converges};
use crate::text::{one_line, quoted};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    AwaitBlind,
    AwaitPeers,
    AwaitAdjudication,
    AwaitRevision,
    Converged,
    Unresolved,
}

impl Status {
    /// The step that the loop waits for.
    pub fn awaits(self) -> Option<&'static str> {
        match self {
            Self::AwaitBlind => Some("record_blind"),
            Self::AwaitPeers => Some("dispatch_peers"),
            Self::AwaitAdjudication => Some("submit_adjudication"),
            Self::AwaitRevision => Some("submit_revision"),
            Self::Converged | Self::Unresolved => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub id: String,
    pub category: Category,
    pub description: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Opinion {
    pub source: String,
    pub model: String,
    pub is_error: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    pub verdict: Option<Verdict>,
    pub critical_issues: Vec<Issue>,
    pub reasoning_effort: Option<String>,
    pub ms: u64,
    /// The attachments that it judged without.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub omitted_files: Vec<serde_json::Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub workspace_mutated: bool,
}

impl Opinion {
    pub fn holding(self, Review { verdict, issues }: Review) -> Self {
        let unnumbered = |(category, description)| Issue { id: String::new(), category, description };
        Self { verdict, critical_issues: issues.into_iter().map(unnumbered).collect(), ..self }
    }
}

/// Gives each issue an id that is unique in its run, such as `r1-2`.
pub fn number_issues(round: usize, opinions: &mut [Opinion]) {
    for (number, issue) in (1..).zip(opinions.iter_mut().flat_map(|opinion| &mut opinion.critical_issues)) {
        issue.id = format!("r{round}-{number}");
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Disposal {
    Accept,
    Dismiss,
    Defer,
}

// It names a peer's issue by id, or by its words. With other words it is an issue of the arbiter's own.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    #[schemars(length(max = 20))]
    pub id: Option<String>,
    #[schemars(length(max = 200))]
    pub source: Option<String>,
    #[schemars(length(max = 200))]
    pub category: Option<String>,
    #[schemars(length(max = 4000))]
    pub description: Option<String>,
    pub action: Disposal,
    #[schemars(length(max = 4000))]
    pub reason: Option<String>,
}

impl Decision {
    pub fn on(id: &str, action: Disposal, reason: Option<String>) -> Self {
        Self { id: Some(id.to_owned()), source: None, category: None, description: None, action, reason }
    }

    fn concerns(&self, source: &str, issue: &Issue) -> bool {
        let same = |given: &str, ours: &str| one_line(given).to_lowercase() == ours.to_lowercase();
        match (&self.id, &self.description) {
            (Some(id), _) => same(id, &issue.id),
            (None, Some(words)) => {
                same(words, &issue.description) && self.source.as_ref().is_none_or(|given| same(given, source))
            }
            (None, None) => false,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Round {
    pub blind_verdict: Option<String>,
    pub opinions: Vec<Opinion>,
    /// The arbiter's.
    pub verdict: Option<Verdict>,
    pub decisions: Vec<Decision>,
    pub diff_summary: Option<String>,
}

impl Round {
    pub fn issues(&self) -> impl Iterator<Item = (&str, &Issue)> {
        self.opinions
            .iter()
            .flat_map(|opinion| opinion.critical_issues.iter().map(|issue| (opinion.source.as_str(), issue)))
    }

    pub fn answers(&self) -> impl Iterator<Item = &Opinion> {
        self.opinions.iter().filter(|opinion| !opinion.is_error)
    }

    pub fn timed_out(&self, source: &str) -> bool {
        self.opinions.iter().any(|opinion| opinion.source == source && opinion.error_kind.as_deref() == Some("timeout"))
    }

    pub fn count(&self, action: Disposal) -> usize {
        self.decisions.iter().filter(|decision| decision.action == action).count()
    }

    /// `given`, with each issue's id and words filled in, if it decides every issue properly.
    fn complete(&self, given: &[Decision]) -> Result<Vec<Decision>> {
        let mut decisions = Vec::new();
        for (at, decision) in given.iter().enumerate() {
            let wrong =
                |problem: &str, remedy| Error::invalid("decisions", format!("decisions[{at}] {problem}"), remedy);
            if decision.action != Disposal::Accept && decision.reason.as_ref().is_none_or(|it| it.trim().is_empty()) {
                return Err(wrong("has no reason", "Give a `reason` for each issue that you dismiss or defer."));
            }
            let concerned: Vec<_> = self.issues().filter(|(source, issue)| decision.concerns(source, issue)).collect();
            match (&decision.id, &decision.description) {
                _ if !concerned.is_empty() => {}
                (None, Some(_)) => decisions.push(decision.clone()),
                _ => return Err(wrong("names no issue of this round", "Use an `id` from `criticalIssues`.")),
            }
            decisions.extend(concerned.into_iter().map(|(source, issue)| Decision {
                source: Some(source.to_owned()),
                category: Some(format!("{:?}", issue.category).to_lowercase()),
                description: Some(issue.description.clone()),
                ..Decision::on(&issue.id, decision.action, decision.reason.clone())
            }));
        }
        let undecided: Vec<String> = (self.issues())
            .filter(|(_, issue)| decisions.iter().all(|decision| decision.id.as_ref() != Some(&issue.id)))
            .map(|(source, issue)| format!("{} from {source}, {}", issue.id, quoted(&issue.description)))
            .collect();
        if undecided.is_empty() {
            return Ok(decisions);
        }
        let remedy = "Add {id, action, reason} to `decisions` for each; the action is accept, dismiss or defer.";
        Err(Error::new("undecided_issues", format!("no decision on: {}", undecided.join("; ")), remedy))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    High,
    Medium,
    Low,
    None,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    plan: String,
    max_rounds: usize,
    status: Status,
    /// Never empty. The last is the one under way.
    rounds: Vec<Round>,
}

impl Loop {
    pub fn new(plan: String, max_rounds: usize) -> Self {
        Self { plan, max_rounds, status: Status::AwaitBlind, rounds: vec![Round::default()] }
    }

    pub fn plan(&self) -> &str {
        &self.plan
    }

    pub fn max_rounds(&self) -> usize {
        self.max_rounds
    }

    pub fn status(&self) -> Status {
        self.status
    }

    pub fn rounds(&self) -> &[Round] {
        &self.rounds
    }

    pub fn round(&self) -> &Round {
        self.rounds.last().expect("a loop has a round")
    }

    fn round_mut(&mut self) -> &mut Round {
        self.rounds.last_mut().expect("a loop has a round")
    }

    /// All that a peer may learn of earlier rounds.
    pub fn last_changes(&self) -> Vec<&str> {
        let changes: Vec<&str> = self.rounds.iter().filter_map(|round| round.diff_summary.as_deref()).collect();
        changes[changes.len().saturating_sub(2)..].to_vec()
    }

    pub fn require(&self, status: Status) -> Result<()> {
        if self.status == status {
            return Ok(());
        }
        let (message, remedy) = match self.status.awaits() {
            Some(step) => (format!("round {} waits for `{step}`", self.rounds.len()), format!("Call `{step}`.")),
            None => ("the loop has ended".to_owned(), "Start another with `init`.".to_owned()),
        };
        Err(Error::new("unexpected_step", message, remedy))
    }

    pub fn record_blind(&mut self, view: String) -> Result<()> {
        self.require(Status::AwaitBlind)?;
        self.round_mut().blind_verdict = Some(view);
        self.status = Status::AwaitPeers;
        Ok(())
    }

    /// With no answer at all the loop ends, since there is nothing to adjudicate.
    pub fn hear(&mut self, mut opinions: Vec<Opinion>) -> Result<()> {
        self.require(Status::AwaitPeers)?;
        number_issues(self.rounds.len(), &mut opinions);
        self.round_mut().opinions = opinions;
        self.status = if self.round().answers().count() == 0 { Status::Unresolved } else { Status::AwaitAdjudication };
        Ok(())
    }

    pub fn adjudicate(&mut self, verdict: Verdict, decisions: &[Decision]) -> Result<()> {
        self.require(Status::AwaitAdjudication)?;
        let decisions = self.round().complete(decisions)?;
        let round = self.round_mut();
        (round.verdict, round.decisions) = (Some(verdict), decisions);
        let peers = round.answers().map(|opinion| opinion.verdict);
        let agreed = converges(peers, round.verdict, round.count(Disposal::Accept));
        self.status = if agreed { Status::Converged } else { Status::AwaitRevision };
        Ok(())
    }

    pub fn revise(&mut self, plan: Option<String>, diff_summary: Option<String>) -> Result<()> {
        self.require(Status::AwaitRevision)?;
        if let Some(plan) = plan {
            self.plan = plan;
        }
        self.round_mut().diff_summary = diff_summary;
        if self.rounds.len() >= self.max_rounds {
            self.status = Status::Unresolved;
        } else {
            self.rounds.push(Round::default());
            self.status = Status::AwaitBlind;
        }
        Ok(())
    }

    /// Ends the loop where it stands. A round that no peer has seen is not counted.
    pub fn abandon(&mut self) {
        if self.status.awaits().is_some() {
            self.status = Status::Unresolved;
            if self.rounds.len() > 1 && self.round().opinions.is_empty() {
                self.rounds.pop();
            }
        }
    }

    /// It falls with the rounds that agreement took, and one step more if the last hearing was thin:
    /// a single voice, a missing peer or a missing attachment.
    pub fn confidence(&self) -> Confidence {
        let (round, heard) = (self.round(), self.round().answers().count());
        let seated = self.rounds.iter().map(|round| round.opinions.len()).max().unwrap_or_default();
        let thin = heard < seated.max(2) || round.answers().any(|opinion| !opinion.omitted_files.is_empty());
        match (self.rounds.len(), thin) {
            _ if self.status != Status::Converged => Confidence::None,
            (1, false) => Confidence::High,
            (1, true) | (2 | 3, false) => Confidence::Medium,
            _ => Confidence::Low,
        }
    }
}
