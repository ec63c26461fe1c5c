//! Per-test results of one command.

mod comparison;

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// Bounds memory when a command prints result lines without end.
pub const MAX_TESTS: usize = 200_000;
const MAX_ID_BYTES: usize = 500;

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
    /// Counts by test id, without `[params]` and `(line N)`, which can change between runs.
    pub groups: BTreeMap<String, Tally>,
    /// Tests that a quiet runner only counted.
    pub unnamed: Tally,
    /// The runner started but never reported finishing, as after a hard `exit(0)`.
    #[serde(rename = "cut_short")]
    pub never_finished: bool,
    /// The run failed, and evidently stopped before it had run every test.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub left_tests_out: bool,
    /// Test files that did not load, and whether they failed or skipped themselves.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unloaded: BTreeMap<String, LossKind>,
    /// Every test under its full id. This is too large to store, so a resumed run uses only `groups`.
    #[serde(skip)]
    pub exact: Vec<(String, Status)>,
    /// Other names that a benchmark may use for the tests.
    #[serde(skip)]
    pub aliases: Vec<(String, Status)>,
}

/// A test that should pass and does not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub test: String,
    #[serde(rename = "fate")]
    pub kind: LossKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LossKind {
    Fails,
    Skipped,
    Gone,
}

impl Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            LossKind::Fails => "fails",
            LossKind::Skipped => "skipped",
            LossKind::Gone => "did not run",
        };
        write!(f, "{} ({kind})", self.test)
    }
}

impl Results {
    pub fn record(&mut self, id: &str, status: Status) {
        if self.exact.len() >= MAX_TESTS {
            self.unnamed.count(status);
            return;
        }
        let id = &id[..id.floor_char_boundary(MAX_ID_BYTES)];
        self.groups.entry(group_of(id)).or_default().count(status);
        self.exact.push((id.to_owned(), status));
    }

    /// Whether [`Self::record`] may have kept only the start of this id. A character takes up to four bytes.
    pub fn may_be_truncated(id: &str) -> bool {
        id.len() > MAX_ID_BYTES - 4
    }

    /// Adds the results of another runner, or another report, of the same command.
    pub fn add(&mut self, more: Self) {
        for (id, tally) in more.groups {
            let sum = self.groups.entry(id).or_default();
            *sum = sum.plus(tally);
        }
        self.unnamed = self.unnamed.plus(more.unnamed);
        self.never_finished |= more.never_finished;
        self.left_tests_out |= more.left_tests_out;
        self.unloaded.extend(more.unloaded);
        self.exact.extend(more.exact);
        self.aliases.extend(more.aliases);
    }

    pub fn plus(mut self, more: Self) -> Self {
        self.add(more);
        self
    }

    /// Returns the results with `package` prefixed to each name.
    pub fn within(self, package: &str) -> Self {
        let named = |id: String| format!("{package}::{id}");
        Self {
            groups: self.groups.into_iter().map(|(id, tally)| (named(id), tally)).collect(),
            unloaded: self.unloaded.into_iter().map(|(file, kind)| (named(file), kind)).collect(),
            exact: self.exact.into_iter().map(|(id, status)| (named(id), status)).collect(),
            ..self
        }
    }

    pub fn total(&self) -> Tally {
        self.groups.values().fold(self.unnamed, |sum, tally| sum.plus(*tally))
    }

    /// Returns the results of only these tests.
    pub fn of_tests(&self, tests: &[String]) -> Self {
        let groups: BTreeMap<_, _> =
            tests.iter().filter_map(|test| Some((test.clone(), *self.groups.get(test)?))).collect();
        let exact = self.exact.iter().filter(|(id, _)| groups.contains_key(&group_of(id))).cloned().collect();
        Self { groups, exact, ..Self::default() }
    }

    pub fn failing(&self) -> Vec<String> {
        self.groups.iter().filter(|(_, tally)| tally.failed > 0).map(|(id, _)| id.clone()).collect()
    }
}

/// The last component of a test id, such as `adds` for `calc::tests::adds`.
pub fn last_name(id: &str) -> &str {
    id.rsplit([':', '.', '#', '/']).next().unwrap_or(id)
}

fn group_of(id: &str) -> String {
    without_line_number(without_parameters(id))
}

/// Turns `test_add[1-2]` into `test_add`. Brackets at the very start are part of the name.
fn without_parameters(id: &str) -> String {
    match (id.find('['), id.rfind(']')) {
        (Some(open), Some(close)) if 0 < open && open < close => format!("{}{}", &id[..open], &id[close + 1..]),
        _ => id.to_owned(),
    }
}

/// Removes the line number from a Rust doctest's name, such as `src/lib.rs - add (line 12)`.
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
pub mod tests;
