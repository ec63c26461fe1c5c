//! Compares runs of the suite.

use std::collections::BTreeSet;

use crate::model::evidence::{Refusal, Role, Trial};
use crate::model::results::{Fate, Loss, Results};

/// How the suite is worse `after` than `before`, if it is.
pub fn between(before: &Trial, after: &Trial) -> Option<Refusal> {
    if let Some(tests_before) = &before.results {
        let no_tests = Results::default();
        let losses = tests_before.regressions(after.results.as_ref().unwrap_or(&no_tests));
        if !losses.is_empty() {
            return Some(Refusal::TestsLost { role: Role::Suite, losses });
        }
    }
    if before.passed() && !after.passed() {
        return Some(Refusal::Fails { role: Role::Suite, score: after.score(), passes: 0 });
    }
    None
}

/// What two regressions have in common. Unless both name tests, that is the second as a whole.
pub fn in_both(first: Refusal, second: Refusal) -> Option<Refusal> {
    let (Refusal::TestsLost { role, mut losses }, Refusal::TestsLost { losses: others, .. }) = (first, &second) else {
        return Some(second);
    };
    let others: BTreeSet<_> = others.iter().map(|loss| &loss.test).collect();
    losses.retain(|loss| others.contains(&loss.test));
    if losses.is_empty() { None } else { Some(Refusal::TestsLost { role, losses }) }
}

/// Whether tests fail outright, rather than being skipped or gone.
pub fn breaks_tests(regression: &Refusal, after: &Trial) -> bool {
    match regression {
        Refusal::TestsLost { losses, .. } if !after.failed_outside_tests() => {
            losses.iter().any(|loss| loss.fate == Fate::Fails)
        }
        _ => !after.passed(),
    }
}

/// Whether something that failed at the start stops failing only with the edited versions of the tests.
pub fn mended_by_edits(before: &Trial, original_tests: &Trial, after: &Trial) -> bool {
    if !before.passed() && !original_tests.passed() && after.passed() {
        return true;
    }
    let failed_before = BTreeSet::from_iter(before.failing());
    let fails_now = BTreeSet::from_iter(after.failing());
    original_tests.failing().iter().any(|test| failed_before.contains(test) && !fails_now.contains(test))
}

/// Failing tests that the change added: none of the runs `without_additions` has them.
pub fn failing_additions(without_additions: &[&Trial], after: &Trial) -> Option<Refusal> {
    let old_results: Vec<_> = without_additions.iter().filter_map(|trial| trial.results.as_ref()).collect();
    let mut losses = Vec::new();
    for test in after.failing() {
        if !old_results.iter().any(|results| results.groups.contains_key(&test)) {
            losses.push(Loss { test, fate: Fate::Fails });
        }
    }
    if losses.is_empty() { None } else { Some(Refusal::TestsLost { role: Role::Suite, losses }) }
}
