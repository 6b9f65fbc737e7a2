//! A stand-in for a model's server, which speaks OpenAI's chat completions.

use serde_json::{Value, json};

use super::stand_in::{Request, Response, StandIn};
use super::{Home, items};

/// What gemotd asked of a model.
pub struct Asked {
    pub body: Value,
}

impl Asked {
    pub fn of(request: &Request) -> Self {
        Self { body: request.json() }
    }

    fn message(&self, role: &str) -> &str {
        let message = items(&self.body["messages"]).iter().find(|message| message["role"] == role);
        message.and_then(|message| message["content"].as_str()).unwrap_or_default()
    }

    pub fn system(&self) -> &str {
        self.message("system")
    }

    pub fn prompt(&self) -> &str {
        self.message("user")
    }

    pub fn schema(&self) -> &Value {
        &self.body["response_format"]["json_schema"]["schema"]
    }

    /// Whether the answer must have this field, which tells one kind of request from another.
    pub fn wants(&self, field: &str) -> bool {
        self.schema()["properties"].get(field).is_some()
    }

    /// The texts that came as data under `label`.
    pub fn data(&self, label: &str) -> Vec<&str> {
        let (mut rest, mut found) = (self.prompt(), Vec::new());
        while let Some((_, opened)) = rest.split_once(&format!("<{label}-")) {
            let (mark, opened) = opened.split_once(">\n").unwrap();
            let (text, after) = opened.split_once(&format!("\n</{label}-{mark}>")).unwrap();
            found.push(text);
            rest = after;
        }
        found
    }

    /// The lines of JSON that came as data under `label`.
    pub fn rows(&self, label: &str) -> Vec<Value> {
        self.data(label).into_iter().flat_map(str::lines).map(|line| line.parse().unwrap()).collect()
    }
}

/// A complete answer that took 100 tokens in and 20 out.
pub fn says(content: impl ToString) -> Response {
    ends(content, "stop")
}

pub fn ends(content: impl ToString, finish_reason: &str) -> Response {
    let choice = json!({"message": {"content": content.to_string()}, "finish_reason": finish_reason});
    Response::json(200, &json!({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 20}}))
}

pub fn fails(status: u16, message: &str) -> Response {
    Response::json(status, &json!({"error": {"message": message}}))
}

impl StandIn {
    pub fn model(answer: impl Fn(&Asked) -> Response + Send + Sync + 'static) -> Self {
        Self::start(move |request| answer(&Asked::of(request)))
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.requests().iter().map(Asked::of).collect()
    }
}

impl Home {
    /// Makes `server` the analysis model, under the name `stand-in`.
    pub fn with_model(self, server: &StandIn) -> Self {
        self.with("GEMOT_LLM_URL", &format!("{}/v1", server.url)).with("GEMOT_MODEL", "stand-in")
    }

    /// Writes the configuration file where gemotd looks for it.
    pub fn configure(&self, document: &Value) -> String {
        self.write(".config/gemotd/config.json", document.to_string())
    }
}
