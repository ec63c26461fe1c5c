//! Why a suite in which no regression was found could still hide one.

use super::completeness::{has_unloaded_file, reports_no_tests, stopped_early, why_unfinished};
use super::regression::failures_in_new_tests;
use crate::model::trial::{Exit, Trial};

/// Why a suite could hide a regression although none was found. The text follows the suite's command in a sentence.
pub fn blind_spot(before: Option<&Trial>, after: &Trial) -> Option<&'static str> {
    if let Some(problem) = why_unfinished(after) {
        return Some(problem);
    }
    if after.results.as_ref().is_some_and(|results| stopped_early(after, results)) {
        return Some("stops before all its tests have run");
    }
    if after.passed() {
        return None;
    }
    let Some(before) = before else {
        return Some("fails, and cannot be run without the fix because there are no snapshots");
    };
    let Some(results) = &after.results else {
        return Some("fails with and without the fix, and cannot be read test by test");
    };
    if after.failed_outside_tests() && !has_unloaded_file(results) {
        return Some("fails with and without the fix, but reports no failing test");
    }
    if results.unnamed.failed > 0 || before.results.as_ref().is_some_and(|old| old.has_ambiguous_failures_in(results)) {
        return Some("has failing tests that cannot be identified by name");
    }
    if reports_no_tests(after) {
        return Some("runs no tests, with or without the fix");
    }
    // Tests in a file that did not load at the start cannot have passed then. Other tests missing from `before` may
    // have.
    let more_files_load = before.results.as_ref().is_some_and(|old| old.unloaded.len() > results.unloaded.len());
    if reports_no_tests(before) || !(more_files_load || failures_in_new_tests(before, after).is_empty()) {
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
