//! Checks whether a run of a suite started, finished and reported its tests.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::results::{LossKind, Results, Tally};
use crate::model::text;
use crate::model::trial::{Exit, Trial};

/// The status with which pytest and unittest say that they found no test.
const EXIT_NO_TESTS: Exit = Exit::Code(5);

/// Messages that launchers print when the runner is missing. They exit with their own status, and not with 127.
const NOT_INSTALLED: [&str; 4] =
    ["No module named pytest", "Failed to spawn: `pytest`", "Bundler::GemNotFound", "Run `bundle install`"];

/// What make prints if a rule's program is missing. The word before the number depends on the user's language.
static MAKE_ERROR_127: LazyLock<Regex> = LazyLock::new(|| text::compile(r"\] \S+ 127\b"));

/// Whether the suite failed to start. The exit status is not enough, since a script can exit 127 after running tests.
pub fn never_ran(trial: &Trial) -> bool {
    let is_not_installed = || {
        let says_so = NOT_INSTALLED.iter().any(|sign| trial.output.contains(sign));
        trial.setup_failure.is_none() && (says_so || MAKE_ERROR_127.is_match(&trial.output))
    };
    reports_no_tests(trial) && (trial.could_not_start() || is_not_installed())
}

/// Returns "cannot start" or "timed out" if that is why the suite did not finish.
pub fn why_unfinished(trial: &Trial) -> Option<&'static str> {
    if never_ran(trial) {
        Some("cannot start")
    } else if trial.exit == Exit::TimedOut {
        Some("timed out")
    } else {
        None
    }
}

/// Whether the run reported no tests. A run that passed without any readable results does not count.
pub fn reports_no_tests(trial: &Trial) -> bool {
    match &trial.results {
        Some(results) => results.total() == Tally::default(),
        None => !trial.passed(),
    }
}

/// Whether the run ended by itself without passing a single test, as a wrong command does.
pub fn loads_no_test(trial: &Trial) -> bool {
    let has_a_pass = trial.results.as_ref().map_or(trial.passed(), |results| results.total().passed > 0);
    !has_a_pass && trial.exit != Exit::TimedOut
}

/// Whether pytest failed only because its arguments name no test.
pub fn selects_no_test(trial: &Trial) -> bool {
    let says = |text| trial.output.contains(text);
    let names_missing_test = says("ERROR: file or directory not found:") || says("ERROR: not found:");
    !trial.passed() && (has_no_tests(trial) || (names_missing_test && !says("ERROR collecting")))
}

pub fn has_no_tests(trial: &Trial) -> bool {
    let Some(results) = &trial.results else { return false };
    let Tally { passed, failed, .. } = results.total();
    passed == 0 && failed == 0 && !results.never_finished && (trial.passed() || trial.exit == EXIT_NO_TESTS)
}

/// Whether the results include every test in that version of the project.
pub fn ran_every_test(trial: &Trial) -> bool {
    let Some(results) = &trial.results else { return false };
    let ended_by_a_test = !trial.failed_outside_tests() || has_no_tests(trial);
    ended_by_a_test && !stopped_early(trial, results) && !has_unloaded_file(results)
}

pub fn stopped_early(trial: &Trial, results: &Results) -> bool {
    results.never_finished || results.left_tests_out || trial.exit == Exit::TimedOut
}

pub fn has_unloaded_file(results: &Results) -> bool {
    results.unloaded.values().any(|kind| *kind == LossKind::Fails)
}
