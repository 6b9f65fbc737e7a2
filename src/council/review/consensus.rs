//! `consensus`: the review loop from start to end, with a model as its arbiter.

use std::time::Instant;

use futures_util::future::join;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ending::{self, Ending, merged};
use super::machine::{Loop, Status};
use super::peers::{self, ask_whole};
use super::{arbiter, gate, report, synthesis};
use crate::call::{Call, Reply};
use crate::council::asking::{Question, with_remarks};
use crate::council::member::{self, Asking, Member, Said};
use crate::council::panel::{Panel, Purpose};
use crate::council::settings::{MAX_ROUNDS, Settings};
use crate::council::{Expert, usage};
use crate::error::{Error, Result};
use crate::record::council::{Opened, Round};
use crate::record::verdict::Verdict;

const TOOL: &str = "consensus";
/// Faults of the arbiter that another round may not have.
const PASSING: [&str; 9] =
    ["rate-limit", "timeout", "network", "upstream", "upstream-abort", "empty", "cut", "refused", "parse"];

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Consensus {
    #[serde(flatten)]
    question: Question,
    #[schemars(range(min = 1, max = MAX_ROUNDS))]
    max_rounds: Option<u32>,
    synthesize_always: Option<bool>,
    #[schemars(range(min = 1, max = 100))]
    min_approvals: Option<u32>,
    #[serde(rename = "ref")]
    #[schemars(length(max = 500))]
    reference: Option<String>,
}

pub async fn consensus(call: Call, given: Consensus) -> Result<Reply> {
    let Consensus { question, max_rounds, synthesize_always, min_approvals, reference } = given;
    let synthesize = synthesize_always == Some(true);
    if let Some(needed) = min_approvals {
        let steered =
            question.developer_instructions.is_some() || question.files.as_ref().is_some_and(|it| !it.is_empty());
        if steered || synthesize || max_rounds.is_some_and(|rounds| rounds > 1) {
            let remedy = "Leave out developerInstructions, files, maxRounds and synthesizeAlways.";
            return Err(Error::invalid("minApprovals", "a gate reviews the text that its receipt binds, once", remedy));
        }
        return gate::run(call, question, needed, reference).await;
    }

    let material = question.material(&call).await?;
    let panel = Panel::seat(&call, Purpose::Reviewing, question.expert)?;
    panel.require(1)?;
    let mut settings = Settings::of(&call.app);
    let arbiter = arbiter::choose(&call, &panel, &mut settings)?;
    let is_peer = |member: &&Member| arbiter.as_ref().is_none_or(|arbiter| arbiter.name != member.name);
    let peers: Vec<Member> = panel.members.iter().filter(is_peer).cloned().collect();
    let asking = Asking { call: &call, tool: TOOL, material: &material, effort: question.effort() };
    let (mut ending, rounds) = match &arbiter {
        _ if synthesize => {
            let advisers = if peers.len() < 2 { &panel.members } else { &peers };
            member::reserve(&call, &[&advisers[..], arbiter.as_slice(), arbiter.as_slice()].concat(), 1).await?;
            let work = synthesis::run(asking, advisers, arbiter.as_ref(), &question, &mut settings);
            call.unless_cancelled(async { Ok(work.await) }).await?
        }
        None => {
            let remedy = "Use `consensus-step`, or set `consensus.arbiter` to a member or to `auto`.";
            return Err(
                Error::new("arbiter_is_host", "you are the arbiter", remedy).known_as("arbiter-is-host", json!({}))
            );
        }
        Some(arbiter) => {
            if peers.is_empty() {
                panel.require(2)?;
            }
            // The arbiter speaks three times in a round.
            let voices = [peers.clone(), vec![arbiter.clone(); 3]].concat();
            member::reserve(&call, &voices, max_rounds.unwrap_or(settings.max_rounds).into()).await?;
            if peers.iter().any(|peer| peer.model() == arbiter.model()) {
                settings.warnings.push(format!("the arbiter's model, {}, also sits as a peer", arbiter.model()));
            }
            let review = Loop::new(question.prompt.clone(), max_rounds.unwrap_or(settings.max_rounds) as usize);
            let (entries, texts, result) = Default::default();
            let sitting = Sitting { asking, arbiter, peers, settings: &mut settings, review, entries, texts, result };
            call.unless_cancelled(sitting.run(&question)).await?
        }
    };
    let mode = if arbiter.is_some() { "server" } else { "host" };
    let usual = json!({
        "verdict": null, "synthesis": null, "blindVerdict": null, "converged": null, "confidence": null, "error": null,
        "arbiter": {"mode": mode, "provider": arbiter.map(|member| member.name)},
        "synthesizeAlways": synthesize, "warnings": settings.warnings,
    });
    ending.result = merged(usual, ending.result);
    ending.record =
        merged(merged(question.record(TOOL), json!({"maxRounds": max_rounds, "ref": reference})), ending.record);
    let opened = Opened { reference, ..ending::opening(&call.caller, TOOL, &question) };
    let reply = ending.log_whole(&call, opened, rounds).await?;
    Ok(with_remarks(reply, &call, &panel).with("warnings", settings.warnings))
}

