//! The tool `analyze`.

use super::tool::{Action, Audience, Effect, Tool};
use crate::assembly::analysis;

pub fn tool() -> Tool {
    Tool::new(
        "analyze",
        "Find a deliberation's opinion groups, cruxes (what divides them), consensus and bridging statements.",
        vec![
            Action::task("run", "ends the round. With wait_seconds it returns the result", analysis::run),
            Action::task("get_result", "the analysis, or status pending, failed or not_started", analysis::get_result)
                .open_to(Audience::Everyone)
                .effect(Effect::Reads),
            Action::write("cancel", "stops a run and reopens the round", analysis::cancel),
        ],
    )
}
