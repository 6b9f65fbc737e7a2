//! What the server shows of its log: receipts, checkpoints, proofs and audits.

mod audit_log;
mod export;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

pub use audit_log::get_audit_log;
pub use export::export;

use crate::access;
use crate::assembly;
use crate::call::{Call, Caller, NoArguments, Reply};
use crate::error::{Error, Result};
use crate::proposal;
use crate::record::{Digest, Receipt, ReceiptEntry, entry_id};
use crate::store::log::Replay;
use crate::store::{Snapshot, Sql, tree};
use crate::{commitment, coordination, council, signing};
use crate::{membership, moderation};

/// The event that an entry of this kind records in this subject.
pub fn event_of(subject: &str, kind: &str) -> Option<&'static Replay> {
    let events = match subject.split('/').next() {
        Some("deliberation") => {
            [assembly::events::EVENTS, &[commitment::EVENTS, coordination::EVENTS, membership::EVENTS]].concat()
        }
        Some("proposal") => vec![proposal::EVENTS],
        Some("council") => vec![council::EVENTS],
        Some("server") => vec![signing::EVENTS],
        _ => Vec::new(),
    };
    events.into_iter().chain([moderation::EVENTS]).flatten().find(|event| event.kind == kind)
}

/// The receipt of the decision with this id or subject, with its outcome if that is due.
pub async fn current_receipt(call: &Call, name: String) -> Result<Receipt> {
    proposal::outcome::settle_overdue(&call.app).await;
    call.read(move |db, caller| receipt(db, caller, &name)).await
}

fn receipt(db: &Snapshot, caller: &Caller, name: &str) -> Result<Receipt> {
    let decision = access::find_record(db, caller, name)?;
    let signer = &db.keys()?.signer;
    let mut last_leaf = 0;
    let entries = db.all(
        "SELECT leaf, header, salt, payload, iif(payload IS NULL, 'purged', reason)
         FROM entries LEFT JOIN withheld USING (subject, seq)
         WHERE subject = ? ORDER BY seq",
        [decision.subject],
        |row| {
            last_leaf = row.get(0)?;
            let withheld: Option<String> = row.get(4)?;
            let (salt, payload) = if withheld.is_some() { (None, None) } else { (row.get(2)?, row.get(3)?) };
            Ok(ReceiptEntry { header: row.get(1)?, salt, payload, withheld })
        },
    )?;
    let last = entries.last().map_or(Digest::ZERO, |entry| entry_id(&entry.header));
    if !db.exists(
        "SELECT 1 FROM subjects WHERE (subject, length, head) = (?, ?, ?)",
        (decision.subject, entries.len(), last),
    )? {
        return Err(tree::damaged("this decision's entries do not reach the end of its chain"));
    }
    let (subject, public_key) = (decision.subject_name(), signer.public_key());
    let (checkpoint, state) = tree::latest(db)?;
    Ok(Receipt {
        format: Receipt::FORMAT.to_owned(),
        seal: signer.sign(public_key.seal_text(&subject, entries.len(), last, state.size)),
        inclusion: tree::prove_leaf(db, last_leaf, state.size)?,
        subject,
        public_key,
        entries,
        checkpoint,
    })
}

/// Names a decision of any kind.
#[derive(Deserialize, JsonSchema)]
struct Target {
    /// A decision's id, or its subject such as `deliberation/ID`
    id: Option<String>,
    deliberation_id: Option<String>,
}

impl Target {
    fn name(self) -> Result<String> {
        let deliberation = self.deliberation_id.map(|id| access::Kind::Deliberation.subject(&id));
        self.id.or(deliberation).ok_or_else(|| {
            Error::invalid(
                "id",
                "id or deliberation_id is required",
                "Pass the `id` that `admin list_decisions` shows.",
            )
        })
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct GetReceipt {
    #[serde(flatten)]
    target: Target,
}

pub fn get_receipt(db: &Snapshot, caller: &Caller, args: GetReceipt) -> Result<Reply> {
    Reply::object(receipt(db, caller, &args.target.name()?)?)
}

#[derive(Deserialize, JsonSchema)]
pub struct GetCheckpoint {
    /// The size of an earlier checkpoint; adds the proof that the log extends it
    since_size: Option<u64>,
}

pub fn get_checkpoint(db: &Snapshot, _: &Caller, args: GetCheckpoint) -> Result<Reply> {
    let reply = Reply::object(tree::published(db)?)?;
    let Some(earlier) = args.since_size else { return Ok(reply) };
    let size = tree::latest(db)?.1.size;
    if earlier > size {
        return Err(Error::invalid(
            "since_size",
            format!("the log has {size} entries, fewer than {earlier}"),
            "If that size is from a checkpoint of this log, the log was rolled back: tell its operator.",
        ));
    }
    Ok(reply.with("consistency", json!(tree::prove_extension(db, earlier, size)?)))
}

pub fn replica_pubkey(db: &Snapshot, _: &Caller, _: NoArguments) -> Result<Reply> {
    Reply::object(json!({
        "public_key_hex": tree::public_key(db)?,
        "algorithm": "bls12-381-g2",
        "usage": "Signs this log's checkpoints and receipts. Pin it with `gemotd verify --key`.",
    }))
}
