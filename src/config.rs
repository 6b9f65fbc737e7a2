//! Settings from the environment. Nothing is ever read from the working folder, so that a cloned
//! repository cannot redirect keys.

use std::path::PathBuf;

use zeroize::Zeroizing;

use crate::error::{Error, Result};

pub type Secret = Zeroizing<String>;

#[derive(Debug, Clone, PartialEq)]
pub enum Location {
    File(PathBuf),
    Memory,
}

pub struct Config {
    pub location: Location,
    pub data_key: Option<Secret>,
    pub api_secret: Option<Secret>,
}

impl Config {
    /// `db` is the `--db` flag, which beats the environment.
    pub fn load(db: Option<PathBuf>) -> Result<Self> {
        let location = match db.or_else(|| variable("GEMOT_DB").map(PathBuf::from)) {
            Some(path) if path.as_os_str() == ":memory:" => Location::Memory,
            Some(path) => Location::File(path),
            None => Location::File(default_database()?),
        };
        Ok(Self {
            location,
            data_key: secret("GEMOT_DATA_KEY").or_else(|| secret("QUORUM_DATA_KEY")),
            api_secret: secret("GEMOT_API_SECRET"),
        })
    }
}

/// A variable's value; a blank one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

fn secret(name: &str) -> Option<Secret> {
    variable(name).map(Zeroizing::new)
}

fn default_database() -> Result<PathBuf> {
    let folders = directories::BaseDirs::new().ok_or_else(|| {
        Error::new(
            "no_data_folder",
            "this user has no home folder to keep the database in",
            "Name a file with --db or GEMOT_DB.",
        )
    })?;
    Ok(folders.data_dir().join("gemotd").join("gemotd.db"))
}
