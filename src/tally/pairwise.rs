//! The rules that compare options two at a time. Options that a ballot leaves out tie for last.

use serde_json::{Value, json};

use super::{Ballot, Standing, share};

type Grid = Vec<Vec<u64>>;

pub struct Pairwise<'a> {
    options: &'a [String],
    ballots: usize,
    /// How many voters put the row's option above the column's.
    prefer: Grid,
}

impl<'a> Pairwise<'a> {
    pub fn new(options: &'a [String], ballots: &[Ballot]) -> Self {
        let mut prefer = vec![vec![0; options.len()]; options.len()];
        for ballot in ballots {
            let mut below = vec![1; options.len()];
            for &(option, _) in &ballot.marks {
                below[option] = 0;
                prefer[option].iter_mut().zip(&below).for_each(|(count, is_below)| *count += is_below);
            }
        }
        Self { options, ballots: ballots.len(), prefer }
    }

    /// The winner beats each other option. Failing that, the leaders are the Smith set: those that
    /// reach every option through wins and ties.
    pub fn condorcet(&self) -> Standing {
        let reaches = self.widest_paths(|a, b| u64::from(self.margin(b, a) == 0));
        let leaders = self.those(|a, b| reaches[a][b] > 0);
        let beats = self.widest_paths(|a, b| self.margin(a, b));
        let cycle = leaders.iter().any(|&option| beats[option][option] > 0);
        Standing {
            confidence: if leaders.len() == 1 { 1.0 } else { 0.0 },
            breakdown: json!({"pairwise": self.table(&self.prefer), "ballots": self.ballots, "cycle": cycle}),
            leaders,
            sufficient: true,
        }
    }

    /// A leader's strongest chain of wins over any rival is as strong as the rival's over it.
    pub fn schulze(&self) -> Standing {
        let strength = self.widest_paths(|a, b| self.margin(a, b));
        self.standing(self.those(|a, b| strength[a][b] >= strength[b][a]), "strengths", self.table(&strength))
    }

    /// A win is a defeat for the loser unless it is among the weakest in some cycle.
    pub fn split_cycle(&self) -> Standing {
        let strength = self.widest_paths(|a, b| self.margin(a, b));
        let defeats = |a: usize, b: usize| self.margin(a, b) > strength[b][a];
        let defeated_by =
            |a| self.rivals(a).filter(|&b| defeats(a, b)).map(|b| self.options[b].as_str()).collect::<Value>();
        let table = self.all().map(|a| (self.options[a].clone(), defeated_by(a))).collect();
        self.standing(self.those(|a, b| !defeats(b, a)), "defeats", table)
    }

    fn standing(&self, leaders: Vec<usize>, name: &str, detail: Value) -> Standing {
        let against = |a: usize, b: usize| share(self.prefer[a][b], self.prefer[a][b] + self.prefer[b][a]);
        let shares = leaders.iter().flat_map(|&a| self.rivals(a).map(move |b| against(a, b)));
        Standing {
            confidence: shares.min_by(f64::total_cmp).unwrap_or(0.0),
            breakdown: json!({"pairwise": self.table(&self.prefer), name: detail, "ballots": self.ballots}),
            leaders,
            sufficient: true,
        }
    }

    fn all(&self) -> std::ops::Range<usize> {
        0..self.options.len()
    }

    fn rivals(&self, option: usize) -> impl Iterator<Item = usize> + use<> {
        self.all().filter(move |&other| other != option)
    }

    /// Zero unless `a` beats `b`.
    fn margin(&self, a: usize, b: usize) -> u64 {
        self.prefer[a][b].saturating_sub(self.prefer[b][a])
    }

    /// The options for which `holds` is true against every rival.
    fn those(&self, holds: impl Fn(usize, usize) -> bool) -> Vec<usize> {
        self.all().filter(|&a| self.rivals(a).all(|b| holds(a, b))).collect()
    }

    /// For each pair, the weakest link of the strongest path between them (Floyd and Warshall).
    fn widest_paths(&self, link: impl Fn(usize, usize) -> u64) -> Grid {
        let mut widest: Grid = self.all().map(|a| self.all().map(|b| link(a, b)).collect()).collect();
        for via in self.all() {
            let onward = widest[via].clone();
            for row in &mut widest {
                let there = row[via];
                row.iter_mut().zip(&onward).for_each(|(width, &next)| *width = there.min(next).max(*width));
            }
        }
        widest
    }

    fn table(&self, grid: &Grid) -> Value {
        let row = |a: usize| self.rivals(a).map(|b| (self.options[b].clone(), grid[a][b])).collect::<Value>();
        self.all().map(|a| (self.options[a].clone(), row(a))).collect()
    }
}
