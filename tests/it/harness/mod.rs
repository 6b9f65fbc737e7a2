//! Runs gemotd as a user would, but with a cleared environment and a scratch home.

mod client;
pub mod models;
mod room;
pub mod stand_in;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tempfile::TempDir;

pub use client::{Client, HttpClient, HttpServer, StdioServer};
pub use room::Room;

/// A machine of its own, with one database.
pub struct Home {
    folder: TempDir,
    variables: Vec<(String, String)>,
    /// The most that each of its processes may allocate.
    pub mebibytes: Option<u64>,
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, 0, "{self:?}");
        self
    }

    /// The error that a failed `--json` run printed.
    #[track_caller]
    pub fn error(&self) -> Value {
        assert_eq!(self.code, 1, "{self:?}");
        self.json()["error"].take()
    }
}

impl Home {
    pub fn new() -> Self {
        let home = Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new(), mebibytes: None };
        let database = home.file("gemotd.db");
        home.with("GEMOT_DB", &database)
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn file(&self, name: &str) -> String {
        self.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::create_dir_all(self.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(self.file(name), contents).unwrap();
        self.file(name)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let gemotd = env!("CARGO_BIN_EXE_gemotd");
        let mut command = Command::new(self.mebibytes.map_or(gemotd, |_| "/bin/sh"));
        if let Some(mebibytes) = self.mebibytes {
            command.args(["-c", &format!(r#"ulimit -d {} && exec "$0" "$@""#, mebibytes << 10), gemotd]);
        }
        command.args(arguments).env_clear().env("HOME", self.path()).env("GEMOT_OFFLINE", "1");
        command.envs(self.variables.iter().cloned()).current_dir(self.path()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    pub fn stdio(&self) -> StdioServer {
        StdioServer::start(self.command(&["serve"]))
    }

    pub fn stdio_with_all_tools(&self) -> StdioServer {
        StdioServer::start(self.command(&["serve", "--tools", "all"]))
    }

    pub fn http(&self, flags: &[&str]) -> HttpServer {
        HttpServer::start(self.command(&[&["http", "--addr", "127.0.0.1:0"], flags].concat()))
    }

    /// Makes an API key. Its agents' ids start with `key_id(key)`.
    pub fn api_key(&self, label: &str) -> String {
        self.run(&["admin", "create-api-key", "--email", label]).succeeds().stdout.trim().to_owned()
    }

    /// The file, opened behind gemotd's back.
    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.file("gemotd.db")).unwrap()
    }

    #[track_caller]
    pub fn audit(&self) -> Value {
        self.run(&["audit", "--json"]).succeeds().json()
    }

    pub fn receipt(&self, id: &str) -> Value {
        self.run(&["receipt", id]).succeeds().json()
    }

    pub fn verify(&self, receipt: &Value, flags: &[&str]) -> Run {
        self.run(&[&["verify", "--json", &self.write("receipt.json", receipt.to_string())], flags].concat())
    }
}

pub fn public_data(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("GEMOT_TEST_DATA").expect("GEMOT_TEST_DATA is set")).join(name)
}

pub fn seeded(cases: u32) -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::with_cases(cases) }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

/// One field of each item of a list.
#[track_caller]
pub fn column(list: &Value, field: &str) -> Value {
    items(list).iter().map(|item| item[field].clone()).collect()
}

/// `base` with the fields of `more` added.
pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub fn key_id(key: &str) -> String {
    hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(key)[..8])
}
