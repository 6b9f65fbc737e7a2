//! One question, one round of answers: `panel`, `ask-all`, `ask-one`, the shortcuts and the experts.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Expert;
use super::files::{FileRef, Material};
use super::member::{Asking, Member, Said, Seat};
use super::panel::{self, Absent, OVER_THE_CAP, Panel, Purpose};
use super::run::{self, Run};
use super::sessions;
use super::settings::Settings;
use crate::call::{Call, Reply};
use crate::error::{Error, Result};
use crate::llm::{Provider, Request};
use crate::record::Digest;
use crate::record::council::{Closed, Round};
use crate::text::quoted;

const ADVISER: &str = include_str!("../../assets/personas/adviser.md");
pub const MAX_PROMPT: usize = 1 << 20;
const CACHE_ENTRIES: usize = 100;
const CACHE_TIME: Duration = Duration::from_secs(600);

/// In memory only, because the file keeps no answer unless the configuration asks.
static CACHE: Mutex<VecDeque<(Digest, Instant, Said)>> = Mutex::new(VecDeque::new());

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Low,
    Medium,
    High,
}

/// The arguments that Deliberation's tools share.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    #[schemars(length(max = MAX_PROMPT))]
    pub prompt: String,
    pub expert: Option<Expert>,
    #[schemars(length(max = MAX_PROMPT))]
    pub developer_instructions: Option<String>,
    pub cwd: Option<String>,
    pub reasoning_effort: Option<Effort>,
    #[schemars(length(max = 200))]
    pub files: Option<Vec<FileRef>>,
}

impl Question {
    /// The persona, or what the caller put in its place.
    pub fn instructions(&self) -> &str {
        self.developer_instructions.as_deref().or(self.expert.map(Expert::persona)).unwrap_or(ADVISER)
    }

