//! Why a suite in which no regression was found could still hide one.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::completeness::{has_unloaded_file, reports_no_tests, stopped_early, why_unfinished};
use super::regression::failures_in_new_tests;
use crate::model::failures::without_noise;
use crate::model::text;
use crate::model::trial::{Exit, Trial};

const MAX_QUOTED_WIDTH: usize = 120;

/// A count of failures above zero, as in "2 tests failed" or "Failures: 2".
static SOME_FAILURES: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(r"(?i)\b[1-9]\d* (tests? |checks? )?fail(ed|ing|ures?)\b|\bfail(s|ed|ures?)? ?[:=] *[1-9]")
});
static FAILURE_WORD: LazyLock<Regex> =
    LazyLock::new(|| text::compile(r"(?i)\bfail(ed|ure)?\b|\bnot ok\b|assertionerror|[✕✖✗✘]"));
/// A count of zero, or the mark of a passing test, whose title may be about a failure.
static NO_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(r"(?i)\b(0|no) (\w+ )?fail|fail\w* ?[:=] *0\b|^\W*(ok|pass(ed)?)\b|\b(ok|pass(ed)?)\W*$|[✓✔]")
});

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
    // A test that is not in the baseline is never an old failure.
    if reports_no_tests(before) || !failures_in_new_tests(before, after).is_empty() {
        return Some("fails in tests that did not run without the fix");
    }
    None
}

/// The old failures that passed before any fix was made. A later baseline cannot clear the fix of those, because the fix
/// may have changed a database or a build that the baseline used.
pub fn passed_before_the_fix<'a>(old_failures: &'a [String], before_the_fix: Option<&Trial>) -> Vec<&'a String> {
    let Some(earlier) = before_the_fix.filter(|trial| !reports_no_tests(trial)) else { return Vec::new() };
    let failed_then = earlier.failures();
    // A quiet runner does not name the tests that pass.
    let ran_then =
        |test| earlier.results.as_ref().is_some_and(|old| old.unnamed.passed > 0 || old.groups.contains_key(test));
    old_failures.iter().filter(|test| !failed_then.contains(*test) && ran_then(*test)).collect()
}

/// A line about a failure that a suite prints with the fix and not without it, if only its exit status can be read.
pub fn newly_printed_failure(before: &Trial, after: &Trial) -> Option<String> {
    if after.results.is_some() {
        return None;
    }
    let printed_before: HashSet<_> = before.output.lines().map(without_noise).collect();
    let is_new_failure = |line: &&str| says_that_a_test_failed(line) && !printed_before.contains(&without_noise(line));
    after.output.lines().find(is_new_failure).map(|line| text::headline(line, MAX_QUOTED_WIDTH))
}

fn says_that_a_test_failed(line: &str) -> bool {
    SOME_FAILURES.is_match(line) || (FAILURE_WORD.is_match(line) && !NO_FAILURE.is_match(line))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_failure_is_told_from_a_pass_or_a_count_of_zero() {
        for (line, wanted) in [
            ("add 2 3 - FAILED", true),
            ("FAIL: add", true),
            ("not ok - add", true),
            ("Tests failed: 1", true),
            ("3 passed, 2 failed", true),
            ("Tests failed: 0", false),
            ("12 passed, 0 failed", false),
            ("ok - reports a failure to connect", false),
            ("retries after a failed request ... PASS", false),
            ("Tests passed: 3", false),
        ] {
            assert_eq!(says_that_a_test_failed(line), wanted, "{line}");
        }
    }
}
