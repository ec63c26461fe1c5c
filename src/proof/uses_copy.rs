//! Whether tests that run in a private copy see that copy. If they do, it matters to them when its source is gone.

use std::time::Duration;

use super::failures::says_the_same;
use crate::model::trial::Trial;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UsesCopy {
    Yes,
    /// Whatever the command tests, it is not the copy.
    No,
    /// The command would do the same either way.
    Unknown,
}

/// A check that says nothing fails alike for the bug and for a missing file.
pub fn can_show_use_of_copy(check: &Trial) -> bool {
    !check.output.trim().is_empty() && check.setback.is_none()
}

/// How long to wait for a check without the source. One that is blind takes about as long as before, and one that
/// sees may wait for ever, for a server that cannot start.
pub fn patience_without_source(with_source: &Trial) -> Duration {
    with_source.duration() * 3 + Duration::from_secs(10)
}

pub fn check_uses_copy(with_source: &Trial, without_source: &Trial) -> UsesCopy {
    if !can_show_use_of_copy(with_source) || ran_no_tests(with_source) {
        UsesCopy::Unknown
    } else if with_source.score() == without_source.score()
        && says_the_same(&with_source.output, &without_source.output)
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
    use crate::model::trial::{Exit, Setback};

    fn ended(status: i32, output: &str) -> Trial {
        Trial { exit: Exit::Code(status), millis: 1, output: output.into(), results: None, setback: None }
    }

    #[test]
    fn a_check_is_blind_if_it_ends_the_same_way_and_says_the_same() {
        let unbuilt = Trial { setback: Some(Setback::BuildFailed), ..ended(1, "no compiler") };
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
    fn a_suite_is_blind_if_its_tests_still_pass() {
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
