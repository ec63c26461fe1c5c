//! Chooses among the fixes of several attempts, by evidence.

use std::cmp::Reverse;

use crate::model::outcome::Ending;
use crate::model::text;

/// An attempt whose fix was not refuted.
pub struct AttemptFix {
    pub number: u32,
    /// The attempts whose own tests this fix fails.
    pub fails_tests_of: Vec<u32>,
    /// The attempts whose own tests were not run on this fix, because of a limit or an error.
    pub untested_against: Vec<u32>,
    /// Whether the attempt's own tests failed when they were run again on this fix.
    pub fails_own_tests: bool,
    /// How many doubts the fix had before the other attempts' tests were run on it.
    pub doubts: usize,
    /// Lines added and removed, outside tests.
    pub source_lines: u32,
}

impl AttemptFix {
    /// The earlier doubts, and one more if the fix fails its own tests or was not run against all the others'.
    fn all_doubts(&self) -> usize {
        self.doubts + usize::from(self.fails_own_tests || !self.untested_against.is_empty())
    }
}

pub struct Winner<'a> {
    pub candidate: &'a AttemptFix,
    /// Why the attempt won, as a clause that follows "because".
    pub reason: String,
}

/// Picks the best candidate. `kind` is a word that describes all of them, such as "proved".
pub fn choose<'a>(candidates: &'a [AttemptFix], kind: &str) -> Option<Winner<'a>> {
    let mut ranked: Vec<_> = candidates.iter().collect();
    ranked.sort_by_key(|fix| (fix.fails_tests_of.len(), fix.all_doubts(), fix.source_lines, fix.number));
    let best = *ranked.first()?;
    let reason = match ranked.get(1) {
        None => format!("its fix is the only one that was {kind}"),
        Some(next) if best.fails_tests_of.len() < next.fails_tests_of.len() => format!(
            "it passes the most tests from all attempts; the runner-up, attempt {}, fails the tests of attempt {}",
            next.number,
            text::list(&next.fails_tests_of, 10)
        ),
        Some(next) if best.all_doubts() < next.all_doubts() => {
            "it has the fewest doubts among the fixes that pass the most tests".into()
        }
        Some(next) if best.source_lines < next.source_lines => format!(
            "it changes the fewest source lines among the fixes that pass the most tests: {}, against {}",
            best.source_lines, next.source_lines
        ),
        Some(_) => "it is the first of several fixes that pass the same tests and are of the same size".into(),
    };
    Some(Winner { candidate: best, reason })
}

/// Returns the index of the ending to report if no attempt wins: the one that the user can do most about.
pub fn most_actionable(endings: &[Ending]) -> Option<usize> {
    let priority = |ending: &Ending| match ending {
        Ending::Limit { .. } => 7,
        Ending::NeedsInput { .. } => 6,
        Ending::Unprovable(_) => 5,
        Ending::MaxIterations => 4,
        Ending::Stalled { .. } => 3,
        Ending::Blocked | Ending::Unchanged => 2,
        Ending::Interrupted => 0,
        _ => 1,
    };
    (0..endings.len()).min_by_key(|index| Reverse(priority(&endings[*index])))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fix(number: u32, fails_tests_of: &[u32], source_lines: u32) -> AttemptFix {
        AttemptFix {
            number,
            fails_tests_of: fails_tests_of.into(),
            untested_against: vec![],
            fails_own_tests: false,
            doubts: 0,
            source_lines,
        }
    }

    #[test]
    fn tests_count_before_doubts_and_doubts_before_size() {
        let in_doubt = |fix| AttemptFix { doubts: 1, ..fix };
        for (candidates, winner, reason) in [
            (vec![fix(2, &[], 9)], 2, "the only one that was proved"),
            (vec![fix(1, &[2], 1), fix(2, &[], 9)], 2, "attempt 1, fails the tests of attempt 2"),
            (vec![fix(1, &[2, 3], 1), fix(2, &[3], 1), in_doubt(fix(3, &[], 9))], 3, "passes the most"),
            (vec![in_doubt(fix(1, &[], 1)), fix(2, &[], 9)], 2, "fewest doubts"),
            (vec![AttemptFix { untested_against: vec![2], ..fix(1, &[], 1) }, fix(2, &[], 9)], 2, "fewest doubts"),
            (vec![AttemptFix { fails_own_tests: true, ..fix(1, &[], 1) }, fix(2, &[], 9)], 2, "fewest doubts"),
            (vec![fix(1, &[], 9), fix(2, &[], 2), fix(3, &[1], 1)], 2, "2, against 9"),
            (vec![fix(2, &[], 2), fix(1, &[], 2)], 1, "the first"),
        ] {
            let chosen = choose(&candidates, "proved").unwrap();
            assert_eq!(chosen.candidate.number, winner);
            assert!(chosen.reason.contains(reason), "{}", chosen.reason);
        }
        assert!(choose(&[], "proved").is_none());
    }

    #[test]
    fn the_most_actionable_ending_is_reported() {
        let crash = || Ending::Error { message: String::new() };
        for (endings, wanted) in [
            (vec![crash(), Ending::Blocked, Ending::Blocked], 1),
            (vec![Ending::Blocked, Ending::MaxIterations], 1),
            (vec![Ending::MaxIterations, Ending::cost_limit("")], 1),
            (vec![Ending::Interrupted, crash()], 1),
        ] {
            assert_eq!(most_actionable(&endings), Some(wanted), "{endings:?}");
        }
    }
}
