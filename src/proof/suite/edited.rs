//! Finds the old tests that pass only because the change edited them.

use std::collections::BTreeSet;

use super::regression;
use super::runs::SuiteRuns;
use crate::model::evidence::Refusal;
use crate::model::experiment::VersionKind;
use crate::model::results::{Loss, LossKind, Results, last_name};
use crate::model::text;
use crate::model::trial::{Role, Trial};
use crate::proof::claim::Claimant;
use crate::proof::context::{RuleResult, refuse};

/// Bounds the time spent on matching old names with new ones.
const MAX_RENAMED_TESTS: usize = 1000;
/// Two names are similar if they have this share of their letters in common.
const SIMILAR_NAMES: f64 = 0.7;

#[derive(Default)]
pub struct EditedTests {
    pub files: Vec<String>,
    /// Empty if the runner names none.
    pub tests: Vec<String>,
}

/// Compares the `originals` with the change's versions of the tests. Both ran with the fix.
pub fn find(
    runs: SuiteRuns,
    before: Option<&Trial>,
    originals: &Trial,
    after: &Trial,
) -> RuleResult<Option<EditedTests>> {
    if let Some(before) = before {
        require_losses_to_be_edits(runs, before, originals, after)?;
    }
    let change = runs.context.change;
    let mut tests = fixed_by_edits(runs, originals, after)?;
    tests.extend(dropped(originals, after));
    let has_unnamed_edit = originals.failed_outside_tests() && after.passed() && !change.edited_test_files.is_empty();
    if tests.is_empty() && !has_unnamed_edit {
        return Ok(None);
    }
    let files = if change.edited_test_files.is_empty() { &change.test_files } else { &change.edited_test_files };
    Ok(Some(EditedTests { files: files.clone(), tests: tests.into_iter().collect() }))
}

/// Refuses the claim if the fix breaks an original test, and no edited expectation explains that.
fn require_losses_to_be_edits(runs: SuiteRuns, before: &Trial, originals: &Trial, after: &Trial) -> RuleResult<()> {
    let claim = runs.context.claim;
    if claim.rules.doubts.allow_test_edits {
        return Ok(());
    }
    // No old test was edited, so an added file must be hiding what the fix breaks.
    let unexplained = if runs.context.change.edited_test_files.is_empty() {
        regression::between(before, originals)
    } else {
        lost_despite_edits(claim.claimant, before, originals, after)
    };
    let Some(unexplained) = unexplained else { return Ok(()) };
    match runs.confirmed(unexplained, before, VersionKind::OriginalTests)? {
        Some(refusal) => refuse(refusal, runs.second(VersionKind::OriginalTests)?),
        None => Ok(()),
    }
}

/// Finds tests that the fix breaks, and that do not pass in their edited form either.
fn lost_despite_edits(claimant: Claimant, before: &Trial, originals: &Trial, after: &Trial) -> Option<Refusal> {
    let by_the_fix = regression::between(before, originals)?;
    let mut in_the_end = regression::between(before, after)?;
    if let (Refusal::TestsLost { losses, .. }, Some(old), Some(new)) =
        (&mut in_the_end, &before.results, &after.results)
    {
        drop_renamed(losses, old, new);
    }
    let Refusal::TestsLost { mut losses, .. } = regression::in_both(by_the_fix, in_the_end)? else { return None };
    // An agent is later asked why it removed a test that its fix breaks. An author cannot be asked, so is refused here.
    if let Claimant::Agent(_) = claimant {
        losses.retain(|loss| loss.kind == LossKind::Skipped);
    }
    if losses.is_empty() { None } else { Some(Refusal::TestsLost { role: Role::Suite, losses }) }
}

/// Removes the losses of tests that now pass under another name. A new test can stand for one lost test, if the two are
/// in the same class or file, or have similar names.
fn drop_renamed(losses: &mut Vec<Loss>, old: &Results, new: &Results) {
    let added = new.groups.iter().filter(|(test, tally)| tally.passed > 0 && !old.groups.contains_key(*test));
    let mut added: Vec<_> = added.map(|(test, _)| test.as_str()).take(MAX_RENAMED_TESTS).collect();
    let container = |test: &str| test.strip_suffix(last_name(test)).unwrap_or_default().to_owned();
    losses.retain(|Loss { test, kind }| {
        let stands_for_it = |candidate: &&str| {
            let is_beside_it = !container(test).is_empty() && container(test) == container(candidate);
            is_beside_it || text::similarity(last_name(test), last_name(candidate)) >= SIMILAR_NAMES
        };
        let renamed = if *kind == LossKind::Gone { added.iter().position(stands_for_it) } else { None };
        renamed.map(|index| added.swap_remove(index)).is_none()
    });
}

/// The tests that fail in their original form, but not after the edits.
fn fixed_by_edits(runs: SuiteRuns, originals: &Trial, after: &Trial) -> RuleResult<BTreeSet<String>> {
    let mut fixed_by_edits = regression::resolved_failures(originals, after);
    // A test whose own file was not rewritten may only be flaky.
    if !fixed_by_edits.iter().all(|test| runs.context.change.has_rewritten(test)) {
        let failing_again = runs.second(VersionKind::OriginalTests)?.failures();
        fixed_by_edits.retain(|test| failing_again.contains(test));
    }
    Ok(fixed_by_edits)
}

/// The tests that pass in their original form, and were skipped or removed. A missing test does not count if the number
/// of passes has not dropped, because it was probably moved or renamed.
fn dropped(originals: &Trial, after: &Trial) -> Vec<String> {
    let (Some(old), Some(new)) = (&originals.results, &after.results) else { return Vec::new() };
    let has_fewer_passes = new.total().passed < old.total().passed && !new.left_tests_out;
    let mut dropped = Vec::new();
    for Loss { test, kind } in old.regressions(new) {
        if kind == LossKind::Skipped || (kind == LossKind::Gone && has_fewer_passes) {
            dropped.push(test);
        }
    }
    dropped
}
