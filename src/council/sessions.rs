//! The texts of council runs: those that wait for their caller, and with `sessions.persist` finished ones.

use std::time::Duration;

use rusqlite::{Connection, named_params};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::run::Run;
use super::settings::Settings;
use super::{asking, review};
use crate::access::{self, COLUMNS, Decision};
use crate::call::{Call, Caller, MAX_TEXT, Page, Reply};
use crate::clean::{self, Cleaner};
use crate::error::{Error, Result};
use crate::record::council::Closed;
use crate::store::{Json, Snapshot, Sql, Tx};
use crate::text::{excerpt, quoted};

/// How long a run waits for its caller.
const PATIENCE: Duration = Duration::from_hours(7 * 24);
const MAX_TEXT_KEPT: usize = 100 << 10;
const MAX_NOTES: usize = 100;

/// Keeps what a run needs to go on, in place of what was kept before.
pub fn hold(tx: &Tx, run: &Run, question: &str, state: &impl Serialize) -> Result<()> {
    let row = (run.subject, scrubbed(question), serde_json::to_string(state)?, tx.now());
    tx.run("REPLACE INTO council_sessions VALUES (?, ?, ?, NULL, ?)", row)?;
    expire(tx)
}

/// Nothing once the run has ended, or if it is of another tool.
pub fn held<T: DeserializeOwned>(db: &Connection, run: &Run) -> Result<Option<T>> {
    let sql = "SELECT state FROM council_sessions WHERE subject = ? AND state NOT NULL";
    Ok(db.lookup::<String>(sql, [run.subject])?.and_then(|state| serde_json::from_str(&state).ok()))
}

fn expire(tx: &Tx) -> Result<()> {
    let sql = format!(
        "SELECT {COLUMNS} FROM council_sessions JOIN decisions d USING (subject) WHERE state NOT NULL AND updated_at + ? < ?"
    );
    for decision in tx.all(&sql, (PATIENCE.as_millis() as i64, tx.now()), Decision::from_row)? {
        let run = Run::from(decision);
        run.close(tx, &Caller::Local, &Closed { status: "unresolved".into(), ..Closed::default() })?;
        tx.run("DELETE FROM council_sessions WHERE subject = ?", [run.subject])?;
    }
    Ok(())
}

/// Drops what was held of a run that has ended, and with `sessions.persist` keeps `record`: an object
/// with `tool`, `question` and `opinions`, whose `text`s need `sessions.captureText`. Says whether it was kept.
pub fn finish(tx: &Tx, settings: &Settings, run: &Run, record: Option<Value>) -> Result<bool> {
    tx.run("DELETE FROM council_sessions WHERE subject = ?", [run.subject])?;
    expire(tx)?;
    let Some(fields) = record.filter(|_| settings.persist) else { return Ok(false) };
    let mut record =
        json!({"id": run.id, "parentId": null, "schemaVersion": 1, "createdAt": tx.now(), "annotations": []});
    fields.as_object().into_iter().flatten().for_each(|(name, value)| record[name] = value.clone());
    for opinion in record["opinions"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        let text = opinion.shift_remove("text").filter(|_| settings.capture_text);
        opinion.extend(
            text.as_ref().and_then(Value::as_str).map(|text| ("text".into(), Cleaner::default().text(text).into())),
        );
    }
    scrub(&mut record);
    let row = (run.subject, record["question"].as_str().unwrap_or_default(), record.to_string(), tx.now());
    tx.run("INSERT INTO council_sessions VALUES (?, ?, NULL, ?, ?)", row)?;
    prune(tx, settings, run).map(|()| true)
}

/// `maxRecords` is for each caller, or one key could push out the records of all others.
fn prune(tx: &Tx, settings: &Settings, newest: &Run) -> Result<()> {
    let sql = "DELETE FROM council_sessions WHERE record NOT NULL AND (updated_at + :age < :now OR subject IN (
               SELECT subject FROM council_sessions JOIN decisions USING (subject) WHERE record NOT NULL
               AND creator IS (SELECT creator FROM decisions WHERE subject = :newest)
               ORDER BY subject DESC LIMIT -1 OFFSET :most))";
    let (age, most) = (settings.max_age.map(|age| age.as_millis() as i64), settings.max_records.unwrap_or(u32::MAX));
    tx.run(sql, named_params! {":age": age, ":now": tx.now(), ":newest": newest.subject, ":most": most}).map(drop)
}

fn scrubbed(text: &str) -> String {
    excerpt(&clean::without_secrets(text), MAX_TEXT_KEPT)
}

