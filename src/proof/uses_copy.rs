//! Decides whether tests that run in a private copy really use it. If they do, removing its source changes their
//! result.

use std::time::Duration;

use super::failures::same_output;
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

pub fn check_uses_copy(with_source: &Trial, without_source: &Trial) -> UsesCopy {
    if !can_show_use_of_copy(with_source) || ran_no_tests(with_source) {
        UsesCopy::Unknown
    } else if with_source.score() == without_source.score() && same_output(&with_source.output, &without_source.output)
    {
        UsesCopy::No
    } else {
        UsesCopy::Yes
    }
}

pub fn suite_uses_copy(without_source: &Trial) -> UsesCopy {
    if !without_source.passed() {
        UsesCopy::Yes
    } else if ran_no_tests(without_source) {
        UsesCopy::Unknown
    } else {
        UsesCopy::No
    }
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
    use crate::model::trial::{Exit, SetupFailure};

    fn ended(status: i32, output: &str) -> Trial {
        Trial { exit: Exit::Code(status), millis: 1, output: output.into(), results: None, setup_failure: None }
    }

    #[test]
    fn a_check_ignores_the_copy_if_its_status_and_output_do_not_change() {
        let unbuilt = Trial { setup_failure: Some(SetupFailure::BuildFailed), ..ended(1, "no compiler") };
        for (with_source, without_source, wanted) in [
            (ended(1, "gave 6 in 0.12s"), ended(1, "gave 6 in 1.50s"), UsesCopy::No),
            (
                ended(1, "2026-01-31 23:59:59 took 2 seconds"),
                ended(1, "2026-02-01 00:00:01 took 3 seconds"),
                UsesCopy::No,
            ),
            (ended(0, "fine"), ended(0, "fine"), UsesCopy::No),
            (ended(1, "gave 6"), ended(1, "no module named calc"), UsesCopy::Yes),
            (ended(1, "failed"), ended(2, "failed"), UsesCopy::Yes),
            (ended(1, " \n"), ended(1, " \n"), UsesCopy::Unknown),
            (ended(0, "No tests yet"), ended(0, "No tests yet"), UsesCopy::Unknown),
            (unbuilt.clone(), unbuilt, UsesCopy::Unknown),
        ] {
            assert_eq!(check_uses_copy(&with_source, &without_source), wanted, "{}", with_source.output);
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
            assert_eq!(suite_uses_copy(&without_source), wanted, "{}", without_source.output);
        }
    }
}
