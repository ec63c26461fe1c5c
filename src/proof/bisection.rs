//! The decisions of a bisection: what a trial says about a commit, and which commit to try next.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::bisection::CommitStatus;
use crate::model::ids::CommitId;
use crate::model::results::Tally;
use crate::model::text;
use crate::model::trial::{Exit, Trial};

/// The exit status with which a `git bisect run` script says that a commit cannot be tested.
const EXIT_TO_SKIP: Exit = Exit::Code(125);

/// Matches errors that mean the code does not build or load. It is used only if no runner has named a failing test.
static DOES_NOT_LOAD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"\b(Syntax|Indentation|Import|ModuleNotFound|Load)Error\b|\b[Ss]yntax error|Parse error|Cannot find module",
        r"|could not compile|\[build failed\]|COMPILATION ERROR|\berror (TS|CS)\d+|:\d+:\d+: (fatal )?error",
        r"|undefined reference|can't open file",
    );
    text::compile(pattern)
});

/// Classifies a commit by the check's `trial` on it. `current` is the failure that the user wants fixed.
pub fn status_of(trial: &Trial, current: &Trial) -> CommitStatus {
    if trial.exit == EXIT_TO_SKIP && current.exit != EXIT_TO_SKIP {
        return CommitStatus::Skipped;
    }
    if !does_not_load(current)
        && let Some(status) = status_by_failing_tests(trial, current)
    {
        return status;
    }
    if trial.passed() {
        return CommitStatus::Good;
    }
    let ends_like_current = (trial.exit == Exit::TimedOut) == (current.exit == Exit::TimedOut);
    if ends_like_current && does_not_load(trial) == does_not_load(current) {
        CommitStatus::Bad
    } else {
        CommitStatus::Skipped
    }
}

/// Classifies a commit by the tests that fail in `current`. Returns `None` if `current` names no failing test.
///
/// Other tests are ignored, because at an old commit they may fail on a feature that was added later.
fn status_by_failing_tests(trial: &Trial, current: &Trial) -> Option<CommitStatus> {
    let currently_failing = current.failing();
    if currently_failing.is_empty() {
        return None;
    }
    let Some(results) = &trial.results else { return Some(CommitStatus::Skipped) };
    let tallies: Vec<Tally> = currently_failing.iter().filter_map(|test| results.groups.get(test)).copied().collect();
    if tallies.iter().any(|tally| tally.failed > 0) {
        return Some(CommitStatus::Bad);
    }
    let named_as_passing = tallies.iter().filter(|tally| tally.passed > 0).count();
    // A quiet runner only counts passing tests, and a runner that stops at a failure may not have reached these tests.
    let ran_them_all = trial.passed() || tests_run(trial) >= tests_run(current);
    let unnamed = currently_failing.len() - tallies.len();
    let may_have_passed_unnamed =
        ran_them_all && results.unloaded.is_empty() && results.unnamed.passed as usize >= unnamed;
    let all_pass = named_as_passing == tallies.len() && (unnamed == 0 || may_have_passed_unnamed);
    Some(if all_pass { CommitStatus::Good } else { CommitStatus::Skipped })
}

fn tests_run(trial: &Trial) -> u32 {
    trial.score().tests.map_or(0, Tally::all)
}

fn does_not_load(trial: &Trial) -> bool {
    let has_unloaded_file = trial.results.as_ref().is_some_and(|results| !results.unloaded.is_empty());
    if trial.passed() {
        return false;
    }
    trial.setup_failure.is_some()
        || trial.could_not_start()
        || has_unloaded_file
        || (trial.failed_outside_tests() && DOES_NOT_LOAD.is_match(&trial.output))
}

/// Picks the next commit to test from the `suspects` for which `untried` is true.
///
/// `suspects` must be sorted so that the commit which best halves the range comes first.
pub fn next_to_try(suspects: &[CommitId], skips: usize, untried: impl Fn(&CommitId) -> bool) -> Option<&CommitId> {
    let open: Vec<_> = suspects.iter().filter(|commit| untried(commit)).collect();
    // Commits that do not build tend to be adjacent. Multiples of the golden ratio spread the next tries evenly.
    let share = (skips as f64 * 0.618_034).fract();
    open.get((open.len() as f64 * share) as usize).copied()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::bisection::CommitStatus::{Bad, Good, Skipped};
    use crate::model::results::LossKind;
    use crate::model::results::tests::trial;
    use crate::model::trial::SetupFailure;

    fn script(output: &str) -> Trial {
        Trial { output: output.into(), ..trial(1, None) }
    }

    fn unloaded() -> Trial {
        let mut trial = trial(2, Some("file-"));
        trial.results.as_mut().unwrap().unloaded.insert("file".into(), LossKind::Fails);
        trial
    }

    /// A trial from a runner that names only its `failures`.
    fn quiet(passed: u32, failures: &str) -> Trial {
        let mut trial = trial(i32::from(!failures.is_empty()), Some(failures));
        trial.results.as_mut().unwrap().unnamed.passed = passed;
        trial
    }

    #[test]
    fn a_commit_is_bad_only_if_it_fails_like_the_current_version() {
        let test_fails = || trial(1, Some("a- b+"));
        let unbuilt = || Trial { setup_failure: Some(SetupFailure::BuildFailed), ..trial(1, None) };
        let hangs = || Trial { exit: Exit::TimedOut, ..trial(1, None) };
        for (current, there, wanted) in [
            (test_fails(), trial(0, Some("a+ b+")), Good),
            (test_fails(), trial(1, Some("a+ b-")), Good),
            (test_fails(), quiet(2, ""), Good),
            (quiet(2, "c-"), quiet(2, "b-"), Good),
            (quiet(2, "c-"), quiet(1, "b-"), Skipped),
            (test_fails(), trial(1, Some("a- b-")), Bad),
            (test_fails(), trial(0, Some("a~ b+")), Skipped),
            (test_fails(), trial(0, Some("b+")), Skipped),
            (test_fails(), quiet(0, ""), Skipped),
            (test_fails(), unloaded(), Skipped),
            (test_fails(), unbuilt(), Skipped),
            (test_fails(), hangs(), Skipped),
            (script("gave 6"), trial(0, None), Good),
            (script("gave 6"), script("gave 7"), Bad),
            (script("gave 6"), script("SyntaxError: '(' was never closed"), Skipped),
            (script("gave 6"), trial(125, None), Skipped),
            (script("gave 6"), trial(127, None), Skipped),
            (script("gave 6"), hangs(), Skipped),
            (hangs(), hangs(), Bad),
            (script("ImportError: x"), script("ImportError: x"), Bad),
            (unloaded(), unloaded(), Bad),
            (unloaded(), trial(0, Some("a+")), Good),
            (unbuilt(), unbuilt(), Bad),
            (unbuilt(), trial(1, Some("a-")), Skipped),
        ] {
            assert_eq!(status_of(&there, &current), wanted, "{there:?}, and currently {current:?}");
        }
    }

    #[test]
    fn after_a_skip_the_next_try_is_far_from_it() {
        let suspects: Vec<_> = (0..100).map(|place| place.to_string()).map(CommitId::new).collect();
        let tries: Vec<_> = (0..4).map(|skips| next_to_try(&suspects, skips, |_| true).unwrap().as_str()).collect();
        assert_eq!(tries, ["0", "61", "23", "85"]);
        assert_eq!(next_to_try(&suspects, 3, |commit| commit.as_str() == "7").unwrap().as_str(), "7");
        assert_eq!(next_to_try(&suspects, 0, |_| false), None);
    }
}
