//! Compares runs of a suite.

use std::collections::{BTreeSet, HashSet};

use super::completeness::{never_ran, why_unfinished};
use crate::model::evidence::Refusal;
use crate::model::results::{LossKind, Results, last_name};
use crate::model::trial::{Role, Trial};

/// Returns the regression from `before` to `after`, if there is one.
pub fn between(before: &Trial, after: &Trial) -> Option<Refusal> {
    let fails = Refusal::Fails { role: Role::Suite, score: after.score(), passes: 0 };
    if why_unfinished(after).is_some() {
        // How far a suite gets before it times out varies, so its tests are not compared.
        let is_as_before = why_unfinished(before) == why_unfinished(after) || never_ran(before);
        return if is_as_before { None } else { Some(fails) };
    }
    if let Some(tests_before) = &before.results {
        let no_tests = Results::default();
        let tests_after = after.results.as_ref().unwrap_or(&no_tests);
        let mut losses = tests_before.regressions(tests_after);
        if tests_after.left_tests_out {
            // A run that stops at its first failure has not lost the tests after that one.
            losses.retain(|loss| loss.kind != LossKind::Gone);
        }
        if !losses.is_empty() {
            return Some(Refusal::TestsLost { role: Role::Suite, losses });
        }
    }
    if before.passed() && !after.passed() {
        let failing = after.failing();
        return Some(if failing.is_empty() { fails } else { Refusal::tests_fail(Role::Suite, failing) });
    }
    None
}

/// Returns the lost tests that two regressions share. If either names no tests, returns the second unchanged.
pub fn in_both(first: Refusal, second: Refusal) -> Option<Refusal> {
    let (Refusal::TestsLost { role, mut losses }, Refusal::TestsLost { losses: others, .. }) = (first, &second) else {
        return Some(second);
    };
    let others: HashSet<_> = others.iter().map(|loss| &loss.test).collect();
    losses.retain(|loss| others.contains(&loss.test));
    if losses.is_empty() { None } else { Some(Refusal::TestsLost { role, losses }) }
}

/// Whether tests fail outright, rather than being skipped or gone.
pub fn breaks_tests(regression: &Refusal, after: &Trial) -> bool {
    match regression {
        Refusal::TestsLost { losses, .. } if !after.failed_outside_tests() => {
            losses.iter().any(|loss| loss.kind == LossKind::Fails)
        }
        _ => !after.passed(),
    }
}

pub fn failing_in_both(before: &Trial, after: &Trial) -> Vec<String> {
    let mut failing = after.failures();
    let (failed_before, moved) = (before.failures(), missing_failure_names(before, after));
    failing.retain(|test| failed_before.contains(test) || moved.contains(last_name(test)));
    failing.into_iter().collect()
}

/// The failures of `after` in tests or files that `earlier` does not have at all.
pub fn failures_in_new_tests(earlier: &Trial, after: &Trial) -> BTreeSet<String> {
    let mut in_new_tests = after.failures();
    if let Some(known) = &earlier.results {
        let moved = missing_failure_names(earlier, after);
        in_new_tests.retain(|test| {
            !known.groups.contains_key(test) && !known.unloaded.contains_key(test) && !moved.contains(last_name(test))
        });
    }
    in_new_tests
}

/// The short names of failing tests that are missing from `after`. A new failure with such a name is a moved test.
fn missing_failure_names(earlier: &Trial, after: &Trial) -> BTreeSet<String> {
    let mut gone = earlier.failing();
    gone.retain(|test| after.results.as_ref().is_some_and(|results| !results.groups.contains_key(test)));
    gone.iter().map(|test| last_name(test).to_owned()).collect()
}

/// The failures of `earlier` that do not occur in `after`, either in the same file or in another.
pub fn resolved_failures(earlier: &Trial, after: &Trial) -> BTreeSet<String> {
    let (failed_before, failing) = (earlier.failures(), after.failures());
    let elsewhere: BTreeSet<_> = failing.difference(&failed_before).map(|test| last_name(test)).collect();
    let moved = missing_failure_names(earlier, after);
    let has_moved = |test: &str| moved.contains(last_name(test)) && elsewhere.contains(last_name(test));
    failed_before.difference(&failing).filter(|test| !has_moved(test)).cloned().collect()
}
