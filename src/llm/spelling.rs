//! Reads the configuration file's values as people type them.

use serde_json::Value;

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

fn number(value: &Value) -> Option<Value> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())?;
    let whole = number as u32;
    Some(if f64::from(whole) == number { whole.into() } else { number.into() })
}
