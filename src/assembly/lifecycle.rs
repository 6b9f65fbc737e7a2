//! How a deliberation begins and ends.

use schemars::JsonSchema;
use serde::Deserialize;

use super::deliberation::Purpose;
use super::events::{Closed, Created, Deleted};
use super::rules::Rules;
use super::{Deliberation, DeliberationId, resolution};
use crate::access::Kind;
use crate::call::{Caller, Reply};
use crate::error::Result;
use crate::store::{Tx, jobs};

#[derive(Deserialize, JsonSchema)]
pub struct Create {
    /// The open question
    #[schemars(length(max = 500))]
    topic: String,
    /// Background and constraints
    #[schemars(length(max = 5000))]
    description: Option<String>,
    #[serde(rename = "type")]
    purpose: Option<Purpose>,
    rules: Option<Rules>,
    /// Most authors of positions; 0 is no cap
    max_participants: Option<u64>,
    /// A label shared by related deliberations
    #[schemars(length(max = 200))]
    group_id: Option<String>,
    /// What this is about, such as a commit; kept in the receipt
    #[serde(rename = "ref")]
    #[schemars(length(max = 500))]
    reference: Option<String>,
}

pub fn create(tx: &Tx, caller: &Caller, args: Create) -> Result<Reply> {
    let id = DeliberationId(uuid::Uuid::new_v4().to_string());
    let created = Created {
        deliberation_id: id.0.clone(),
        topic: args.topic,
        description: args.description.unwrap_or_default(),
        purpose: args.purpose,
        max_participants: args.max_participants.filter(|cap| *cap > 0),
        rules: args.rules,
        group_id: args.group_id,
        reference: args.reference,
        imported_from: None,
    };
    let stamp = tx.append(&Kind::Deliberation.subject(&id.0), &caller.actor(), &created)?;
    let reply = Reply::object(Deliberation::find(tx, caller, &id)?.view(tx)?)?;
    Ok(reply.attested(&stamp).next("Each agent calls `participate submit_position` with this deliberation_id."))
}

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    pub deliberation_id: DeliberationId,
}

pub fn close(tx: &Tx, caller: &Caller, args: Which) -> Result<Reply> {
    let deliberation = Deliberation::find(tx, caller, &args.deliberation_id)?;
    deliberation.require_open("an order to close")?;
    let resolution = resolution::current(tx, &deliberation, tx.now())?;
    let stamp = deliberation.append(tx, caller, &Closed { resolution })?;
    jobs::forget(tx, deliberation.subject())?;
    let reply = Reply::object(Deliberation::find(tx, caller, &args.deliberation_id)?.view(tx)?)?;
    Ok(reply.attested(&stamp).next("`admin get_receipt` with this id gives the proof of the decision."))
}

pub fn delete(tx: &Tx, caller: &Caller, args: Which) -> Result<Reply> {
    let deliberation = Deliberation::find(tx, caller, &args.deliberation_id)?;
    let stamp = deliberation.append(tx, caller, &Deleted {})?;
    jobs::forget(tx, deliberation.subject())?;
    Ok(Reply::status("deliberation deleted").attested(&stamp))
}
