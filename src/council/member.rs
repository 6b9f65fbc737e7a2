//! One member of a council, and what it said.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::files::{Material, Omission};
use super::programs::Program;
use super::usage;
use crate::billing;
use crate::call::Call;
use crate::error::Result;
use crate::llm::{Asker, Failure, Fault, Lane, Model, Request, Usage};

#[derive(Clone)]
pub enum Seat {
    Model(Box<Model>),
    Program(Program),
}

#[derive(Clone)]
pub struct Member {
    /// As results show it, such as `codex` or `openrouter:kimi`.
    pub name: String,
    pub seat: Seat,
    /// Its own instructions, which come before those of any question.
    pub persona: Option<String>,
}

/// What all members are asked with, beside their request.
#[derive(Clone, Copy)]
pub struct Asking<'a> {
    pub call: &'a Call,
    pub tool: &'static str,
    pub material: &'a Material,
    /// In place of each model's own reasoning effort.
    pub effort: Option<&'a str>,
}

/// Why a member gave no answer.
#[derive(Debug, Clone)]
pub struct Trouble {
    /// Deliberation's `errorKind`.
    pub kind: &'static str,
    pub message: String,
    pub retry_after: Option<Duration>,
}

#[derive(Clone)]
pub struct Said {
    pub provider: String,
    pub model: String,
    /// Whole, and without the model's thinking. A cut, refused or empty answer is a `Trouble`.
    pub text: Result<String, Trouble>,
    pub elapsed: Duration,
    pub effort: Option<String>,
    pub usage: Option<Usage>,
    /// Why its fallback model answered, if it did.
    pub first_failure: Option<String>,
    pub omitted_files: Vec<Omission>,
    pub workspace_mutated: bool,
    pub cached: bool,
}

impl Trouble {
    pub fn new(kind: &'static str, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }

    fn is_retryable(&self) -> bool {
        ["rate-limit", "timeout", "network", "upstream", "empty", "upstream-abort"].contains(&self.kind)
    }
}

impl From<Failure> for Trouble {
    fn from(Failure { fault, message, retry_after }: Failure) -> Self {
        let kind = match fault {
            Fault::MissingKey => "missing-auth",
            Fault::Offline | Fault::Disabled => "config",
            Fault::DailyCap => "daily-cap",
            Fault::Auth => "auth",
            Fault::RateLimit => "rate-limit",
            Fault::Timeout => "timeout",
            Fault::Network => "network",
            Fault::Upstream => "upstream",
            Fault::TooLong => "too-long",
            Fault::Cut => "cut",
            Fault::Refused => "refused",
            Fault::Empty => "empty",
            Fault::Unreadable => "parse",
            Fault::Other => "unknown",
        };
        Self { kind, message, retry_after }
    }
}

impl Member {
    pub fn model(&self) -> &str {
        match &self.seat {
            Seat::Model(model) => &model.name,
            Seat::Program(program) => &program.model,
        }
    }

    /// In credits, for one answer. Only the operator can seat a program.
    fn price(&self, call: &Call) -> u64 {
        match &self.seat {
            Seat::Model(model) => billing::prices::of_model(&call.app, model),
            Seat::Program(_) => 0,
        }
    }

    /// How many bytes a request to it may have.
    pub fn room(&self) -> usize {
        let whole = match &self.seat {
            Seat::Model(model) => model.room(),
            Seat::Program(program) => program.room(),
        };
        whole.saturating_sub(self.persona.as_ref().map_or(0, String::len))
    }

    /// What it has said before it is asked.
    pub fn silent(&self) -> Said {
        Said {
            provider: self.name.clone(),
            model: self.model().to_owned(),
            text: Ok(String::new()),
            elapsed: Duration::ZERO,
            effort: None,
            usage: None,
            first_failure: None,
            omitted_files: Vec::new(),
            workspace_mutated: false,
            cached: false,
        }
    }

