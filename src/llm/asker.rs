//! Asks one model on someone's account.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Answer, Failure, Fault, Lane, Model, Request, ledger, reading};
use crate::app::App;
use crate::record::Digest;
use crate::store::SubjectId;

const REMINDER: &str = "Answer with one JSON object in the form that was asked for, and nothing else.";

#[derive(Clone)]
pub struct Asker {
    pub app: Arc<App>,
    pub model: Model,
    pub lane: Lane,
    /// The API key whose daily cap the calls count against.
    pub key_id: Option<String>,
    /// The decision whose cost they add to.
    pub subject: Option<SubjectId>,
}

impl Asker {
    /// How many more bytes of data fit beside `request`.
    pub fn room(&self, request: &Request) -> usize {
        const DELIMITERS_AND_NOTICE: usize = 400;
        self.model.room().saturating_sub(request.size() + DELIMITERS_AND_NOTICE)
    }

    /// A fresh answer in words.
    pub async fn text(&self, request: &Request) -> Result<Answer, Failure> {
        self.ask(request, |_| None).await
    }

    /// An answer of the form `T`. It is kept for a day, so work that is done again costs nothing.
    pub async fn json<T: DeserializeOwned>(&self, request: &Request) -> Result<T, Failure> {
        self.checked(request, Some).await
    }

    /// As `json`, for an answer that is of no use unless `accept` makes something of it. A useless
    /// one is asked for once more, and never kept.
    pub async fn checked<T: DeserializeOwned, U>(
        &self,
        request: &Request,
        accept: impl Fn(T) -> Option<U>,
    ) -> Result<U, Failure> {
        let read = |text: &str| reading::json(text).and_then(&accept);
        let digest = self.digest(request);
        if let Some(known) = self.app.store.read(move |db| ledger::recall(db, digest)).await?.as_deref().and_then(read)
        {
            return Ok(known);
        }
        for request in [request, &request.clone().say(REMINDER)] {
            if let Some(found) = read(&self.ask(request, |text| read(text).map(|_| digest)).await?.text) {
                return Ok(found);
            }
        }
        Err(Failure::new(Fault::Unreadable, "twice its answer was not what was asked for").of(&self.model))
    }

    /// `keep_as` says under which digest to keep an answer, if at all.
    async fn ask(&self, request: &Request, keep_as: impl Fn(&str) -> Option<Digest>) -> Result<Answer, Failure> {
        self.take_call().await?;
        let mut spent = Vec::new();
        let answer = self.app.llm.ask(&self.model, self.lane, request, &mut spent).await;
        let kept = answer.as_ref().ok().and_then(|answer| Some((keep_as(&answer.text)?, answer.text.clone())));
        let subject = self.subject;
        if kept.is_some() || (subject.is_some() && !spent.is_empty()) {
            let noted = self.app.store.write(move |tx| {
                // An answer that comes after a purge would bring its words back.
                if ledger::is_purged(tx, subject)? {
                    return Ok(());
                }
                for (subject, (model, usage)) in subject.iter().cycle().zip(&spent) {
                    ledger::record(tx, *subject, model, *usage)?;
                }
                kept.map_or(Ok(()), |(digest, text)| ledger::remember(tx, digest, subject, &text))
            });
            // The answer is paid for, and good whether or not it could be noted.
            if let Err(error) = noted.await {
                tracing::warn!("cannot note a model call: {}", error.message);
            }
        }
        answer
    }

    async fn take_call(&self) -> Result<(), Failure> {
        let Some(key_id) = self.key_id.clone() else { return Ok(()) };
        let capped = key_id.clone();
        let Some(cap) = self.app.store.read(move |db| ledger::daily_cap(db, &capped)).await? else { return Ok(()) };
        if self.app.store.write(move |tx| ledger::take_call(tx, &key_id)).await? {
            return Ok(());
        }
        Err(Failure::new(Fault::DailyCap, format!("this key has reached its daily cap of {cap} model calls")))
    }

    /// Of all that decides an answer. The subject is in it so that purging one takes its answers along.
    fn digest(&self, request: &Request) -> Digest {
        let Model { url, name, effort, temperature, .. } = &self.model;
        let Request { system, prompt, schema, sample, .. } = request;
        let all = json!([
            self.subject.map(|subject| subject.to_string()),
            url.as_str(),
            name,
            effort,
            temperature,
            system,
            prompt,
            schema,
            sample
        ]);
        Digest::of(&[all.to_string().as_bytes()])
    }
}
