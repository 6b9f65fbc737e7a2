//! Reduces the history in `votes.csv` to each voter's latest vote on each statement.
//!
//! The greatest timestamp wins, and the later row wins a tie. Excel, however, saves a timestamp as
//! `1.56738E+12`, which blurs three hours into one value. Where that hides which of two different
//! votes came last, the `datetime` column decides; without it, the file is refused.

use crate::import::table::{Column, ReadError, Row, Table, shown};
use crate::opinion::Vote;

/// The step of a timestamp in milliseconds that is cut to six digits.
const BLUR: f64 = 1e7;
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// One voter's standing votes, by statement.
pub type Ballot = Vec<Vote>;

struct Entry {
    vote: Vote,
    stamp: Option<f64>,
    row_start: usize,
}

pub struct History<'a> {
    table: &'a Table<'a>,
    timestamp: Column,
    datetime: Column,
    /// By voter, in row order.
    entries: Vec<Vec<Entry>>,
    /// Whether a timestamp is written with an exponent and has lost digits to it.
    abbreviated: bool,
}

impl<'a> History<'a> {
    pub fn new(table: &'a Table<'a>) -> Result<Self, ReadError> {
        Ok(Self {
            table,
            timestamp: table.column("timestamp")?,
            datetime: table.column("datetime")?,
            entries: Vec::new(),
            abbreviated: false,
        })
    }

    pub fn push(&mut self, vote: Vote, row: &Row) -> Result<(), ReadError> {
        let entry = Entry { vote, stamp: self.stamp(row)?, row_start: row.start() };
        let voter = vote.agent as usize;
        if voter >= self.entries.len() {
            self.entries.resize_with(voter + 1, Vec::new);
        }
        self.entries[voter].push(entry);
        Ok(())
    }

    /// By voter, up to the last one who voted.
    pub fn latest(mut self) -> Result<Vec<Ballot>, ReadError> {
        let blurred = self.abbreviated || self.all_round();
        let entries = std::mem::take(&mut self.entries);
        let ballot = |mut entries: Vec<Entry>| {
            entries.sort_by_key(|entry| entry.vote.statement);
            let cells = entries.chunk_by(|a, b| a.vote.statement == b.vote.statement);
            cells.map(|votes| self.standing(votes, blurred)).collect()
        };
        entries.into_iter().map(ballot).collect()
    }

    fn stamp(&mut self, row: &Row) -> Result<Option<f64>, ReadError> {
        let cell = row.get(self.timestamp);
        if let Ok(whole) = cell.parse::<u64>() {
            return Ok(Some(whole as f64));
        }
        let stamp = number(cell);
        if stamp.is_none() && !cell.is_empty() {
            return Err(row.error(format!(
                "the timestamp {} is not a number; give the seconds or milliseconds since 1970",
                shown(cell),
            )));
        }
        if let (Some((digits, _)), Some(stamp)) = (cell.split_once(['e', 'E']), stamp) {
            let kept = digits.bytes().filter(u8::is_ascii_digit).count();
            // An exact timestamp may end in a few zeros, which need not be written.
            self.abbreviated |= stamp >= 10_f64.powi(kept as i32 + 3);
        }
        Ok(stamp)
    }

    /// Abbreviated timestamps that were written out again, as in `1567380000000`.
    fn all_round(&self) -> bool {
        let mut stamps = self.entries.iter().flatten().filter_map(|entry| entry.stamp);
        stamps.all(|stamp| stamp >= BLUR && stamp % BLUR == 0.0)
    }

    /// The last of one voter's votes on one statement, which are given in row order.
    fn standing(&self, votes: &[Entry], blurred: bool) -> Result<Vote, ReadError> {
        let last_row = &votes[votes.len() - 1];
        if !self.timestamp.exists() || votes.iter().all(|entry| entry.vote == last_row.vote) {
            return Ok(last_row.vote);
        }
        let newest = (votes.iter().filter_map(|entry| entry.stamp)).fold(f64::MIN, f64::max);
        let may_be_last = |entry: &&Entry| match entry.stamp {
            Some(stamp) => stamp == newest || (blurred && newest - stamp < BLUR),
            None => true,
        };
        let rivals: Vec<&Entry> = votes.iter().filter(may_be_last).collect();
        let last = rivals[rivals.len() - 1];
        let exact_tie = !blurred && rivals.iter().all(|entry| entry.stamp.is_some());
        match rivals.iter().find(|entry| entry.vote != last.vote) {
            Some(rival) if !exact_tie => (self.last_by_datetime(&rivals)).ok_or_else(|| self.unordered(rival, last)),
            _ => Ok(last.vote),
        }
    }

    fn last_by_datetime(&self, rivals: &[&Entry]) -> Option<Vote> {
        let read = |entry: &&Entry| {
            let row = self.table.row_at(entry.row_start);
            Some((LocalTime::parse(row.get(self.datetime))?, entry.vote))
        };
        let times: Vec<_> = rivals.iter().map(read).collect::<Option<_>>()?;
        let (last, vote) = times.iter().max_by_key(|(time, _)| time.reading)?;
        let one_zone = times.iter().all(|(time, _)| time.zone == last.zone);
        one_zone.then_some(*vote)
    }

    fn unordered(&self, earlier_row: &Entry, later_row: &Entry) -> ReadError {
        let other_line = self.table.row_at(earlier_row.row_start).line();
        self.table.row_at(later_row.row_start).error(format!(
            "this vote contradicts line {other_line}, and their timestamps are missing or rounded \
             (as in 1.56738E+12), so the later one is unknown; use the file as Polis exported it, \
             or delete the earlier vote"
        ))
    }
}

/// A number, with or without an exponent, a decimal comma or separators between its thousands.
fn number(cell: &str) -> Option<f64> {
    let number = cell.parse().ok().or_else(|| {
        let parts: Vec<&str> = cell.split([',', '.', '\'', ' ', '\u{A0}', '\u{202F}']).collect();
        let digits = match parts[..] {
            [whole, fraction] => format!("{whole}.{fraction}"),
            [_, ref groups @ ..] if groups.iter().all(|group| group.len() == 3) => parts.concat(),
            _ => return None,
        };
        digits.parse().ok()
    });
    number.filter(|number: &f64| number.is_finite())
}

/// A time such as `Sun Sep 01 17:09:14 PDT 2019` or `Sun Sep 01 2019 17:09:14 GMT+0000`.
struct LocalTime {
    /// From the year down to the second.
    reading: [usize; 6],
    zone: String,
}

impl LocalTime {
    fn parse(cell: &str) -> Option<Self> {
        let words: Vec<&str> = cell.split([' ', ':']).collect();
        let [month, day, year, hour, minute, second, zone] = match words[..] {
            [_, m, d, y, h, min, s, zone, ..] if y.len() == 4 => [m, d, y, h, min, s, zone],
            [_, m, d, h, min, s, zone, y] => [m, d, y, h, min, s, zone],
            _ => return None,
        };
        let month = MONTHS.iter().position(|m| m.eq_ignore_ascii_case(month))?;
        let [year, day, hour, minute, second] = [year, day, hour, minute, second].map(|number| number.parse().ok());
        Some(Self { reading: [year?, month, day?, hour?, minute?, second?], zone: zone.into() })
    }
}
