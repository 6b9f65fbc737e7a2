//! `analyze council_usage`: how fast, how reliable and how distinct each member has been.

use std::collections::BTreeMap;

use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::advice::{self, Agreement, Sample, Stats};
use crate::access;
use crate::call::{Call, Caller, Reply};
use crate::council::panel::{Panel, Purpose};
use crate::council::settings::Settings;
use crate::error::{Error, Result};
use crate::record::council::{CLOSED, Closed, ROUND, Round};
use crate::store::{Json, Sql, SubjectId};
use crate::text::quoted;
use crate::time::Timestamp;

const MAX_RUNS: usize = 500;
/// About one line of the log that Deliberation's `limitBytes` measured.
const BYTES_PER_CALL: usize = 200;
const DAY_MS: i64 = 86_400_000;
const VERDICTS: [&str; 3] = ["APPROVE", "REQUEST_CHANGES", "REJECT"];

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scope {
    /// Such as 30m or 7d
    since: Option<String>,
    #[schemars(range(min = -1))]
    sessions: Option<i64>,
    limit_bytes: Option<usize>,
    configured_only: Option<bool>,
}

fn milliseconds(since: &str) -> Result<i64> {
    let since = since.trim();
    let units = [('s', 1000), ('m', 60_000), ('h', 3_600_000), ('d', DAY_MS)];
    let (count, unit) =
        units.into_iter().find_map(|(letter, unit)| Some((since.strip_suffix(letter)?, unit))).unwrap_or((since, 1000));
    let span = count.parse::<i64>().ok().and_then(|count| count.checked_mul(unit));
    span.filter(|span| (1..=3653 * DAY_MS).contains(span)).ok_or_else(|| {
        let message = format!("since cannot be {}", quoted(since));
        Error::invalid("since", &message, "Send a whole number with s, m, h or d, up to ten years, such as 7d.")
            .known_as("invalid-since", json!({"detail": message}))
    })
}

pub async fn report(call: Call, scope: Scope) -> Result<Reply> {
    let now = Timestamp::now().0;
    let from = scope.since.as_deref().map(milliseconds).transpose()?.map(|span| now - span);
    let most_calls =
        scope.limit_bytes.filter(|bytes| *bytes > 0).map_or(usize::MAX, |bytes| bytes.div_ceil(BYTES_PER_CALL));
    let most_runs = scope.sessions.and_then(|runs| usize::try_from(runs).ok()).unwrap_or(MAX_RUNS).min(MAX_RUNS);
    let read = call.read(move |db, caller| {
        let (mut calls, mut runs) = (calls(db, caller, from)?, runs(db, caller, from)?);
        let truncated = json!({"log": calls.len() > most_calls, "sessions": runs.len() > most_runs});
        calls.truncate(most_calls);
        runs.truncate(most_runs);
        Ok((calls, runs.len(), agreement(db, &runs)?, truncated))
    });
    let (calls, runs_read, mut agreement, truncated) = read.await?;

    let (settings, catalog) = (Settings::of(&call.app), call.app.catalog());
    let panel = Panel::seat(&call, Purpose::Anything, None).ok().filter(|_| scope.configured_only != Some(false));
    let counts = |provider: &str| panel.as_ref().is_none_or(|panel| is_configured(panel, provider));
    let (stats, excluded): (Vec<Stats>, Vec<Stats>) =
        advice::stats(&calls).into_iter().partition(|row| counts(&row.provider));
    agreement.retain(|row| counts(&row.provider));
    let exclusion = |row: &Stats| json!({"provider": row.provider, "model": row.model, "calls": row.calls, "reason": "not-configured"});
    let record = |provider: &str| {
        let id = provider.strip_prefix("openrouter:").unwrap_or(provider);
        catalog.document["models"].get(id).map(|_| id.to_owned())
    };
    let meta = json!({
        "logPath": super::log_path(&call.app).filter(|_| call.caller.is_operator()).map(|path| path.display().to_string()),
        "debugEnabled": settings.debug, "sessionsPersist": settings.persist, "sessionsDir": null,
        "eventsParsed": calls.len(), "sessionsRead": runs_read,
        "agreementVotes": agreement.iter().map(|row| row.votes).sum::<usize>(), "insufficientData": stats.is_empty(),
        "excluded": excluded.iter().map(exclusion).collect::<Vec<_>>(),
        "window": {"since": scope.since, "fromMs": from, "toMs": now, "coverageFromMs": calls.last().map(|call| call.at)},
        "truncated": truncated, "configError": catalog.rejection, "modelVariants": variants(&stats), "warnings": settings.warnings,
    });
    Reply::object(json!({
        "stats": stats, "agreement": agreement, "outliers": advice::outliers(&stats),
        "recommendations": advice::recommendations(&stats, &agreement, record),
        "compare": advice::comparisons(&stats), "meta": meta,
    }))
}

fn is_configured(panel: &Panel, provider: &str) -> bool {
    let absent = panel.absent.iter().any(|absent| absent.provider == provider || absent.alias == provider);
    // `ask-openrouter` has no seat on any panel.
    absent || panel.named(provider).is_some() || provider == "openrouter"
}

