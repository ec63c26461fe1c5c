//! Per-test results of one command, and how two sets of them compare.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// Bounds memory when a command prints result lines without end.
pub const MOST_TESTS: usize = 200_000;
const LONGEST_ID: usize = 500;
const UNNAMED: &str = "tests that the runner does not name";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Passed,
    Failed,
    Skipped,
    /// Marked as expected to fail. It proves nothing, so it counts as skipped everywhere but in a benchmark.
    Expected,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

impl Tally {
    pub fn count(&mut self, status: Status) {
        match status {
            Status::Passed => self.passed += 1,
            Status::Failed => self.failed += 1,
            Status::Skipped | Status::Expected => self.skipped += 1,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u32::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.combine(other, u32::saturating_sub)
    }

    fn combine(self, other: Self, with: fn(u32, u32) -> u32) -> Self {
        Self {
            passed: with(self.passed, other.passed),
            failed: with(self.failed, other.failed),
            skipped: with(self.skipped, other.skipped),
        }
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = [(self.failed, "failed"), (self.passed, "passed"), (self.skipped, "skipped")];
        let said: Vec<_> =
            parts.iter().filter(|part| part.0 > 0).map(|(count, word)| format!("{count} {word}")).collect();
        f.write_str(&if said.is_empty() { "no tests ran".to_owned() } else { said.join(", ") })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// By id, less `[params]` and `(line N)`, which change between runs.
    pub groups: BTreeMap<String, Tally>,
    /// Tests that a quiet runner only counted.
    pub unnamed: Tally,
    /// The runner began and never reported its end, as after a hard `exit(0)`.
    pub cut_short: bool,
    /// Test files that did not load, and whether they failed or skipped themselves.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unloaded: BTreeMap<String, Fate>,
    /// Every test under its full id. Too long to store, so a resumed run goes by the groups alone.
    #[serde(skip)]
    pub exact: Vec<(String, Status)>,
    /// Other names that a benchmark may know a test by.
    #[serde(skip)]
    pub aliases: Vec<(String, Status)>,
}

/// A test that should pass and does not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub test: String,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Fails,
    Skipped,
    Gone,
}

impl Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let fate = match self.fate {
            Fate::Fails => "fails",
            Fate::Skipped => "skipped",
            Fate::Gone => "did not run",
        };
        write!(f, "{} ({fate})", self.test)
    }
}

impl Results {
    pub fn record(&mut self, id: &str, status: Status) {
        if self.exact.len() >= MOST_TESTS {
            return self.unnamed.count(status);
        }
        let id = &id[..id.floor_char_boundary(LONGEST_ID)];
        self.groups.entry(group_of(id)).or_default().count(status);
        self.exact.push((id.to_owned(), status));
    }

    pub fn total(&self) -> Tally {
        self.groups.values().fold(self.unnamed, |sum, tally| sum.plus(*tally))
    }

    pub fn failing(&self) -> Vec<String> {
        self.groups.iter().filter(|(_, tally)| tally.failed > 0).map(|(id, _)| id.clone()).collect()
    }

    /// Tests that passed in `self` and do not in `after`.
    pub fn regressions(&self, after: &Self) -> Vec<Loss> {
        let mut losses = self.losses(after, |tally| tally.passed);
        // A quiet runner names only failures, and a newly passing test could hide one in the counts.
        if self.unnamed.passed > 0 {
            let new = after.failing().into_iter().filter(|id| !self.groups.contains_key(id));
            losses.splice(..0, new.map(|test| Loss { test, fate: Fate::Fails }));
        }
        // So could another case of the same test.
        let (passed, failed) =
            (self.ids(Status::Passed).collect::<BTreeSet<_>>(), self.ids(Status::Failed).collect::<BTreeSet<_>>());
        for id in after.ids(Status::Failed).filter(|id| passed.contains(id) && !failed.contains(id)) {
            let group = group_of(id);
            if !losses.iter().any(|loss| loss.test == group) {
                losses.push(Loss { test: id.into(), fate: Fate::Fails });
            }
        }
        losses
    }

    /// Tests that ran in `self`, passing or failing, and do not pass in `after`.
    pub fn unfixed(&self, after: &Self) -> Vec<Loss> {
        let mut losses = self.losses(after, |tally| tally.passed.saturating_add(tally.failed));
        let dodged = after.unloaded.iter().filter(|(file, _)| self.unloaded.get(*file) == Some(&Fate::Fails));
        losses.extend(dodged.map(|(file, fate)| Loss { test: file.clone(), fate: *fate }));
        losses
    }

    fn ids(&self, wanted: Status) -> impl Iterator<Item = &str> {
        self.exact.iter().filter(move |(_, status)| *status == wanted).map(|(id, _)| id.as_str())
    }

