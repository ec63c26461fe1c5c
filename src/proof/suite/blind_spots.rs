//! Why a suite in which no regression was found could still hide one.

use super::readability::{has_unloaded_file, says_nothing, stopped_early, why_stalled};
use super::regression::unheard_of_failures;
use crate::model::trial::{Exit, Trial};

/// Why a regression could be hiding in a suite in which none was found. It completes a sentence about the suite.
pub fn blind_spot(before: Option<&Trial>, after: &Trial) -> Option<&'static str> {
    if let Some(problem) = why_stalled(after) {
        return Some(problem);
    }
    if after.results.as_ref().is_some_and(|results| stopped_early(after, results)) {
        return Some("stops before all its tests have run");
    }
    if after.passed() {
        return None;
    }
    let Some(before) = before else { return Some("fails, and cannot be run without the fix because there are no snapshots") };
    let Some(results) = &after.results else {
        return Some("fails with and without the fix, and cannot be read test by test");
    };
    if after.failed_outside_tests() && !has_unloaded_file(results) {
        return Some("fails with and without the fix, but reports no failing test");
    }
    if results.unnamed.failed > 0 || before.results.as_ref().is_some_and(|old| old.has_namesakes_failing_in(results)) {
        return Some("has failing tests that cannot be identified by name");
    }
    if says_nothing(after) {
        return Some("runs no tests, with or without the fix");
    }
    // Tests in a file that did not load at the start cannot have passed then. Any others that are unheard of may have.
    let more_files_load = before.results.as_ref().is_some_and(|old| old.unloaded.len() > results.unloaded.len());
    if says_nothing(before) || !(more_files_load || unheard_of_failures(before, after).is_empty()) {
        return Some("fails in tests that did not run without the fix");
    }
    None
}

/// What the user can do about a blind spot in this run of a suite.
pub fn remedy(after: &Trial) -> &'static str {
    if after.exit == Exit::TimedOut {
        "Raise --check-timeout, or name a quicker suite with --suite."
    } else if after.results.is_none() {
        "Make the suite write JUnit XML and pass the path to --junit, or use --suite to name a suite that passes."
    } else {
        "Fix the suite's failures, or use --suite to name a suite that runs to completion."
    }
}
