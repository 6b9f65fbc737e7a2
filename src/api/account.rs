//! The `account` tool, which only a metered server has.

use super::tool::{Action, Audience, Tool};
use crate::billing::x402;

pub const TOOL: &str = "account";

pub fn tool() -> Tool {
    let buy = Action::task("buy_credits", "pays in USDC, by x402", x402::buy).open_to(Audience::Known);
    Tool::new(TOOL, "Your API key's credits, on a metered server.", vec![buy])
}
