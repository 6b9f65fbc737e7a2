//! Reads and changes gemotd's part of a host's file, and nothing else in it.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toml_edit::{DocumentMut, Item, Table};

const SERVER: &str = "gemotd";

/// The error says why the file cannot be edited.
type Edit<T> = Result<T, String>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// The part is the file's text.
    Whole,
    /// The part is one server in the object of this name.
    Json(String),
    /// The part is one server in the table of this name.
    Toml(String),
}

impl Format {
    pub fn get(&self, text: &str) -> Edit<Option<Value>> {
        Ok(match self {
            Self::Whole => Some(text.into()),
            Self::Json(key) => json_object(&without_comments(text))?.get(key).and_then(|it| it.get(SERVER)).cloned(),
            Self::Toml(key) => toml_document(text)?.get(key).and_then(|it| it.get(SERVER)).map(from_toml),
        })
    }

    /// Fields that the user added to the entry stay.
    pub fn put(&self, text: &str, content: &Value) -> Edit<String> {
        let fields = content.as_object().cloned().unwrap_or_default();
        match self {
            Self::Whole => Ok(content.as_str().unwrap_or_default().to_owned()),
            Self::Json(key) => edit_json(text, key, |servers| {
                servers.entry(SERVER).or_insert(json!({})).as_object_mut().map(|entry| entry.extend(fields))
            }),
            Self::Toml(key) => edit_toml(text, key, |servers| {
                let entry = servers.entry(SERVER).or_insert(toml_edit::table()).as_table_like_mut()?;
                for (name, value) in &fields {
                    // JSON's strings, whole numbers and lists of them are written the same way in TOML.
                    entry.insert(name, Item::Value(value.to_string().parse().ok()?));
                }
                Some(())
            }),
        }
    }

    /// The file without the part, unless the part was all of it.
    pub fn remove(&self, text: &str) -> Edit<Option<String>> {
        match self {
            Self::Whole => Ok(None),
            Self::Json(key) => edit_json(text, key, |servers| servers.shift_remove(SERVER).map(drop)).map(Some),
            Self::Toml(key) => edit_toml(text, key, |servers| servers.remove(SERVER).map(drop)).map(Some),
        }
    }
}

fn json_object(text: &str) -> Edit<Map<String, Value>> {
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    // The parser's own words could quote a secret.
    serde_json::from_str(text).map_err(|error| format!("it is not a JSON object (line {})", error.line()))
}

/// Also without the trailing commas that such files may have.
fn without_comments(text: &str) -> String {
    static PASSES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"//[^\n]*|/\*(?s:.*?)\*/|\x{feff}", r",(\s*[\]}])"]
            .map(|dropped| Regex::new(&format!(r#"("(?:\\.|[^"\\])*")|{dropped}"#)).expect("the pattern is valid"))
    });
    PASSES.iter().fold(text.to_owned(), |text, pass| pass.replace_all(&text, "${1}${2}").into_owned())
}

fn edit_json(text: &str, key: &str, change: impl FnOnce(&mut Map<String, Value>) -> Option<()>) -> Edit<String> {
    let mut document = json_object(text).map_err(|_| "it is not plain JSON, and its comments would be lost")?;
    let servers = document.entry(key).or_insert(json!({})).as_object_mut();
    servers.and_then(change).ok_or_else(|| format!("its `{key}` is not an object of servers"))?;
    Ok(format!("{:#}\n", Value::Object(document)))
}

fn toml_document(text: &str) -> Edit<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| format!("it is not TOML ({})", error.message()))
}

fn edit_toml(text: &str, key: &str, change: impl FnOnce(&mut Table) -> Option<()>) -> Edit<String> {
    let mut document = toml_document(text)?;
    let mut headless = Table::new();
    headless.set_implicit(true);
    let servers = document.entry(key).or_insert(Item::Table(headless)).as_table_mut();
    servers.and_then(change).ok_or_else(|| format!("its `{key}` is not a section of servers"))?;
    let edited = document.to_string();
    Ok(if text.contains("\r\n") { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited })
}

/// Knows only the types that an entry of ours has.
fn from_toml(item: &Item) -> Value {
    if let Some(table) = item.as_table_like() {
        table.iter().map(|(name, item)| (name, from_toml(item))).collect()
    } else if let Some(list) = item.as_array() {
        list.iter().map(|value| json!(value.as_str())).collect()
    } else {
        item.as_str().map_or(json!(item.as_integer()), Value::from)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_path_is_read_back_and_removed_without_a_trace(path in r#"([/*",\\\]}' \n]|\PC){0,20}"#) {
            let entry = json!({"command": path, "args": ["serve", path], "timeout": 9});
            let files = [
                (Format::Json("mcp".into()), format!("{:#}\n", json!({"mcp": {"other": path}, "z": 1.50}))),
                (Format::Toml("mcp".into()), "# Mine\n[mcp.other] # too\ncommand = 'x'\n".to_owned()),
            ];
            for (format, before) in files {
                let after = format.put(&before, &entry).unwrap();
                prop_assert_eq!(format.get(&after), Ok(Some(entry.clone())));
                prop_assert_eq!(format.remove(&after), Ok(Some(before)));
            }
        }
    }
}
