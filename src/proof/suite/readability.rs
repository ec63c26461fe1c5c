//! How much a run of a suite tells.

use crate::model::results::{Fate, Results, Tally};
use crate::model::settings::CommandLine;
use crate::model::trial::{Exit, Role, Trial};
use crate::proof::inquiry::demand_on;

/// The status with which pytest and unittest say that they found no test.
const NO_TESTS: Exit = Exit::Code(5);

/// What launchers say of a runner that is missing, under a status of their own.
const NOT_INSTALLED: [&str; 5] = [
    "No module named pytest",
    "Failed to spawn: `pytest`",
    "] Error 127",
    "Bundler::GemNotFound",
    "Run `bundle install`",
];

/// It passes, and not by running nothing.
pub fn is_green(suite: &CommandLine, trial: &Trial) -> bool {
    demand_on(suite).shortfall(Role::Suite, trial, 0).is_none()
}

/// A script can also exit 127 after it has run tests.
pub fn never_ran(trial: &Trial) -> bool {
    let is_not_installed = || trial.setback.is_none() && NOT_INSTALLED.iter().any(|sign| trial.output.contains(sign));
    says_nothing(trial) && (trial.could_not_start() || is_not_installed())
}

pub fn why_stalled(trial: &Trial) -> Option<&'static str> {
    if never_ran(trial) {
        Some("cannot start")
    } else if trial.exit == Exit::TimedOut {
        Some("timed out")
    } else {
        None
    }
}

/// Whether the run has no test to its name, and is not even a plain success.
pub fn says_nothing(trial: &Trial) -> bool {
    match &trial.results {
        Some(results) => results.total() == Tally::default(),
        None => !trial.passed(),
    }
}

pub fn has_no_tests(trial: &Trial) -> bool {
    let Some(results) = &trial.results else { return false };
    let Tally { passed, failed, .. } = results.total();
    passed == 0 && failed == 0 && !results.cut_short && (trial.passed() || trial.exit == NO_TESTS)
}

/// Whether each test that its tree has is in its results.
pub fn ran_every_test(trial: &Trial) -> bool {
    let Some(results) = &trial.results else { return false };
    let ended_by_a_test = !trial.failed_outside_tests() || has_no_tests(trial);
    ended_by_a_test && !stopped_early(trial, results) && !has_unloaded_file(results)
}

pub fn stopped_early(trial: &Trial, results: &Results) -> bool {
    results.cut_short || results.left_tests_out || trial.exit == Exit::TimedOut
}

pub fn has_unloaded_file(results: &Results) -> bool {
    results.unloaded.values().any(|fate| *fate == Fate::Fails)
}