    /// To cancel it, drop the future.
    pub async fn ask(&self, asking: Asking<'_>, request: Request) -> Said {
        let room = self.room().saturating_sub(request.size());
        let (mut request, omitted_files) = asking.material.attach(request, room);
        if let Some(persona) = &self.persona {
            request.system = format!("{}\n\n{}", persona.trim(), request.system).trim().to_owned();
        }
        let started = Instant::now();
        let mut said = Said { omitted_files, ..self.silent() };
        match &self.seat {
            Seat::Model(model) => said.hear(asking, model, &request).await,
            Seat::Program(program) => {
                let ran = program.run(&request, asking.material).await;
                (said.text, said.workspace_mutated) = (ran.text, ran.workspace_mutated);
            }
        }
        said.elapsed = started.elapsed();
        asking.call.tab.earn(if said.text.is_ok() { self.price(asking.call) } else { 0 });
        usage::note(asking.call, asking.tool, &said).await;
        said
    }
}

/// Sets aside the price of `answers` from each member. What is not answered goes back.
pub async fn reserve(call: &Call, members: &[Member], answers: u64) -> Result<()> {
    billing::reserve(call, answers * members.iter().map(|member| member.price(call)).sum::<u64>()).await
}

impl Asking<'_> {
    /// Runs one piece of work for each member, side by side, and reports as each ends. The results keep their order.
    pub async fn each<'m, T, F: Future<Output = T>>(
        &self,
        members: &'m [Member],
        work: impl Fn(&'m Member) -> F,
    ) -> Vec<T> {
        usage::debug(self.call, "dispatch_start", json!({"tool": self.tool, "voices": members.len()}));
        let (done, mut tasks) = (&AtomicUsize::new(0), Vec::new());
        for member in members {
            let task = work(member);
            tasks.push(async move {
                let result = task.await;
                let done = done.fetch_add(1, Ordering::Relaxed) + 1;
                self.call.report(&format!("{} is done ({done} of {})", member.name, members.len()));
                result
            });
        }
        join_all(tasks).await
    }
}

impl Said {
    async fn hear(&mut self, Asking { call, effort, .. }: Asking<'_>, model: &Model, request: &Request) {
        let mut model = model.clone();
        model.effort = effort.map(str::to_owned).or(model.effort);
        self.effort.clone_from(&model.effort);
        let key_id = call.caller.paying_key();
        let asker = Asker { app: call.app.clone(), model, lane: Lane::Interactive, key_id, subject: None };
        match asker.text(request).await {
            Ok(answer) => {
                (self.text, self.model, self.usage) = (Ok(answer.text), answer.model, Some(answer.usage));
                self.first_failure = answer.first_failure.map(|failure| failure.message);
            }
            Err(failure) => self.text = Err(failure.into()),
        }
    }

    pub fn ms(&self) -> u64 {
        self.elapsed.as_millis() as u64
    }

    pub fn error_kind(&self) -> Option<&'static str> {
        self.text.as_ref().err().map(|trouble| trouble.kind)
    }

    /// In the form of Deliberation's results.
    pub fn result(&self) -> Value {
        let mut result = json!({
            "provider": self.provider, "model": self.model, "isError": self.text.is_err(),
            "ms": self.ms(), "reasoningEffort": self.effort,
        });
        let trouble = self.text.as_ref().err();
        let tokens = |it: Usage| json!({"promptTokens": it.input_tokens, "completionTokens": it.output_tokens, "totalTokens": it.input_tokens.saturating_add(it.output_tokens)});
        let optional = [
            ("text", json!(self.text.as_ref().ok())),
            ("errorKind", json!(self.error_kind())),
            ("retryable", json!(trouble.map(Trouble::is_retryable))),
            ("message", json!(trouble.map(|trouble| &trouble.message))),
            (
                "retryAfterMs",
                json!(trouble.and_then(|trouble| trouble.retry_after).map(|wait| wait.as_millis() as u64)),
            ),
            ("usage", json!(self.usage.map(tokens))),
            ("primaryError", json!(self.first_failure)),
            ("omittedFiles", json!(Some(&self.omitted_files).filter(|files| !files.is_empty()))),
            ("workspaceMutated", json!(self.workspace_mutated.then_some(true))),
            ("cached", json!(self.cached.then_some(true))),
        ];
        optional.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(name, value)| result[name] = value);
        result
    }
}