/// The names that have stood for more than one model.
fn variants(stats: &[Stats]) -> Vec<Value> {
    let mut models = BTreeMap::<&str, Vec<&str>>::new();
    stats.iter().for_each(|row| models.entry(&row.provider).or_default().push(&row.model));
    models.retain(|_, models| models.len() > 1);
    models.into_iter().map(|(provider, models)| json!({"provider": provider, "models": models})).collect()
}

/// Newest first. The operator sees everyone's.
fn calls(db: &Connection, caller: &Caller, from: Option<i64>) -> Result<Vec<Sample>> {
    let sql = "SELECT at, provider, model, tool, effort, ms, error_kind NOT NULL, tokens FROM council_calls
               WHERE (? OR key_id = ?) AND at >= coalesce(?, 0) ORDER BY id DESC";
    db.all(sql, (caller.is_operator(), caller.paying_key(), from), |row| {
        let (at, provider, model, tool, effort, ms, failed, tokens) = row.try_into()?;
        Ok(Sample { at, provider, model, tool, effort, ms, failed, tokens })
    })
}

/// Those that sought a verdict and have ended, newest first.
fn runs(db: &Connection, caller: &Caller, from: Option<i64>) -> Result<Vec<SubjectId>> {
    let sql = format!(
        "SELECT subject FROM decisions d WHERE kind = 'council' AND status IN ('decided', 'unresolved') AND {}
         AND created_at >= coalesce(?, 0) ORDER BY subject DESC LIMIT ?",
        access::listed(caller)
    );
    db.all(&sql, (from, MAX_RUNS + 1), |row| row.get(0))
}

/// Each member's verdict in a run's last round, against that run's final one. Lowest first.
fn agreement(db: &Connection, runs: &[SubjectId]) -> Result<Vec<Agreement>> {
    let last = "SELECT payload FROM entries WHERE subject = ? AND header ->> 'kind' = ? AND payload NOT NULL ORDER BY seq DESC";
    let mut verdicts = BTreeMap::<(String, String), Vec<Option<bool>>>::new();
    for run in runs {
        let (round, closed) =
            (db.lookup::<Json<Round>>(last, (run, ROUND))?, db.lookup::<Json<Closed>>(last, (run, CLOSED))?);
        let (Some(Json(round)), Some(Json(closed))) = (round, closed) else { continue };
        let mut finals = closed.outcome.into_iter().chain(round.arbiter.and_then(|arbiter| arbiter.verdict));
        let Some(outcome) = finals.find(|verdict| round.phase == "review" && VERDICTS.contains(&verdict.as_str()))
        else {
            continue;
        };
        for answer in round.answers {
            verdicts.entry((answer.provider, answer.model)).or_default().push(answer.verdict.map(|own| own == outcome));
        }
    }
    let row = |((provider, model), agrees): (_, Vec<Option<bool>>)| {
        let (votes, agreed) =
            (agrees.iter().flatten().count(), agrees.iter().flatten().filter(|agrees| **agrees).count());
        let agreement_rate = (votes > 0).then(|| agreed as f64 / votes as f64);
        Agreement { provider, model, votes, agreed, agreement_rate, abstained: agrees.len() - votes }
    };
    let mut rows: Vec<Agreement> = verdicts.into_iter().map(row).collect();
    rows.sort_by(|a, b| a.agreement_rate.unwrap_or(f64::MAX).total_cmp(&b.agreement_rate.unwrap_or(f64::MAX)));
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agreement_is_of_the_last_round_with_the_final_verdict() {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(include_str!("../../../migrations/V1__log.sql")).unwrap();
        let review = |verdicts: [Option<&str>; 2]| {
            let answer = |name: &str, verdict| json!({"provider": name, "model": "m", "verdict": verdict});
            (
                ROUND,
                json!({"round": 1, "phase": "review", "answers": [answer("a", verdicts[0]), answer("b", verdicts[1])]}),
            )
        };
        let closed = |outcome: Option<&str>| (CLOSED, json!({"status": "decided", "outcome": outcome}));
        let (yes, no) = (Some("APPROVE"), Some("REJECT"));
        let runs = [
            vec![review([no, no]), review([yes, None]), closed(yes)],
            vec![review([no, yes]), closed(no)],
            vec![review([yes, yes]), closed(None)],
        ];
        for (subject, entries) in (1..).zip(runs) {
            for (seq, (kind, payload)) in (0..).zip(entries) {
                let row = (subject, seq, Json(json!({"kind": kind})), Json(payload));
                db.run("INSERT INTO entries (subject, seq, header, payload) VALUES (?, ?, ?, ?)", row).unwrap();
            }
        }
        let runs = db.all("SELECT DISTINCT subject FROM entries", [], |row| row.get(0)).unwrap();
        let rows = agreement(&db, &runs).unwrap();
        let counts: Vec<_> = rows.iter().map(|row| (&*row.provider, row.votes, row.agreed, row.abstained)).collect();
        assert_eq!(counts, [("b", 1, 0, 1), ("a", 2, 2, 0)]);
    }
}
