//! A receipt as a short summary for a pull request.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::council::Answer;
use super::council_outcome::Hearing;
use super::proposal::{Cast, Proposed};
use super::verify::{Entry, Refusal};
use super::{Receipt, Verified};
use crate::tally::Ballot;
use crate::text::{clip, count};

const MAX_DISSENTERS: usize = 20;

/// Users' text as inline Markdown that shows as typed: no markup, links, mentions or line breaks.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in clip(text, 400).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            // Forges link `@name` and `#12` after rendering, unless something invisible follows the sign.
            '@' | '#' => escaped.extend([&c.to_string(), "&#8203;"]),
            '\\' | '`' | '*' | '_' | '~' | '[' | ']' | '(' | ')' | '!' | '|' | '$' | ':' => escaped.extend(['\\', c]),
            '.' if escaped.to_lowercase().ends_with("www") => escaped.push_str("\\."),
            '-' if escaped.to_lowercase().ends_with("gh") => escaped.push_str("-&#8203;"),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// `verified` is what `verify` made of `receipt`.
pub fn markdown(receipt: &Receipt, verified: &Verified) -> Result<String, Refusal> {
    let Verified { subject, entries, withheld, public_key, decision, .. } = verified;
    let parsed = Entry::parse_all(receipt)?;
    let outcome = match (&decision.outcome, &decision.co_winners) {
        (Some(outcome), _) => format!("**{}**", escape(outcome)),
        (None, Some(leaders)) => format!("none; in the lead: {}", escape(&leaders.join(", "))),
        (None, None) if decision.recounted && decision.council.is_some() => "none; too few voted".to_owned(),
        (None, None) if decision.recounted => "none; it expired without a quorum".to_owned(),
        (None, None) => "none".to_owned(),
    };
    let mut lines = vec![
        format!("### Decision: {}\n", escape(decision.question.as_deref().unwrap_or(subject))),
        format!("- Outcome: {outcome} ({})", decision.status),
    ];
    lines.extend(decision.reference.as_ref().map(|reference| format!("- About: {}", escape(reference))));
    let dissent = match (&decision.outcome, &decision.position_id) {
        _ if decision.council.is_some() => Vec::new(),
        (_, Some(position_id)) => against_position(&parsed, position_id)?,
        (Some(winner), None) if decision.recounted => against_option(&parsed, winner)?,
        _ => Vec::new(),
    };
    lines.extend(turnout(&parsed)?);
    lines.push(format!("- Record: {}, {withheld} withheld, in {}", count(*entries, "entry"), escape(subject)));
    if let Some(hearing) = &decision.council {
        lines.extend(verdicts(hearing));
    } else if decision.outcome.is_some() {
        lines.push(format!("\n**Dissent**{}\n", if dissent.is_empty() { ": none" } else { "" }));
    }
    lines.extend(dissent.iter().take(MAX_DISSENTERS).cloned());
    if dissent.len() > MAX_DISSENTERS {
        lines.push(format!("- and {} more, in the receipt", dissent.len() - MAX_DISSENTERS));
    }
    let input = if decision.council.is_some() { " --input FILE" } else { "" };
    lines.push(format!(
        "\nThis summary proves nothing by itself. Check that the key is the server's, then verify the JSON receipt:\n\n\
         ```sh\ngemotd verify receipt.json --key {public_key}{input}\n```"
    ));
    Ok(lines.join("\n").replace("\n\n\n", "\n\n"))
}

fn verdicts(hearing: &Hearing) -> Vec<String> {
    let row = |answer: &Answer, role: &str| {
        let [member, model, said] = [&answer.provider, &answer.model, &answer.summary()].map(|text| escape(text));
        format!("| {member}{role} | {model} | {said} |")
    };
    let mut lines = vec![format!("- Input: digest `{}`, given to {}", hearing.input_digest, escape(&hearing.tool))];
    lines.extend(hearing.approvals().map(|approvals| format!("- Gate: {approvals}")));
    lines.extend(hearing.confidence.as_ref().map(|confidence| format!("- Confidence: {}", escape(confidence))));
    lines.push("\n| Member | Model | Verdict |\n|---|---|---|".to_owned());
    lines.extend(hearing.answers.iter().map(|answer| row(answer, "")));
    lines.extend(hearing.arbiter.as_ref().map(|answer| row(answer, ", the arbiter")));
    lines
}

fn of_kind<'e, 'a>(entries: &'e [Entry<'a>], kind: &'e str) -> impl Iterator<Item = &'e Entry<'a>> {
    entries.iter().filter(move |entry| entry.header.kind == kind)
}

fn turnout(entries: &[Entry]) -> Result<Option<String>, Refusal> {
    let terms: Option<Proposed> = of_kind(entries, "propose").next().map(Entry::payload).transpose()?.flatten();
    Ok(terms.map(|terms| {
        format!("- Ballots: {} of {}, by `{}`", of_kind(entries, "vote").count(), terms.voters.len(), terms.algorithm)
    }))
}

fn dissenter(name: &str, stance: &str, reason: Option<&str>) -> String {
    format!(
        "- From {}, {stance}{}",
        escape(name),
        reason.map(|reason| format!(": {}", escape(reason))).unwrap_or_default()
    )
}

fn against_option(entries: &[Entry], winner: &str) -> Result<Vec<String>, Refusal> {
    let Some(Proposed { options, algorithm, .. }) = entries[0].payload()? else { return Ok(Vec::new()) };
    let winner = options.iter().position(|option| option == winner).unwrap_or_default();
    let mut lines = Vec::new();
    for entry in of_kind(entries, "vote") {
        if let Some(Cast { voter, value, reasoning, .. }) = entry.payload()?
            && Ballot::parse(algorithm, &options, &value).is_ok_and(|ballot| !ballot.favours(algorithm, winner))
        {
            let choice = if let Value::String(option) = value { option } else { value.to_string() };
            lines.push(dissenter(&voter, &format!("who voted {}", escape(&choice)), reasoning.as_deref()));
        }
    }
    Ok(lines)
}

fn against_position(entries: &[Entry], winner: &str) -> Result<Vec<String>, Refusal> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Act {
        agent_id: String,
        position_id: String,
        criterion_id: String,
        value: i8,
        caveat: Option<String>,
        qualifier: Option<String>,
        /// Of an import.
        positions: Vec<Act>,
        disagree: Vec<String>,
    }
    let mut against = BTreeMap::new();
    for entry in
        entries.iter().filter(|entry| ["vote", "withdraw", "import_votes"].contains(&entry.header.kind.as_str()))
    {
        let act: Act = entry.payload()?.unwrap_or_default();
        let imported =
            act.positions.into_iter().filter(|votes| votes.position_id == winner).flat_map(|votes| votes.disagree);
        against.extend(imported.map(|agent| (agent, None)));
        if entry.header.kind == "withdraw" || act.position_id == winner && act.criterion_id.is_empty() {
            against.remove(&act.agent_id);
            against.extend((act.value < 0).then(|| (act.agent_id, act.caveat.or(act.qualifier))));
        }
    }
    Ok(against.iter().map(|(agent, reason)| dissenter(agent, "who disagreed", reason.as_deref())).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_links_and_mentions_become_plain_text() {
        assert_eq!(
            super::escape("<b>**a**</b>\n# [x](http://e) `c` @ada WWW.e.com &lt;"),
            r"&lt;b&gt;\*\*a\*\*&lt;/b&gt; #&#8203; \[x\]\(http\://e\) \`c\` @&#8203;ada WWW\.e.com &amp;lt;"
        );
    }
}
