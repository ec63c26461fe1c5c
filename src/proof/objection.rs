//! Decides whether a reviewer's objection counts, and whether a later fix has resolved it.

use crate::model::trial::{Score, Trial};

/// Why the `trial` of an objection's command says nothing about the fix. `None` if the command has tested it.
///
/// `lost_file` is a file that the command names, but that is missing or differs from the reviewer's version.
pub fn why_untried(trial: &Trial, lost_file: Option<&str>) -> Option<String> {
    if let Some(file) = lost_file {
        return Some(format!("its command needs {file}, which is not among the reviewer's scratch files"));
    }
    if trial.could_not_start() || trial.setup_failure.is_some() {
        return Some("its command cannot start".into());
    }
    let ran_no_test = trial
        .results
        .as_ref()
        .is_some_and(|results| results.total().passed + results.total().failed == 0 && trial.failures().is_empty());
    ran_no_test.then(|| "its command runs no tests".into())
}

/// Whether the trial `now` resolves an objection whose command scored `objected`. Skipping its tests does not count.
pub fn is_met(objected: Score, now: &Trial) -> bool {
    let ran_before = objected.tests.map_or(0, |tests| tests.passed + tests.failed);
    let pass_now = now.score().tests.map_or(0, |tests| tests.passed);
    now.passed() && (ran_before == 0 || pass_now > objected.tests.map_or(0, |tests| tests.passed))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::tests::trial;
    use crate::model::trial::{Exit, SetupFailure};

    #[test]
    fn an_objection_is_tried_only_if_its_command_starts_and_runs_a_test() {
        for (trial, lost_file, counts) in [
            (trial(1, None), None, true),
            (trial(1, Some("a+ b-")), None, true),
            (Trial { exit: Exit::TimedOut, ..trial(1, None) }, None, true),
            (trial(127, None), None, false),
            (trial(5, Some("")), None, false),
            (trial(0, Some("")), None, false),
            (trial(0, Some("a~")), None, false),
            (trial(2, None), Some("tests/test_new.py"), false),
            (Trial { setup_failure: Some(SetupFailure::ServerNotReady), ..trial(1, None) }, None, false),
        ] {
            assert_eq!(why_untried(&trial, lost_file).is_none(), counts, "{trial:?}");
        }
    }

    #[test]
    fn an_objection_is_met_when_what_failed_passes() {
        for (objected, now, wanted) in [
            (trial(1, None), trial(0, None), true),
            (trial(1, None), trial(1, None), false),
            (trial(1, Some("a+ b-")), trial(0, Some("a+ b+")), true),
            (trial(1, Some("a+ b-")), trial(0, Some("a+ b~")), false),
            (trial(1, Some("a+ b-")), trial(0, None), false),
        ] {
            assert_eq!(is_met(objected.score(), &now), wanted, "{now:?}");
        }
    }
}
