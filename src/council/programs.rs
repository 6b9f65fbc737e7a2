//! Members that are programs on this machine.

use super::files::Material;
use super::member::Trouble;
use crate::app::App;
use crate::llm::Request;

/// The names of the members that are programs, in the panel's order.
pub const NAMES: [&str; 2] = ["codex", "gemini"];

#[derive(Clone)]
pub struct Program {
    pub model: String,
}

pub struct Ran {
    pub text: Result<String, Trouble>,
    pub workspace_mutated: bool,
}

impl Program {
    /// The program behind one of `NAMES`, or why it cannot be started.
    pub fn find(_app: &App, _name: &str) -> Result<Self, Trouble> {
        Err(Trouble::new("not-found", "its program is not installed"))
    }

    /// How many bytes of prompt it takes.
    pub fn room(&self) -> usize {
        100_000
    }

    /// Dropping the future ends the program.
    pub async fn run(&self, _request: &Request, _material: &Material) -> Ran {
        Ran { text: Err(Trouble::new("not-found", "its program is not installed")), workspace_mutated: false }
    }
}