    fn losses(&self, after: &Self, owed: fn(&Tally) -> u32) -> Vec<Loss> {
        let fate = |then: &Tally, now: &Tally| match now {
            _ if now.failed > then.failed.saturating_sub(owed(then) - then.passed) => Fate::Fails,
            _ if now.skipped > then.skipped => Fate::Skipped,
            _ => Fate::Gone,
        };
        let newly_named = after.groups.iter().filter(|(id, _)| !self.groups.contains_key(*id));
        let (mut losses, mut renamed) = (Vec::new(), BTreeMap::<_, u32>::new());
        newly_named.clone().for_each(|(id, tally)| *renamed.entry(wording(id)).or_default() += tally.passed);
        // Passes without a name may stand in for tests that were named only because they failed.
        let mut spare = after.unnamed.passed.saturating_sub(owed(&self.unnamed));
        for (id, then) in &self.groups {
            let now = after.groups.get(id).copied().unwrap_or_default();
            let missing = owed(then).saturating_sub(now.passed);
            let is_gone = !after.groups.contains_key(id);
            if is_gone && missing <= spare {
                spare -= missing;
            } else if let Some(passes) =
                is_gone.then(|| renamed.get_mut(&wording(id))).flatten().filter(|it| **it >= missing)
            {
                *passes -= missing;
            } else if missing > 0 {
                losses.push(Loss { test: id.clone(), fate: fate(then, &now) });
            }
        }

        let now = newly_named.fold(after.unnamed, |sum, (_, tally)| sum.plus(*tally));
        if now.passed < owed(&self.unnamed) {
            losses.push(Loss { test: UNNAMED.to_owned(), fate: fate(&self.unnamed, &now) });
        }
        losses
    }
}

/// A title without its numbers, which may be values from the code, as in "accepts up to 10".
fn wording(id: &str) -> Vec<&str> {
    id.split(' ').filter(|word| word.parse::<f64>().is_err()).collect()
}

fn group_of(id: &str) -> String {
    let id = match (id.find('['), id.rfind(']')) {
        (Some(open), Some(close)) if 0 < open && open < close => format!("{}{}", &id[..open], &id[close + 1..]),
        _ => id.to_owned(),
    };
    match id.split_once(" (line ").and_then(|(name, rest)| Some((name, rest.split_once(')')?.1))) {
        Some((name, rest)) => format!("{name}{rest}"),
        None => id,
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;

    use super::*;

    /// `"a+ b- c~ +"`: a passes, b fails, c is skipped, and one more passes without a name.
    pub fn results(sketch: &str) -> Results {
        let mut results = Results::default();
        for (id, mark) in sketch.split_whitespace().map(|word| word.split_at(word.len() - 1)) {
            let status = [Status::Passed, Status::Failed, Status::Skipped]["+-~".find(mark).unwrap()];
            if id.is_empty() { results.unnamed.count(status) } else { results.record(id, status) }
        }
        results
    }

    fn told(losses: Vec<Loss>) -> String {
        losses.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ").replace(UNNAMED, "?")
    }

    #[test]
    fn a_regression_is_a_pass_that_was_lost() {
        for (before, after, wanted) in [
            ("a+ b-", "a+ b-", ""),
            ("a+ b-", "a- b+", "a (fails)"),
            ("a+ b+", "a~", "a (skipped), b (did not run)"),
            ("t[10:01]+ t[x]+", "t[10:02]+ t[x]+", ""),
            ("t[1]+ t[2]+", "t[1]+", "t (did not run)"),
            ("t[1]+ t[2]-", "t[1]- t[2]+", "t[1] (fails)"),
            ("+ a-", "+ b-", "b (fails)"),
            ("+ +", "+ ~", "? (skipped)"),
        ] {
            assert_eq!(told(results(before).regressions(&results(after))), wanted, "{before} then {after}");
        }
    }

    #[test]
    fn what_failed_must_run_and_pass() {
        for (before, after, wanted) in [
            ("a- b+", "a+ b+ c+", ""),
            ("a- b+", "b+ c+", "a (did not run)"),
            ("a- b+", "a- b+", "a (fails)"),
            ("a- +", "+ +", ""),
            ("a- +", "+ ~", "a (did not run)"),
        ] {
            assert_eq!(told(results(before).unfixed(&results(after))), wanted, "{before} then {after}");
        }
    }

    #[test]
    fn line_numbers_are_not_part_of_an_id() {
        assert_eq!(group_of("src/lib.rs - add (line 12) - compile"), "src/lib.rs - add - compile");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn nothing_regresses_against_itself(sketch in "([a-c]?[-+~] )*") {
            prop_assert_eq!(results(&sketch).regressions(&results(&sketch)), vec![]);
        }

        #[test]
        fn skipping_a_failure_never_fixes_it(sketch in "([a-c]?[-+~] )*[a-c]?- ") {
            prop_assert!(!results(&sketch).unfixed(&results(&sketch.replace('-', "~"))).is_empty());
        }
    }
}
