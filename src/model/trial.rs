//! What daveloop saw when it ran a command itself.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::observation::Observation;
use super::results::{LossKind, Results, Tally};
use super::sample::RunSample;
use super::text;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    TimedOut,
    TooMuchOutput,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Check,
    Reproduction,
    Suite,
    Program,
    /// The command of a reviewer's objection.
    Objection,
}

impl Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Check => "check",
            Self::Reproduction => "reproduction",
            Self::Suite => "suite",
            Self::Program => "program",
            Self::Objection => "objection",
        })
    }
}

/// One execution of a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub exit: Exit,
    pub millis: u64,
    /// Head and tail of what it printed.
    pub output: String,
    /// `None` when no known test runner took part.
    pub results: Option<Results>,
    /// Set if the build, the reset or the server failed. The trial then counts as failed, and `output` is from that step.
    #[serde(rename = "setback", default, skip_serializing_if = "Option::is_none")]
    pub setup_failure: Option<SetupFailure>,
    /// What daveloop's hooks saw, if any were loaded. This is never stored, because it is large and unmasked.
    #[serde(skip)]
    pub observations: Vec<Observation>,
}

/// A failure in a step that prepares for a trial's command.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SetupFailure {
    /// The `--build` command failed.
    BuildFailed,
    /// The `--reset` command failed.
    ResetFailed,
    /// The `--serve` command ended, or was not ready in time.
    ServerNotReady,
}

/// A summary of a trial, without its output and test names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub exit: Exit,
    pub tests: Option<Tally>,
    /// How many files of tests failed to load. Their tests are not counted in `tests`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unloaded_files: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Trial {
    /// A trial of which only the exit status is known.
    pub fn of_exit(exit: Exit) -> Self {
        Self { exit, millis: 0, output: String::new(), results: None, setup_failure: None, observations: Vec::new() }
    }

    pub fn score(&self) -> Score {
        let Some(results) = &self.results else { return Score::of_exit(self.exit) };
        let unloaded_files = results.unloaded.values().filter(|kind| **kind == LossKind::Fails).count();
        Score { exit: self.exit, tests: Some(results.total()), unloaded_files }
    }

    pub fn passed(&self) -> bool {
        self.score().passed()
    }

    /// The tests that it names as failing.
    pub fn failing(&self) -> Vec<String> {
        self.results.as_ref().map(Results::failing).unwrap_or_default()
    }

    /// The tests that fail, and the files of tests that fail to load.
    pub fn failures(&self) -> BTreeSet<String> {
        let unloaded = self.results.iter().flat_map(|results| &results.unloaded);
        let failed_files = unloaded.filter(|(_, kind)| **kind == LossKind::Fails).map(|(file, _)| file.clone());
        self.failing().into_iter().chain(failed_files).collect()
    }

    /// Whether it failed for a reason other than a test, such as a build or a file that does not load.
    pub fn failed_outside_tests(&self) -> bool {
        !self.passed() && self.score().tests.is_none_or(|tests| tests.failed == 0)
    }

    /// Whether the exit status is the shell's for a program that is missing or not executable.
    pub fn could_not_start(&self) -> bool {
        self.setup_failure.is_none() && matches!(self.exit, Exit::Code(126 | 127))
    }

    pub fn duration(&self) -> Duration {
        Duration::from_millis(self.millis)
    }

    pub fn check_output(&self) -> CheckOutput {
        CheckOutput { score: self.score(), output: self.output.clone() }
    }
}

impl Score {
    /// Creates a score for a command whose tests could not be counted.
    pub const fn of_exit(exit: Exit) -> Self {
        Self { exit, tests: None, unloaded_files: 0 }
    }

    pub fn passed(&self) -> bool {
        self.exit == Exit::Code(0) && self.tests.is_none_or(|tests| tests.failed == 0)
    }

    /// Whether this run did worse than `other`, a run of the same command that may also have had failures.
    pub fn is_worse_than(&self, other: Self) -> bool {
        let tests = self.tests.unwrap_or_default();
        let others = other.tests.unwrap_or_default();
        (other.passed() && !self.passed()) || tests.failed > others.failed || tests.passed < others.passed
    }
}

impl Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.exit {
            Exit::Code(code) => write!(f, "exit {code}")?,
            Exit::TimedOut => f.write_str("timed out")?,
            Exit::TooMuchOutput => f.write_str("printed too much")?,
        }
        let Some(tests) = self.tests else { return Ok(()) };
        if self.unloaded_files > 0 {
            write!(f, " ({} failed to load, {tests})", text::count(self.unloaded_files, "test file"))
        } else if matches!(self.exit, Exit::Code(code) if code != 0) && tests.failed == 0 && tests.passed > 0 {
            write!(f, " ({tests}, but something other than a test failed)")
        } else {
            write!(f, " ({tests})")
        }
    }
}

/// What the agent is shown of a trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckOutput {
    pub score: Score,
    pub output: String,
}

/// The result of running the check before the first turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// A failing trial, if there was one.
    pub trial: Trial,
    pub runs: u32,
    pub failures: u32,
    /// How many passes in a row are needed to accept a fix.
    pub passes_needed: u32,
}

impl Baseline {
    pub fn failed(&self) -> bool {
        self.failures > 0
    }

    /// Whether the check has failed, but in no more than one run in five.
    pub fn fails_rarely(&self) -> bool {
        self.failed() && self.failures * 5 <= self.runs
    }

    /// The counts of runs and failures. The time that they took is not stored.
    pub fn sample(&self) -> RunSample {
        RunSample { runs: self.runs, failures: self.failures, spent: Duration::ZERO }
    }
}

#[cfg(test)]
mod tests {
    use crate::model::results::tests::trial;

    #[test]
    fn a_score_says_what_failed() {
        for (status, tests, wanted) in [
            (1, None, "exit 1"),
            (0, Some("a+"), "exit 0 (1 passed)"),
            (1, Some("a+ b-"), "exit 1 (1 failed, 1 passed)"),
            (1, Some("a+ f! g!"), "exit 1 (2 test files failed to load, 1 passed)"),
            (1, Some("a+"), "exit 1 (1 passed, but something other than a test failed)"),
        ] {
            assert_eq!(trial(status, tests).score().to_string(), wanted);
        }
    }
}
