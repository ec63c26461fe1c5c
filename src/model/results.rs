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

    pub fn all(self) -> u32 {
        self.passed.saturating_add(self.failed).saturating_add(self.skipped)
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
        let mut parts = Vec::new();
        for (count, word) in [(self.failed, "failed"), (self.passed, "passed"), (self.skipped, "skipped")] {
            if count > 0 {
                parts.push(format!("{count} {word}"));
            }
        }
        if parts.is_empty() { f.write_str("no tests ran") } else { f.write_str(&parts.join(", ")) }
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
    /// The run failed, and evidently stopped before it had run every test.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub left_tests_out: bool,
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
            self.unnamed.count(status);
            return;
        }
        let id = &id[..id.floor_char_boundary(LONGEST_ID)];
        self.groups.entry(group_of(id)).or_default().count(status);
        self.exact.push((id.to_owned(), status));
    }

    /// Adds the results of another runner, or another report, of the same command.
    pub fn add(&mut self, more: Self) {
        for (id, tally) in more.groups {
            let sum = self.groups.entry(id).or_default();
            *sum = sum.plus(tally);
        }
        self.unnamed = self.unnamed.plus(more.unnamed);
        self.cut_short |= more.cut_short;
        self.left_tests_out |= more.left_tests_out;
        self.unloaded.extend(more.unloaded);
        self.exact.extend(more.exact);
        self.aliases.extend(more.aliases);
    }

    pub fn plus(mut self, more: Self) -> Self {
        self.add(more);
        self
    }

    /// The same results, with `package` before each name.
    pub fn within(self, package: &str) -> Self {
        let named = |id: String| format!("{package}::{id}");
        Self {
            groups: self.groups.into_iter().map(|(id, tally)| (named(id), tally)).collect(),
            unloaded: self.unloaded.into_iter().map(|(file, fate)| (named(file), fate)).collect(),
            exact: self.exact.into_iter().map(|(id, status)| (named(id), status)).collect(),
            ..self
        }
    }

    pub fn total(&self) -> Tally {
        self.groups.values().fold(self.unnamed, |sum, tally| sum.plus(*tally))
    }

    pub fn has_skips(&self) -> bool {
        self.total().skipped > 0 || self.unloaded.values().any(|fate| *fate == Fate::Skipped)
    }

    pub fn failing(&self) -> Vec<String> {
        self.groups.iter().filter(|(_, tally)| tally.failed > 0).map(|(id, _)| id.clone()).collect()
    }

    /// Tests that passed in `self` and do not in `after`.
    pub fn regressions(&self, after: &Self) -> Vec<Loss> {
        let comparison = Comparison { before: self, after, must_pass: MustPass::WhatPassed };
        let mut losses = Vec::new();
        // A quiet runner names only failures, and a newly passing test could hide one in the counts.
        if self.unnamed.passed > 0 {
            for (id, tally) in comparison.new_groups() {
                if tally.failed > 0 {
                    losses.push(Loss { test: id.clone(), fate: Fate::Fails });
                }
            }
        }
        losses.extend(comparison.losses());
        // A newly passing case of a test could hide another of its cases that now fails.
        let lost_groups: BTreeSet<_> = losses.iter().map(|loss| loss.test.clone()).collect();
        for id in comparison.newly_failing_cases() {
            if !lost_groups.contains(&group_of(id)) {
                losses.push(Loss { test: id.into(), fate: Fate::Fails });
            }
        }
        losses
    }

    /// Tests that ran in `self`, passing or failing, and do not pass in `after`.
    pub fn unfixed(&self, after: &Self) -> Vec<Loss> {
        let mut losses = Comparison { before: self, after, must_pass: MustPass::WhatRan }.losses();
        // A file that failed to load is not fixed by skipping itself.
        for (file, fate) in &after.unloaded {
            if self.unloaded.get(file) == Some(&Fate::Fails) {
                losses.push(Loss { test: file.clone(), fate: *fate });
            }
        }
        losses
    }

    fn ids_with(&self, wanted: Status) -> impl Iterator<Item = &str> {
        self.exact.iter().filter(move |(_, status)| *status == wanted).map(|(id, _)| id.as_str())
    }
}

