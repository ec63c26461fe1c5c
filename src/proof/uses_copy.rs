//! Decides whether tests that run in a private copy really use it. If they do, removing its source changes their
//! result.

use std::time::Duration;

use crate::model::failures::same_output;
use crate::model::trial::Trial;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UsesCopy {
    Yes,
    /// Whatever the command tests, it is not the copy.
    No,
    /// The command would give the same result whether or not it uses the copy.
    Unknown,
}

/// Whether the check's result can show that it uses the copy. A silent check fails in the same way for the bug and for
/// a missing file.
pub fn can_show_use_of_copy(check: &Trial) -> bool {
    !check.output.trim().is_empty() && check.setup_failure.is_none()
}

/// The timeout for a check without the source. A check that ignores the copy takes about as long as before. One that
/// uses the copy may wait forever for a server that cannot start.
pub fn timeout_without_source(with_source: &Trial) -> Duration {
    with_source.duration() * 3 + Duration::from_secs(10)
}

/// Whether a command gives the same status and output without the source, and so may be testing other code.
pub fn gives_same_result(with_source: &Trial, without_source: &Trial) -> bool {
    can_show_use_of_copy(with_source)
        && !ran_no_tests(with_source)
        && with_source.score() == without_source.score()
        && same_output(&with_source.output, &without_source.output)
}

/// `baseline` is the suite's result with the source, if that is known.
pub fn suite_uses_copy(baseline: Option<&Trial>, without_source: &Trial) -> UsesCopy {
    let passes = |trial: &Trial| u64::from(trial.score().tests.map_or(0, |tests| tests.passed));
    // A suite that tests other code can still have old failures, or a few tests that read the project's files.
    let nearly_all_still_pass =
        baseline.is_some_and(|baseline| passes(baseline) > 1 && passes(without_source) * 10 >= passes(baseline) * 9);
    if ran_no_tests(without_source) {
        UsesCopy::Unknown
    } else if without_source.passed() || nearly_all_still_pass {
        UsesCopy::No
    } else {
        UsesCopy::Yes
    }
}

/// The old failures that still load and fail when the lack of source keeps other tests from loading. They get their code
/// from somewhere else, which may already have the change in it.
pub fn failures_that_need_no_source(baseline: &Trial, without_source: &Trial) -> Vec<String> {
    let unloaded = |trial: &Trial| trial.results.as_ref().map_or(0, |results| results.unloaded.len());
    if unloaded(without_source) <= unloaded(baseline) {
        return Vec::new();
    }
    let still_failing = without_source.failing();
    baseline.failing().into_iter().filter(|test| still_failing.contains(test)).collect()
}

fn ran_no_tests(trial: &Trial) -> bool {
    match trial.score().tests {
        Some(tests) => trial.passed() && tests.passed + tests.failed == 0,
        None => trial.passed() && trial.output.to_lowercase().contains("no test"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::Results;
    use crate::model::results::tests::trial;
    use crate::model::trial::{Exit, SetupFailure};

    fn ended(status: i32, output: &str) -> Trial {
        Trial { millis: 1, output: output.into(), ..Trial::of_exit(Exit::Code(status)) }
    }

    #[test]
    fn an_old_failure_is_suspect_if_it_still_loads_when_other_tests_do_not() {
        for (baseline, without_source, is_suspect) in [
            ("a+ b-", "file_a! b-", true),
            ("a+ b-", "file_a! file_b!", false),
            ("a+ b-", "a- b-", false),
            ("a+ b+", "file_a! b+", false),
        ] {
            let found = failures_that_need_no_source(&trial(1, Some(baseline)), &trial(1, Some(without_source)));
            assert_eq!(!found.is_empty(), is_suspect, "{without_source}");
        }
    }

    #[test]
    fn a_result_is_the_same_if_it_says_something_and_only_its_times_change() {
        let unbuilt = Trial { setup_failure: Some(SetupFailure::BuildFailed), ..ended(1, "no compiler") };
        for (with_source, without_source, wanted) in [
            (ended(1, "gave 6 in 0.12s"), ended(1, "gave 6 in 1.50s"), true),
            (ended(1, "2026-01-31 23:59:59 took 2 seconds"), ended(1, "2026-02-01 00:00:01 took 3 seconds"), true),
            (ended(0, "fine"), ended(0, "fine"), true),
            (ended(1, "gave 6"), ended(1, "no module named calc"), false),
            (ended(1, "failed"), ended(2, "failed"), false),
            (ended(1, " \n"), ended(1, " \n"), false),
            (ended(0, "No tests yet"), ended(0, "No tests yet"), false),
            (unbuilt.clone(), unbuilt, false),
        ] {
            assert_eq!(gives_same_result(&with_source, &without_source), wanted, "{}", with_source.output);
        }
    }

    #[test]
    fn a_suite_ignores_the_copy_if_its_tests_still_pass() {
        for (without_source, wanted) in [
            (ended(0, "all good"), UsesCopy::No),
            (ended(0, ""), UsesCopy::No),
            (ended(1, "no module named calc"), UsesCopy::Yes),
            (ended(0, "no tests to run"), UsesCopy::Unknown),
            (Trial { results: Some(Results::default()), ..ended(0, "Ran 0") }, UsesCopy::Unknown),
        ] {
            assert_eq!(suite_uses_copy(None, &without_source), wanted, "{}", without_source.output);
        }
        let baseline = trial(1, Some("a+ b+ c-"));
        assert_eq!(suite_uses_copy(Some(&baseline), &baseline), UsesCopy::No);
        assert_eq!(suite_uses_copy(Some(&baseline), &trial(1, Some("a+ b- c-"))), UsesCopy::Yes);
    }
}
