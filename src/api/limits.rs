//! The limits on a request, which are the same on every transport.

use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::error::{Error, Result};

pub const MAX_REQUEST_BYTES: usize = 4 << 20;
pub const MAX_BATCH: usize = 100;
pub const MAX_IN_FLIGHT: usize = 100;
const MAX_NESTING: usize = 64;
/// Four MiB of `0,` would take 580 MB to parse.
const MAX_VALUES: usize = 250_000;

pub fn too_large() -> Error {
    Error::limit("4 MiB for one request", "Send the content in several calls.")
}

fn too_deep() -> Error {
    Error::limit(format_args!("{MAX_NESTING} levels of JSON nesting"), "Flatten the value.")
}

/// Checks a request's size and nesting, before any parser spends memory or stack on it.
pub fn check_text(json: &[u8]) -> Result<()> {
    if json.len() > MAX_REQUEST_BYTES {
        return Err(too_large());
    }
    let (mut depth, mut values, mut in_string, mut escaped) = (0_usize, 0, false, false);
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'[' | b'{' if depth == MAX_NESTING => return Err(too_deep()),
            b',' | b'[' | b'{' if values == MAX_VALUES => {
                return Err(Error::limit("250,000 JSON values in one request", "Send them in several calls."));
            }
            b',' => values += 1,
            b'[' | b'{' => (depth, values) = (depth + 1, values + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// Waits until there is memory to parse the request. A parsed value takes a hundred times the room
/// of its text, so the requests under way share a budget of values; small ones need none of it.
pub async fn room_for(json: &[u8]) -> Option<SemaphorePermit<'static>> {
    const SHARES: usize = 100;
    const VALUES_A_SHARE: usize = 10_000;
    static BUDGET: Semaphore = Semaphore::const_new(SHARES);
    let values = json.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
    match (values / VALUES_A_SHARE).min(SHARES) {
        0 => None,
        share => BUDGET.acquire_many(share as u32).await.ok(),
    }
}

/// Checks a value that will be stored as it is. It may have arrived inside a string, and what is
/// stored too deep could not be read back.
pub fn check_value(value: &Value, max_bytes: usize, name: &str) -> Result<()> {
    let text = value.to_string();
    if text.len() > max_bytes {
        return Err(Error::invalid(
            name,
            format!("{name} is {} bytes of JSON; the limit is {max_bytes}", text.len()),
            "Shorten it.",
        ));
    }
    check_text(text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn dense_requests_take_turns_and_small_ones_pass() {
        use futures_util::FutureExt;
        let dense = b"0,".repeat(600_000);
        let first = room_for(&dense).await;
        assert!(room_for(&dense).now_or_never().is_none());
        assert!(room_for(b"[1,2]").now_or_never().is_some());
        drop(first);
        assert!(room_for(&dense).await.is_some());
    }

    #[test]
    fn nesting_is_counted_outside_strings_only() {
        let nested = |levels| format!("{}{}", "[".repeat(levels), "]".repeat(levels));
        assert!(check_text(nested(64).as_bytes()).is_ok());
        assert!(check_text(nested(65).as_bytes()).is_err());
        assert!(check_text(format!(r#"["\"{}"]"#, nested(99)).as_bytes()).is_ok());
        assert!(check_text(format!(r#"["\\",{}]"#, nested(64)).as_bytes()).is_err());
    }
}
