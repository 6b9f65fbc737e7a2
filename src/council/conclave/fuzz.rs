use super::ballot::{self, Kind, Marks};
use crate::fuzz;

const SHOWN: usize = 3;

#[test]
fn ballots() {
    let samples = [
        r#"{"review": "B is exact.", "ranking": ["B", "Response A", "c"]}"#,
        r#"{"review": "A is clear.", "points": {"A": 60, "B": 30, "C": 10}}"#,
        "My marks:\n```json\n{\"points\": {\"A\": 50, \"B\": 25, \"C\": 25}}\n```",
        "C is thin.\n\nFINAL RANKING:\n1. Response B\n2. Response A\n3. Response C\n",
    ];
    fuzz::text(&samples, |answer| {
        ballot::words(answer);
        let read = [Kind::Ranking, Kind::Points].map(|kind| kind.read(answer, SHOWN).ok());
        let found: Vec<Marks> = read.into_iter().chain([Marks::in_prose(answer, SHOWN)]).flatten().collect();
        for marks in &found {
            assert!(marks.figures(SHOWN).iter().all(|figure| figure.is_finite()));
            assert!(marks.favourites().iter().all(|place| *place < SHOWN));
            drop(marks.clone().adding_up());
        }
        !found.is_empty()
    });
}