    pub fn effort(&self) -> Option<&'static str> {
        self.reasoning_effort.map(|effort| ["none", "low", "medium", "high"][effort as usize])
    }

    pub async fn material(&self, call: &Call) -> Result<Material> {
        Material::gather(call, self.cwd.as_deref(), self.files.as_deref().unwrap_or_default()).await
    }

    /// The start of a session's record, which is all that a revisit needs.
    pub fn record(&self, tool: &str) -> Value {
        json!({
            "tool": tool, "question": self.prompt, "expert": self.expert, "files": self.files,
            "developerInstructions": self.developer_instructions, "reasoningEffort": self.reasoning_effort,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Who {
    expert: Option<Expert>,
    cwd: Option<String>,
}

pub async fn panel(call: Call, Who { expert, cwd }: Who) -> Result<Reply> {
    if cwd.is_some() {
        Material::gather(&call, cwd.as_deref(), &[]).await?;
    }
    let panel = Panel::seat(&call, Purpose::Asking, expert)?;
    let omitted: Vec<&str> = over_the_cap(&panel).map(|absent| absent.alias.as_str()).collect();
    Ok(with_remarks(Reply::object(json!({"providers": panel.names(), "omitted": omitted}))?, &call, &panel))
}

fn over_the_cap(panel: &Panel) -> impl Iterator<Item = &Absent> {
    panel.absent.iter().filter(|absent| absent.kind == OVER_THE_CAP)
}

/// Adds what a reader should know about the panel, where there is anything.
pub fn with_remarks(reply: Reply, call: &Call, panel: &Panel) -> Reply {
    let remarks = [
        ("unavailable", panel.absent.iter().filter(|absent| absent.kind != OVER_THE_CAP).map(|it| json!(it)).collect()),
        ("sharedModels", json!(panel::shared_models(&panel.members))),
        ("warnings", json!(Settings::of(&call.app).warnings)),
    ];
    let telling = remarks.into_iter().filter(|(_, value)| ![json!([]), json!({})].contains(value));
    telling.fold(reply, |reply, (name, value)| reply.with(name, value))
}

pub async fn ask_all(call: Call, question: Question) -> Result<Reply> {
    ask_panel(call, "ask-all", question, true).await
}

pub async fn ask_afresh(call: Call, question: Question) -> Result<Reply> {
    ask_panel(call, "ask-all", question, false).await
}

pub async fn ask_expert(call: Call, expert: Expert, question: Question) -> Result<Reply> {
    ask_panel(call, expert.name(), Question { expert: Some(expert), ..question }, true).await
}

async fn ask_panel(call: Call, tool: &'static str, question: Question, may_recall: bool) -> Result<Reply> {
    let material = question.material(&call).await?;
    let panel = Panel::seat(&call, Purpose::Asking, question.expert)?;
    panel.require(1)?;
    let asking = Asking { call: &call, tool, material: &material, effort: question.effort() };
    let (results, reply) = ask(asking, &panel.members, &question, may_recall).await?;
    let reply = reply.with("results", results).with("omitted", json!(over_the_cap(&panel).collect::<Vec<_>>()));
    Ok(with_remarks(reply, &call, &panel))
}

#[derive(Deserialize, JsonSchema)]
pub struct AskOne {
    provider: String,
    #[serde(flatten)]
    question: Question,
}

pub async fn ask_one(call: Call, AskOne { provider, question }: AskOne) -> Result<Reply> {
    let panel = Panel::seat(&call, Purpose::Anything, None)?;
    let member = panel.named(&provider).ok_or_else(|| not_seated(&panel, &provider))?;
    ask_member(&call, "ask-one", member, question).await
}

fn not_seated(panel: &Panel, name: &str) -> Error {
    let absent = panel.absent.iter().find(|absent| absent.provider == name || absent.alias == name);
    let message =
        format!("{} is not on the panel: {}", quoted(name), absent.map_or("it is not configured", |it| &it.reason));
    let remedy = match panel.names().join(", ") {
        none if none.is_empty() => "Set a provider's key, or add a model with `gemotd setup model`.".to_owned(),
        names => format!("Choose from: {names}."),
    };
    Error::invalid("provider", &message, remedy).known_as(&message, json!({"panel": panel.names()}))
}

#[derive(Clone, Copy)]
pub struct Shortcut {
    pub tool: &'static str,
    pub about: &'static str,
    built_in: &'static str,
    /// Whose first configured model stands in for a built-in that is not there.
    vendor: Provider,
}

pub const SHORTCUTS: [Shortcut; 4] = [
    Shortcut { tool: "ask-gpt", about: "Ask codex, or an OpenAI model.", built_in: "codex", vendor: Provider::OpenAi },
    Shortcut { tool: "ask-gemini", about: "Ask Gemini.", built_in: "gemini", vendor: Provider::Google },
    Shortcut { tool: "ask-grok", about: "Ask Grok.", built_in: "grok", vendor: Provider::Xai },
    Shortcut {
        tool: "ask-openrouter",
        about: "Ask OpenRouter's default model.",
        built_in: "openrouter",
        vendor: Provider::OpenRouter,
    },
];

pub async fn ask_vendor(call: Call, shortcut: Shortcut, question: Question) -> Result<Reply> {
    let mut panel = Panel::seat(&call, Purpose::Anything, None)?;
    let catalog = call.app.catalog();
    let block = &catalog.document["providers"][shortcut.built_in];
    if let Some(name) = block["defaultModel"].as_str().filter(|_| shortcut.vendor == Provider::OpenRouter) {
        let model = catalog.model_of(
            &call.app.config,
            "openrouter-default",
            &json!({"provider": "openrouter", "model": name}),
        )?;
        let seat = panel::seat_of(model)
            .map_err(|trouble| Error::new("model_failed", trouble.message, "Run `gemotd doctor`."))?;
        panel.members.push(Member { name: shortcut.built_in.into(), seat, persona: None });
    }
    let of_vendor = |member: &&Member| matches!(&member.seat, Seat::Model(model) if model.provider == shortcut.vendor);
    let member = panel.named(shortcut.built_in).or_else(|| panel.members.iter().find(of_vendor));
    ask_member(&call, shortcut.tool, member.ok_or_else(|| not_seated(&panel, shortcut.built_in))?, question).await
}

async fn ask_member(call: &Call, tool: &'static str, member: &Member, question: Question) -> Result<Reply> {
    let asking = Asking { call, tool, material: &question.material(call).await?, effort: question.effort() };
    let (mut results, reply) = ask(asking, std::slice::from_ref(member), &question, true).await?;
    Ok(reply.with("result", results.pop()))
}

/// Asks, and logs the run. Gives each member's result, and a reply that names the run.
async fn ask(
    asking: Asking<'_>,
    members: &[Member],
    question: &Question,
    may_recall: bool,
) -> Result<(Vec<Value>, Reply)> {
    let Asking { call, tool, .. } = asking;
    super::member::reserve(call, members, 1).await?;
    let request = Request::new(question.instructions()).say(&question.prompt);
    let answers = asking.each(members, |member| recall_or_ask(asking, member, &request, may_recall));
    let answers: Vec<Said> = call.unless_cancelled(async { Ok(answers.await) }).await?;

    let mut opened = run::opening(&call.caller, tool, &question.prompt);
    opened.expert = question.expert.map(|expert| expert.name().to_owned());
    let logged = answers.iter().map(|said| said.logged(None)).collect();
    let round = Round { round: 1, phase: "answer".into(), answers: logged, ..Round::default() };
    let results: Vec<Value> = answers.iter().map(Said::result).collect();
    let mut record = question.record(tool);
    record["opinions"] = results.clone().into();
    let settings = Settings::of(&call.app);
    let reply = call.write(move |tx, caller| {
        let run = Run::open(tx, caller, &opened)?;
        run.log_round(tx, caller, &round)?;
        let stamp = run.close(tx, caller, &Closed { status: "closed".into(), ..Closed::default() })?;
        let reply = Reply::object(json!({"receipt_id": run.id}))?.attested(&stamp);
        let kept = sessions::finish(tx, &settings, &run, (tool == "ask-all").then_some(record))?;
        Ok(if kept { reply.with("sessionId", run.id) } else { reply })
    });
    Ok((results, reply.await?))
}

/// A program reads the working folder, which may have changed, so only a model's answer is reused.
async fn recall_or_ask(asking: Asking<'_>, member: &Member, request: &Request, may_recall: bool) -> Said {
    let Seat::Model(model) = &member.seat else { return member.ask(asking, request.clone()).await };
    let (whole, omitted) = asking.material.attach(request.clone(), member.room().saturating_sub(request.size()));
    let asked = json!([
        asking.call.caller.actor(),
        member.name,
        member.persona,
        model.url.as_str(),
        model.name,
        model.effort,
        model.temperature,
        asking.effort,
        whole.as_text(),
        omitted,
    ]);
    let key = Digest::of(&[asked.to_string().as_bytes()]);
    let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let known =
        cache().iter().rev().find(|(known, at, _)| *known == key && at.elapsed() < CACHE_TIME).map(|it| it.2.clone());
    if let Some(said) = known.filter(|_| may_recall) {
        return Said { cached: true, elapsed: Duration::ZERO, ..said };
    }
    let said = member.ask(asking, request.clone()).await;
    if said.text.is_ok() {
        let mut cache = cache();
        cache.push_back((key, Instant::now(), said.clone()));
        if cache.len() > CACHE_ENTRIES {
            cache.pop_front();
        }
    }
    said
}
