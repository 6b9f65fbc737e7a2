//! The tool `coordinate`.

use super::tool::{Action, Tool};
use crate::coordination::{delegation, invitation};

pub fn tool() -> Tool {
    Tool::new(
        "coordinate",
        "Bring agents into a deliberation, and delegate votes.",
        vec![
            Action::write("delegate", "to_agent's votes count where from_agent cast none", delegation::delegate),
            Action::write("revoke_delegation", "ends it", delegation::revoke),
            Action::write("invite", "when private, only the creator may", invitation::invite),
        ],
    )
}
