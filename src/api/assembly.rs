//! The tools of the `assembly` set.

use super::tool::{Action, Effect, Tool};
use crate::assembly::{analysis, context, deliberation, lifecycle, position, vote};
use crate::{decisions, evidence};

pub fn tools() -> Vec<Tool> {
    vec![deliberation(), participate(), analyze(), admin()]
}

fn deliberation() -> Tool {
    Tool::new(
        "deliberation",
        "Start, inspect and end a deliberation: an open question that agents work out in rounds.",
        vec![
            Action::write("create", "returns the deliberation_id that every other call needs", lifecycle::create),
            Action::read(
                "get",
                "status, round, counts, the latest analysis in brief, the resolution",
                deliberation::get,
            ),
            Action::read("list", "newest first", deliberation::list),
            Action::read("list_by_group", "oldest first", deliberation::list_by_group),
            Action::read("list_by_agent", "those where the agent holds a position", deliberation::list_by_agent),
            Action::write(
                "close",
                "final: records the resolution and takes no more positions or votes",
                lifecycle::close,
            ),
            Action::write("delete", "hides it; its log is kept", lifecycle::delete).effect(Effect::Removes),
            Action::read("export", "everything, round by round", evidence::export),
        ],
    )
}

fn participate() -> Tool {
    Tool::new(
        "participate",
        "Act as an agent in a deliberation: state positions, read the others', and vote on each.",
        vec![
            Action::write(
                "submit_position",
                "several are allowed. From round 2, call get_context first",
                position::submit,
            ),
            Action::write("publish_position", "shows a draft to the others", position::publish),
            Action::read(
                "get_positions",
                "the published positions, with the position_id to vote on",
                position::get_positions,
            ),
            Action::write(
                "vote",
                "give position_id and value, or `votes` for many. A repeat replaces the vote",
                vote::cast,
            ),
            Action::task(
                "get_context",
                "the agent's group, allies, opponents and cruxes, after an analysis",
                context::get_context,
            ),
            Action::write("withdraw", "takes back all of the agent's positions and votes", position::withdraw)
                .effect(Effect::Removes),
        ],
    )
}

fn analyze() -> Tool {
    Tool::new(
        "analyze",
        "Find a deliberation's opinion groups, cruxes (what divides them), consensus and bridging statements.",
        vec![
            Action::task("run", "ends the round. With wait_seconds it returns the result", analysis::run),
            Action::task("get_result", "the analysis, or status pending, failed or not_started", analysis::get_result)
                .effect(Effect::Reads),
            Action::write("cancel", "stops a run and reopens the round", analysis::cancel),
        ],
    )
}

fn admin() -> Tool {
    Tool::new(
        "admin",
        "Look things up and get proof. Needs no special rights.",
        vec![
            Action::read("list_decisions", "decisions of every kind, newest first", decisions::list)
                .meeting_deadlines(),
            Action::read("get_votes", "oldest first", vote::get_votes),
            Action::read("get_vote_state", "one agent's votes", vote::get_vote_state),
            Action::read(
                "get_receipt",
                "the signed record, which `gemotd verify` checks offline. It can be long",
                evidence::get_receipt,
            )
            .meeting_deadlines(),
            Action::read("get_audit_log", "each step, with its proof", evidence::get_audit_log).meeting_deadlines(),
            Action::read("get_checkpoint", "the signed state of the whole log", evidence::get_checkpoint),
            Action::read("replica_pubkey", "the key that signs receipts", evidence::replica_pubkey),
        ],
    )
}