fn scrub(value: &mut Value) {
    match value {
        Value::String(text) => *text = scrubbed(text),
        Value::Array(items) => items.iter_mut().for_each(scrub),
        Value::Object(fields) => fields.values_mut().for_each(scrub),
        _ => {}
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct List {
    /// Words of the question
    #[schemars(length(max = 500))]
    query: Option<String>,
    #[serde(flatten)]
    page: Page,
}

pub fn list(db: &Snapshot, caller: &Caller, List { query, page }: List) -> Result<Reply> {
    let matching = format!(
        "FROM decisions d LEFT JOIN council_sessions USING (subject) WHERE kind = 'council' AND {}
         AND (?1 IS NULL OR instr(lower(question), lower(?1)))",
        access::listed(caller)
    );
    let window = page.within(20, 500, db.value(&format!("SELECT count(*) {matching}"), [&query])?);
    let sql = format!(
        "SELECT {COLUMNS}, question, state ->> 'status' AS step {matching} ORDER BY subject DESC LIMIT ?2 OFFSET ?3"
    );
    let sessions = db.all(&sql, (&query, window.limit, window.offset), |row| {
        let (run, question) = (Decision::from_row(row)?, row.get::<_, Option<String>>("question")?);
        let status = row.get::<_, Option<String>>("step")?.unwrap_or(run.status);
        let question = question.map(|question| excerpt(&question, 300));
        Ok(json!({"sessionId": run.id, "tool": run.title, "question": question, "status": status, "createdAt": run.created_at}))
    })?;
    Ok(Reply::list(sessions)?.paged(window))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Which {
    session_id: String,
}

fn stored(db: &Connection, caller: &Caller, id: &str, persist: bool) -> Result<(Run, Value)> {
    let sql = "SELECT record FROM council_sessions WHERE subject = ? AND record NOT NULL";
    let run = Run::find(db, caller, id).ok();
    let record = run.as_ref().map(|run| db.lookup::<Json<Value>>(sql, [run.subject])).transpose()?.flatten();
    run.zip(record.map(|Json(record)| record)).ok_or_else(|| {
        let (message, remedy) = if persist {
            (
                format!("session not found: {}", quoted(id)),
                "`session-list` shows the runs; one in progress has no record yet.",
            )
        } else {
            (
                "session persistence is disabled".to_owned(),
                "Set `sessions.persist` in the configuration to keep later runs.",
            )
        };
        Error::new("session_not_found", &message, remedy).known_as(&message, json!({}))
    })
}

pub async fn get(call: Call, Which { session_id }: Which) -> Result<Reply> {
    let persist = Settings::of(&call.app).persist;
    let (_, session) = call.read(move |db, caller| stored(db, caller, &session_id, persist)).await?;
    Reply::object(json!({"session": session}))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Annotate {
    session_id: String,
    #[schemars(length(max = MAX_TEXT))]
    note: String,
}

pub async fn annotate(call: Call, Annotate { session_id, note }: Annotate) -> Result<Reply> {
    let persist = Settings::of(&call.app).persist;
    call.write(move |tx, caller| {
        let (run, mut session) = stored(tx, caller, &session_id, persist)?;
        let notes = session["annotations"].as_array_mut().filter(|notes| notes.len() < MAX_NOTES);
        let notes =
            notes.ok_or_else(|| Error::limit(format_args!("{MAX_NOTES} notes on one session"), "Revisit it."))?;
        notes.push(json!({"note": scrubbed(&note), "at": tx.now()}));
        tx.run("UPDATE council_sessions SET record = ? WHERE subject = ?", (session.to_string(), run.subject))?;
        Reply::object(json!({"session": session}))
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revisit {
    session_id: String,
    cwd: Option<String>,
}

pub async fn revisit(call: Call, Revisit { session_id, cwd }: Revisit) -> Result<Reply> {
    let persist = Settings::of(&call.app).persist;
    let (parent, mut again) = call.read(move |db, caller| stored(db, caller, &session_id, persist)).await?;
    (again["prompt"], again["cwd"]) = (again["question"].take(), cwd.into());
    let result = match again["tool"].as_str() {
        Some("ask-all") => asking::ask_afresh(call.clone(), serde_json::from_value(again)?).await?,
        _ => review::consensus(call.clone(), serde_json::from_value(again)?).await?,
    }
    .into_value();
    let (child, parent_id) = (result["receipt_id"].as_str().unwrap_or_default().to_owned(), parent.id.clone());
    call.write(move |tx, caller| {
        let sql = "UPDATE council_sessions SET record = json_set(record, '$.parentId', ?) WHERE subject = ?";
        tx.run(sql, (parent_id, Run::find(tx, caller, &child)?.subject))
    })
    .await?;
    Ok(Reply::object(result)?.with("parentId", parent.id))
}