/// Two runs of one command. The earlier run says how many passes each group owes in the later one.
struct Comparison<'a> {
    before: &'a Results,
    after: &'a Results,
    must_pass: MustPass,
}

enum MustPass {
    WhatPassed,
    /// What passed, and what failed too.
    WhatRan,
}

impl Comparison<'_> {
    /// The groups that pass less often than they owe, and last the tests without a name, if they do.
    fn losses(&self) -> Vec<Loss> {
        let mut losses = Vec::new();
        let mut stand_ins = self.stand_ins();
        let retried = self.retried_cases();
        for (id, before) in &self.before.groups {
            let mut owed = self.passes_owed(*before);
            let after = self.after.groups.get(id);
            if let Some(cases) = retried.get(id)
                && after.is_none_or(|after| after.failed == 0 && after.skipped <= before.skipped)
            {
                // A test that passes at once is not tried again, so it owes one pass however often it ran before.
                owed = owed.min(cases.len() as u32);
            }
            let is_paid = match after {
                Some(after) => after.passed >= owed,
                None => stand_ins.take(id, owed),
            };
            if !is_paid {
                losses.push(Loss { test: id.clone(), fate: self.fate(*before, after.copied().unwrap_or_default()) });
            }
        }

        // A test that had no name may have one in the later run.
        let unnamed_after = self.new_groups().fold(self.after.unnamed, |sum, (_, tally)| sum.plus(*tally));
        if unnamed_after.passed < self.passes_owed(self.before.unnamed) {
            losses.push(Loss { test: UNNAMED.into(), fate: self.fate(self.before.unnamed, unnamed_after) });
        }
        losses
    }

    /// The full ids in each group that failed in the earlier run, and was recorded more than once.
    fn retried_cases(&self) -> BTreeMap<String, BTreeSet<&str>> {
        let mut cases: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (id, _) in &self.before.exact {
            let group = group_of(id);
            if self.before.groups.get(&group).is_some_and(|tally| tally.failed > 0 && tally.all() > 1) {
                cases.entry(group).or_default().insert(id.as_str());
            }
        }
        cases
    }

    fn passes_owed(&self, before: Tally) -> u32 {
        match self.must_pass {
            MustPass::WhatPassed => before.passed,
            MustPass::WhatRan => before.passed.saturating_add(before.failed),
        }
    }

    /// What became of the passes that a group owes and lacks.
    fn fate(&self, before: Tally, after: Tally) -> Fate {
        let failures_to_fix = self.passes_owed(before) - before.passed;
        let failures_allowed = before.failed - failures_to_fix;
        if after.failed > failures_allowed {
            Fate::Fails
        } else if after.skipped > before.skipped {
            Fate::Skipped
        } else {
            Fate::Gone
        }
    }

    /// The groups that only the later run names.
    fn new_groups(&self) -> impl Iterator<Item = (&String, &Tally)> {
        self.after.groups.iter().filter(|(id, _)| !self.before.groups.contains_key(*id))
    }

    fn stand_ins(&self) -> StandIns {
        let mut retitled = BTreeMap::new();
        for (id, tally) in self.new_groups() {
            *retitled.entry(wording(id)).or_default() += tally.passed;
        }
        let unnamed = self.after.unnamed.passed.saturating_sub(self.passes_owed(self.before.unnamed));
        StandIns { unnamed, retitled }
    }

    /// The full ids that failed in the later run, and in the earlier one passed without ever failing.
    fn newly_failing_cases(&self) -> Vec<&str> {
        let passed: BTreeSet<_> = self.before.ids_with(Status::Passed).collect();
        let failed: BTreeSet<_> = self.before.ids_with(Status::Failed).collect();
        self.after.ids_with(Status::Failed).filter(|id| passed.contains(id) && !failed.contains(id)).collect()
    }
}