struct Sitting<'a> {
    asking: Asking<'a>,
    arbiter: &'a Member,
    peers: Vec<Member>,
    settings: &'a mut Settings,
    review: Loop,
    entries: Vec<Round>,
    /// The peers' last reviews.
    texts: Vec<Option<String>>,
    /// Why the loop stopped early, if it did.
    result: Value,
}

impl Sitting<'_> {
    async fn run(mut self, question: &Question) -> Result<(Ending, Vec<Round>)> {
        let persona = question.developer_instructions.as_deref().or(question.expert.map(Expert::persona));
        let started = Instant::now();
        while self.review.status() == Status::AwaitBlind {
            self.round(persona.unwrap_or_default()).await?;
            if self.review.status() == Status::AwaitBlind && started.elapsed() >= self.settings.max_wall {
                self.stop(json!({"stopReason": "budget-exhausted"}));
            }
        }
        let opinions = &self.review.round().opinions;
        let result = merged(merged(report::of(&self.review), json!({"opinions": opinions})), self.result);
        let record = json!({"opinions": ending::stored(opinions, &self.texts)});
        Ok((Ending { closed: ending::closed_loop(&self.review), result, record }, self.entries))
    }

    async fn round(&mut self, persona: &str) -> Result<()> {
        let (asking, arbiter) = (self.asking, self.arbiter);
        asking.call.report(&format!("round {} of at most {}", self.review.rounds().len(), self.review.max_rounds()));
        let blind = ask_whole(asking, arbiter, arbiter::blind(&self.review));
        let (view, hearing) = join(blind, peers::hear(asking, &self.peers, persona, &self.review)).await;
        self.review.record_blind(view.text.clone().unwrap_or_default())?;
        self.review.hear(hearing.opinions)?;
        self.entries.push(hearing.entry);
        self.texts = hearing.texts;
        if self.review.status() == Status::Unresolved {
            return Ok(());
        }

        let issues: Vec<&str> = self.review.round().issues().map(|(_, issue)| issue.description.as_str()).collect();
        let form = peers::form_for(asking, &format!("{}\n{}", self.review.plan(), issues.join("\n")));
        // An arbiter with no view of its own does not get to rule.
        let said = match view.text {
            Ok(_) => ask_whole(asking, arbiter, arbiter::adjudication(&self.review, &form)).await,
            Err(_) => view,
        };
        let ruling = self.words(&said).unwrap_or_default();
        let verdict = form.read(&ruling).verdict;
        self.entries.push(peers::adjudication_entry(&self.review, said.logged(verdict.map(Verdict::name))));
        if self.review.status() == Status::Unresolved {
            return Ok(());
        }
        let decisions = arbiter::decisions(self.review.round(), &form.spoken(&ruling));
        self.review.adjudicate(verdict.unwrap_or(Verdict::RequestChanges), &decisions)?;
        usage::debug(asking.call, "round", report::debug_line(TOOL, &self.review));
        if self.review.status() == Status::Converged {
            return Ok(());
        }

        // After the last round nobody would review a revision.
        let mut revised = None;
        if self.review.rounds().len() < self.review.max_rounds() {
            revised = self.words(&ask_whole(asking, arbiter, arbiter::revision(&self.review, &ruling)).await);
        }
        if self.review.status() == Status::AwaitRevision {
            let (plan, changes) = revised.as_deref().map(arbiter::revised).unwrap_or_default();
            self.drop_silent_peers();
            self.review.revise(plan, changes)?;
        }
        Ok(())
    }

    /// The arbiter's answer. A failure that would only repeat itself stops the loop.
    fn words(&mut self, said: &Said) -> Option<String> {
        let round = self.review.rounds().len();
        if said.workspace_mutated {
            self.settings.warnings.push(format!("the arbiter changed the working tree in round {round}"));
        }
        match &said.text {
            Ok(text) => return Some(text.clone()),
            Err(trouble) if PASSING.contains(&trouble.kind) => {
                self.settings.warnings.push(format!("the arbiter failed in round {round}: {}", trouble.message));
            }
            Err(trouble) => self.stop(json!({"error": "arbiter-failed", "detail": trouble.message})),
        }
        None
    }

    fn stop(&mut self, why: Value) {
        self.review.abandon();
        self.result = why;
    }

    /// One that timed out twice running would hold up every further round.
    fn drop_silent_peers(&mut self) {
        let [.., before, last] = self.review.rounds() else { return };
        for peer in self.peers.extract_if(.., |peer| [before, last].iter().all(|round| round.timed_out(&peer.name))) {
            self.settings.warnings.push(format!("{} timed out twice running and is no longer asked", peer.name));
        }
    }
}
