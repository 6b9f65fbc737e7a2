//! The commands that call a tool: `call` and `list`.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Globals;
use super::output::{USAGE, print, print_json, read_text};
use crate::api::{Toolbox, limits};
use crate::app::App;
use crate::call::{Call, Caller};
use crate::error::{Error, Result};
use crate::telemetry;
use crate::text::{clip, one_line};

/// Calls a tool as the local user, and gives its structured result.
pub async fn call_tool(app: &Arc<App>, tool: &str, arguments: Value) -> Result<Value> {
    Ok(Toolbox::all().call(Call::new(app, Caller::Local), tool, arguments).await?.into_value())
}

fn bad_arguments(cause: impl std::fmt::Display) -> Error {
    let remedy = r#"Pass one JSON object in single quotes, such as '{"action":"list"}'."#;
    Error::new(USAGE, format!("cannot read the arguments: {cause}"), remedy)
}

#[derive(clap::Args)]
pub struct CallTool {
    /// Such as `deliberation`
    tool: String,
    /// The arguments as a JSON object, or - to read them from stdin
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
}

impl CallTool {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let text = if self.arguments == "-" { read_text(Path::new("-"))? } else { self.arguments };
        limits::check_text(text.as_bytes())?;
        let arguments = Value::Object(serde_json::from_str(&text).map_err(bad_arguments)?);
        let app = globals.open()?;
        let result = call_tool(&app, &self.tool, arguments).await;
        app.jobs.wait().await;
        let printed = result.and_then(|result| print_json(&result));
        app.stop().await;
        telemetry::export(app).await;
        printed
    }
}

#[derive(clap::Args)]
pub struct List {
    #[arg(long, ignore_case = true, value_parser = ["deliberation", "proposal", "council"])]
    kind: Option<String>,
    /// Only open decisions on which this agent still has to vote
    #[arg(long, value_name = "AGENT")]
    waiting_for: Option<String>,
}

impl List {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let app = globals.open()?;
        let mut decisions = Vec::new();
        let mut offset = json!(0);
        while !offset.is_null() {
            let filters = json!({"action": "list_decisions", "kind": self.kind, "waiting_for": self.waiting_for, "limit": 500, "offset": offset});
            let page = call_tool(&app, "admin", filters).await?;
            decisions.extend(page["items"].as_array().into_iter().flatten().cloned());
            offset = page["next_offset"].clone();
        }
        if globals.json {
            return print_json(&json!({"total": decisions.len(), "items": decisions}));
        }
        if decisions.is_empty() {
            let filtered = self.kind.is_some() || self.waiting_for.is_some();
            return print(if filtered {
                "No decision matches."
            } else {
                "No decisions yet. `gemotd demo` shows how one is made."
            });
        }
        decisions.iter().try_for_each(|decision| {
            let field = |name: &str| one_line(decision[name].as_str().unwrap_or_default());
            let (id, title) = (field("id"), clip(&field("title"), 80));
            print(format_args!(
                "{:.10}  {:12}  {:10}  {id:36}  {title}",
                field("created_at"),
                field("kind"),
                field("status")
            ))
        })
    }
}