/// Passes of the later run that can stand in for a group which it does not name. Each is used once.
struct StandIns {
    /// Passes without a name, beyond those owed. A quiet runner names a test only while it fails.
    unnamed: u32,
    /// The passes of new groups, by their [`wording`].
    retitled: BTreeMap<Vec<String>, u32>,
}

impl StandIns {
    /// Uses up `owed` passes for the group `id`, if there are that many of one kind.
    fn take(&mut self, id: &str, owed: u32) -> bool {
        if self.unnamed >= owed {
            self.unnamed -= owed;
            true
        } else if let Some(passes) = self.retitled.get_mut(&wording(id))
            && *passes >= owed
        {
            *passes -= owed;
            true
        } else {
            false
        }
    }
}

/// A title without its numbers, which may be values from the code, as in "accepts up to 10".
fn wording(id: &str) -> Vec<String> {
    // ava puts the file before a title only once there are several files.
    let title = id.rsplit(" › ").next().unwrap_or(id);
    title.split(' ').filter(|word| word.parse::<f64>().is_err()).map(str::to_owned).collect()
}

fn group_of(id: &str) -> String {
    without_line_number(without_parameters(id))
}

/// `test_add[1-2]` as `test_add`. Brackets at the very start are part of the name.
fn without_parameters(id: &str) -> String {
    match (id.find('['), id.rfind(']')) {
        (Some(open), Some(close)) if 0 < open && open < close => format!("{}{}", &id[..open], &id[close + 1..]),
        _ => id.to_owned(),
    }
}

/// Rust names a doctest by its place, as in `src/lib.rs - add (line 12)`.
fn without_line_number(id: String) -> String {
    if let Some((name, from_number)) = id.split_once(" (line ")
        && let Some((_number, rest)) = from_number.split_once(')')
    {
        format!("{name}{rest}")
    } else {
        id
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;

    use super::*;

    /// `"a+ b- c~ +"`: a passes, b fails, c is skipped, and one more passes without a name.
    pub fn results(sketch: &str) -> Results {
        let mut results = Results::default();
        for word in sketch.split_whitespace() {
            let (id, mark) = word.split_at(word.len() - 1);
            let status = match mark {
                "." => {
                    results.left_tests_out = true;
                    continue;
                }
                "!" => {
                    results.unloaded.insert(id.into(), Fate::Fails);
                    continue;
                }
                "+" => Status::Passed,
                "-" => Status::Failed,
                "~" => Status::Skipped,
                _ => panic!("{word} does not end in +, - or ~"),
            };
            if id.is_empty() { results.unnamed.count(status) } else { results.record(id, status) }
        }
        results
    }

    fn described(losses: Vec<Loss>) -> String {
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
            assert_eq!(described(results(before).regressions(&results(after))), wanted, "{before} then {after}");
        }
    }

    #[test]
    fn what_failed_must_run_and_pass() {
        for (before, after, wanted) in [
            ("a- b+", "a+ b+ c+", ""),
            ("a- b+", "b+ c+", "a (did not run)"),
            ("a- b+", "a- b+", "a (fails)"),
            ("a- a- a+", "a+", ""),
            ("a- a+", "a- a+", "a (fails)"),
            ("t[1]- t[2]+", "t[2]+", "t (did not run)"),
            ("a- +", "+ +", ""),
            ("a- +", "+ ~", "a (did not run)"),
        ] {
            assert_eq!(described(results(before).unfixed(&results(after))), wanted, "{before} then {after}");
        }
    }

    #[test]
    fn a_title_whose_numbers_changed_stands_in_for_one_test() {
        let passing = |titles: &[&str]| {
            let mut results = Results::default();
            for title in titles {
                results.record(title, Status::Passed);
            }
            results
        };
        let after = passing(&["up to 12"]);
        assert_eq!(described(passing(&["up to 10"]).regressions(&after)), "");
        assert_eq!(described(passing(&["up to 10", "up to 11"]).regressions(&after)), "up to 11 (did not run)");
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
