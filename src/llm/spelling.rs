//! Reads the configuration file's values as people type them.

use serde_json::Value;

const FIELDS: [&str; 11] = [
    "apiBase",
    "apiKeyEnv",
    "api",
    "context",
    "maxTokens",
    "parallel",
    "timeout",
    "temperature",
    "reasoningEffort",
    "price",
    "fallbackModel",
];
const NUMBERS: [&str; 18] = [
    "version",
    "maxFanout",
    "timeout",
    "context",
    "maxTokens",
    "parallel",
    "temperature",
    "input",
    "output",
    "maxRounds",
    "maxWallMs",
    "maxRecords",
    "maxAgeDays",
    "maxFiles",
    "credits",
    "sonnet",
    "opus",
    "haiku",
];

/// `"3"` and `3.0` become 3, and names lose stray spaces. What is still wrong is left for its reader to refuse.
pub fn tidied(document: &Value) -> Value {
    let Some(fields) = document.as_object() else { return document.clone() };
    let tidy = |name: &str, value: &Value| match (name, value.as_str().map(str::trim)) {
        ("provider" | "api" | "reasoningEffort", Some(word)) => word.to_lowercase().into(),
        ("model" | "fallbackModel" | "apiKeyEnv", Some(word)) => word.into(),
        _ => number(value).filter(|_| NUMBERS.contains(&name)).unwrap_or_else(|| tidied(value)),
    };
    fields.iter().map(|(name, value)| (name.clone(), tidy(name, value))).collect()
}

/// A record's fields that are a slip away from one of ours, each with that one. Any other field may be
/// meant for another program that reads the file.
pub fn slips(record: &Value) -> impl Iterator<Item = (&str, &str)> {
    let written = record.as_object().into_iter().flat_map(|fields| fields.keys());
    written.filter(|field| !FIELDS.contains(&field.as_str())).filter_map(|field| {
        let is_near = |known: &&str| strsim::osa_distance(&field.to_lowercase(), &known.to_lowercase()) <= 1;
        Some((field.as_str(), FIELDS.into_iter().find(is_near)?))
    })
}

fn number(value: &Value) -> Option<Value> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())?;
    let whole = number as u32;
    Some(if f64::from(whole) == number { whole.into() } else { number.into() })
}
