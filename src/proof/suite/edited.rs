//! Finds the old tests that hold only as the change has edited them.

use std::collections::BTreeSet;

use super::regression::{self, failures};
use super::runs::Runs;
use crate::model::evidence::Refusal;
use crate::model::experiment::Tree;
use crate::model::results::{Fate, Loss};
use crate::model::trial::{Role, Trial};
use crate::proof::claim::Claimant;
use crate::proof::inquiry::{Answer, refuse};

#[derive(Default)]
pub struct Edited {
    pub files: Vec<String>,
    /// Empty if the runner names none.
    pub tests: Vec<String>,
}

/// Compares the `originals` with the change's versions of the tests. Both ran with the fix.
pub fn find(runs: Runs, before: Option<&Trial>, originals: &Trial, after: &Trial) -> Answer<Option<Edited>> {
    if let Some(before) = before {
        require_losses_to_be_edits(runs, before, originals, after)?;
    }
    let change = runs.inquiry.change;
    let mut tests = mended(runs, originals, after)?;
    tests.extend(dropped(originals, after));
    let has_unnamed_edit = originals.failed_outside_tests() && after.passed() && !change.edited_test_files.is_empty();
    if tests.is_empty() && !has_unnamed_edit {
        return Ok(None);
    }
    let files = if change.edited_test_files.is_empty() { &change.test_files } else { &change.edited_test_files };
    Ok(Some(Edited { files: files.clone(), tests: tests.into_iter().collect() }))
}

/// Whether each failure of the original tests is in a test that is still there, and passes as it was edited.
pub fn all_pass_as_edited(originals: &Trial, after: &Trial) -> bool {
    let (Some(old), Some(new)) = (&originals.results, &after.results) else { return false };
    !originals.failed_outside_tests() && old.unloaded.is_empty() && old.unfixed(new).is_empty()
}

/// Refuses the claim if the fix costs an original test in a way that no new expectation accounts for.
fn require_losses_to_be_edits(runs: Runs, before: &Trial, originals: &Trial, after: &Trial) -> Answer<()> {
    let claim = runs.inquiry.claim;
    if claim.rules.doubts.allow_test_edits {
        return Ok(());
    }
    // With no old test edited, it is an added file that props up whatever the fix breaks.
    let inexcusable = if runs.inquiry.change.edited_test_files.is_empty() {
        regression::between(before, originals)
    } else {
        lost_despite_edits(claim.claimant, before, originals, after)
    };
    let Some(inexcusable) = inexcusable else { return Ok(()) };
    match runs.confirmed(inexcusable, before, Tree::OriginalTests)? {
        Some(refusal) => refuse(refusal, runs.second(Tree::OriginalTests)?),
        None => Ok(()),
    }
}

/// Tests that the fix costs, and that do not pass as they were edited either.
fn lost_despite_edits(claimant: Claimant, before: &Trial, originals: &Trial, after: &Trial) -> Option<Refusal> {
    let by_the_fix = regression::between(before, originals)?;
    let in_the_end = regression::between(before, after)?;
    let Refusal::TestsLost { mut losses, .. } = regression::in_both(by_the_fix, in_the_end)? else { return None };
    // An agent is asked why it dropped a test that its fix breaks. Where nobody can be, that speaks against the fix.
    if let Claimant::Agent(_) = claimant {
        losses.retain(|loss| loss.fate == Fate::Skipped);
    }
    if losses.is_empty() { None } else { Some(Refusal::TestsLost { role: Role::Suite, losses }) }
}

/// Tests that fail as they were, and not as they are.
fn mended(runs: Runs, originals: &Trial, after: &Trial) -> Answer<BTreeSet<String>> {
    let mut mended = regression::failures_ended(originals, after);
    // A test whose own file was not rewritten may only be flaky.
    if !mended.iter().all(|test| runs.inquiry.change.has_rewritten(test)) {
        let failing_again = failures(runs.second(Tree::OriginalTests)?);
        mended.retain(|test| failing_again.contains(test));
    }
    Ok(mended)
}

/// Tests that pass as they were, and were skipped or removed. One that was moved or renamed is in a new one's place.
fn dropped(originals: &Trial, after: &Trial) -> Vec<String> {
    let (Some(old), Some(new)) = (&originals.results, &after.results) else { return Vec::new() };
    let has_fewer_passes = new.total().passed < old.total().passed && !new.left_tests_out;
    let mut dropped = Vec::new();
    for Loss { test, fate } in old.regressions(new) {
        if fate == Fate::Skipped || (fate == Fate::Gone && has_fewer_passes) {
            dropped.push(test);
        }
    }
    dropped
}
