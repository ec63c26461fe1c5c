//! Finds the old tests that pass only because the change edited them.

use std::collections::BTreeSet;

use super::regression::{self, failures};
use super::runs::SuiteRuns;
use crate::model::evidence::Refusal;
use crate::model::experiment::VersionKind;
use crate::model::results::{Loss, LossKind};
use crate::model::trial::{Role, Trial};
use crate::proof::claim::Claimant;
use crate::proof::context::{RuleResult, refuse};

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

/// Whether every original test that fails still exists, and passes in its edited form.
pub fn all_pass_as_edited(originals: &Trial, after: &Trial) -> bool {
    let (Some(old), Some(new)) = (&originals.results, &after.results) else { return false };
    !originals.failed_outside_tests() && old.unloaded.is_empty() && old.unfixed(new).is_empty()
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
    let in_the_end = regression::between(before, after)?;
    let Refusal::TestsLost { mut losses, .. } = regression::in_both(by_the_fix, in_the_end)? else { return None };
    // An agent is later asked why it removed a test that its fix breaks. An author cannot be asked, so is refused here.
    if let Claimant::Agent(_) = claimant {
        losses.retain(|loss| loss.kind == LossKind::Skipped);
    }
    if losses.is_empty() { None } else { Some(Refusal::TestsLost { role: Role::Suite, losses }) }
}

/// The tests that fail in their original form, but not after the edits.
fn fixed_by_edits(runs: SuiteRuns, originals: &Trial, after: &Trial) -> RuleResult<BTreeSet<String>> {
    let mut fixed_by_edits = regression::resolved_failures(originals, after);
    // A test whose own file was not rewritten may only be flaky.
    if !fixed_by_edits.iter().all(|test| runs.context.change.has_rewritten(test)) {
        let failing_again = failures(runs.second(VersionKind::OriginalTests)?);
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
