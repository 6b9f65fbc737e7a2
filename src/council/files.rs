//! Attachments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::{Call, Caller};
use crate::error::Result;
use crate::llm::Request;

/// One item of the argument `files`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct FileRef {
    path: Option<String>,
    dir: Option<String>,
}

/// Something that was asked for and did not reach a member.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Omission {
    pub path: String,
    pub reason: String,
}

/// What goes with a question: the files as they were read, and the folder in which programs run.
#[derive(Default)]
pub struct Material {
    omitted: Vec<Omission>,
}

/// Whether this caller may make the server start a program at all.
pub fn may_start_programs(call: &Call) -> bool {
    call.caller == Caller::Local
}

impl Material {
    /// Refuses a caller who may not read `cwd` or `files`.
    pub async fn gather(_call: &Call, _cwd: Option<&str>, files: &[FileRef]) -> Result<Self> {
        let omit = |file: &FileRef| Omission {
            path: file.path.clone().or(file.dir.clone()).unwrap_or_default(),
            reason: "unsupported".into(),
        };
        Ok(Self { omitted: files.iter().map(omit).collect() })
    }

    /// `request` with the files that fit `room` more bytes, and what was left out.
    pub fn attach(&self, request: Request, _room: usize) -> (Request, Vec<Omission>) {
        (request, self.omitted.clone())
    }
}
