//! Decides whether a fix that has been proved still holds in another tree, such as the one that is to be committed.

use super::suite::{between, blind_spot, failures_in_new_tests, in_both};
use crate::model::evidence::{BeforeAndAfter, Refusal};
use crate::model::trial::{Role, Trial};

/// A proof that needed no more passes than this is not flaky, so one run is enough to repeat it.
const STEADY_PASSES: u32 = 4;

/// How often the command that proved the fix must pass in order to repeat that proof.
pub fn runs_to_repeat(proof: &BeforeAndAfter) -> u32 {
    if proof.passes <= STEADY_PASSES { 1 } else { proof.passes }
}

/// Whether a run of the command that proved the fix shows that the bug is gone.
pub fn shows_fix(proof: &BeforeAndAfter, trial: &Trial) -> bool {
    let ran_no_test = |trial: &Trial| trial.score().tests.is_none_or(|tests| tests.passed == 0);
    if proof.after.tests.is_some_and(|tests| tests.passed > 0) && ran_no_test(trial) {
        return false;
    }
    if proof.after.passed() {
        return trial.passed();
    }
    // The command is a suite with old failures, so only the tests that showed the bug count.
    let failures = trial.failures();
    trial.score().unloaded_files <= proof.after.unloaded_files
        && !proof.tests_fixed.iter().any(|test| failures.contains(test))
}

/// What the runs of a suite show about a fix.
#[derive(Debug, PartialEq)]
pub enum SuiteComparison {
    Held,
    Regression(Refusal),
    /// The suite could hide a regression. The text follows the suite's command in a sentence.
    Unknown(&'static str),
}

/// Compares a suite's run without the fix with two runs with it. Only what both of those show counts.
pub fn compare_suite(before: &Trial, after: [&Trial; 2]) -> SuiteComparison {
    let regression_in = |after: &Trial| {
        let added = failures_in_new_tests(before, after);
        let has_failing_addition = before.results.is_some() && !added.is_empty();
        between(before, after).or_else(|| has_failing_addition.then(|| Refusal::tests_fail(Role::Suite, added)))
    };
    if let [Some(first), Some(second)] = after.map(regression_in)
        && let Some(confirmed) = in_both(first, second)
    {
        return SuiteComparison::Regression(confirmed);
    }
    match after.map(|after| blind_spot(Some(before), after)) {
        [Some(problem), Some(_)] => SuiteComparison::Unknown(problem),
        _ => SuiteComparison::Held,
    }
}
