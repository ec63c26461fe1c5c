//! Makes sure that everything a fix needs leaves the private copy with it. The rest of the copy is deleted.

use std::collections::HashSet;

use anyhow::Result;

use super::Run;
use super::recorder::Recorder;
use super::retest::{Expectations, Retest, RetestResult, RetestTrees};
use crate::checkout::{Advance, Author, Checkout, FileGroup};
use crate::lab::{self, CopyStart};
use crate::model::event::Sink;
use crate::model::ids::TreeId;
use crate::model::place::Place;
use crate::model::snapshot::Trees;
use crate::model::state::State;
use crate::model::text;
use crate::snapshots::{Change, Snapshots, TreePath};

/// Where no test can tell, a folder in which the agent has written more files than this is taken for build output.
const MAX_UNTESTED_GROUP_FILES: usize = 20;

impl Run<'_> {
    /// Adds to the run's changes those files outside its snapshots without which the fix fails in a fresh copy.
    ///
    /// Returns the folders and files that the fix may rest on, and that cannot be delivered.
    pub(super) async fn carry_needed_files(&mut self, expected: &Expectations) -> Result<Vec<String>> {
        let groups = self.unrecorded_files()?;
        if groups.is_empty() || !expected.has_proof() {
            return self.carry_small_groups(groups).map(|()| Vec::new());
        }
        let names: Vec<_> = groups.iter().map(|group| group.name.to_string()).collect();
        self.note(format!(
            "Testing in a fresh copy whether the fix needs these files, which git does not track: {}",
            text::list(&names, 10)
        ));
        self.changes().snapshot_if_needed()?;
        let state = self.state().clone();
        let Some(Trees { base, head, .. }) = &state.trees else { return Ok(Vec::new()) };
        let optional = FileGroup::changes_of(&groups);
        let start = CopyStart { snapshot: head, commit: state.start_commit.as_ref(), base, optional: &optional };
        let mut retest = Retest::open(&self.session.project, &state, expected, start, self.stop.clone())?;
        let trees =
            RetestTrees { with_fix: head.tree.clone(), without_fix: base.tree.clone(), users_tests: Vec::new() };
        let outcome = retest.test_with_fewest_of(&groups, &trees, &mut self.recorder).await;
        retest.lab.close();
        match outcome? {
            (RetestResult::Fails(_), _) => self.carry_small_groups(groups).map(|()| names),
            (_, needed) => self.carry(&needed).map(|()| Vec::new()),
        }
    }

    /// Saves what the agent may have written by hand, although no test needs it. Call this as the run ends.
    pub(super) fn carry_remaining_files(&mut self) -> Result<()> {
        self.carry_small_groups(self.unrecorded_files()?)
    }

    fn carry_small_groups(&mut self, groups: Vec<FileGroup>) -> Result<()> {
        self.carry(&handwritten(groups, |change| self.lab.adds_path_of_copy(change))?)
    }

    fn unrecorded_files(&self) -> Result<Vec<FileGroup>> {
        match self.trees() {
            Some(trees) if self.header.place == Place::PrivateCopy && self.turns.is_some() => {
                let original = self.session.project.checkout();
                self.checkout().unrecorded_files(&original, &trees.head, &self.state().turn_times)
            }
            _ => Ok(Vec::new()),
        }
    }

    fn carry(&mut self, groups: &[FileGroup]) -> Result<()> {
        let changes = FileGroup::changes_of(groups);
        if changes.is_empty() {
            return Ok(());
        }
        self.changes().snapshot_if_needed()?;
        self.lab.checkout_mut().start_tracking(&changes)?;
        self.changes().expect_changes_by(Author::Run);
        self.changes().snapshot_if_needed()?;
        self.revise_base(&Vec::from_iter(changes.iter().map(Change::reversed)))?;
        self.note(format!(
            "These files are part of the run's changes, although the diff does not show them: {}",
            Change::list_paths(&changes)
        ));
        Ok(())
    }

    /// Counts as the run's what its commands have changed since the first turn, such as a tracked file that the build
    /// regenerates. While the fix is judged, such changes are kept out of it, so that no test's output counts as a fix.
    pub fn include_regenerated_files(&mut self) -> Result<()> {
        self.changes().snapshot_if_needed()?;
        // In the user's folder such a change may be theirs. The test of a commit finds out whether a command makes it.
        if self.header.place != Place::PrivateCopy {
            return Ok(());
        }
        let state = self.state();
        let (Some(first), Some(trees)) = (&state.first_snapshot, &state.trees) else { return Ok(()) };
        let snapshots = self.checkout().snapshots();
        let changed_since_first_turn = changed_since_first_turn(state, snapshots, &trees.head.tree);
        let in_fix = paths_of(snapshots.tree_changes(&trees.base.tree, &trees.head.tree)?);
        let mut reverts = Vec::new();
        // The first snapshot may be gone if an earlier release has cleaned the store.
        for change in snapshots.tree_changes(&first.tree, &trees.base.tree).unwrap_or_default() {
            let is_regenerated = change.from.is_some()
                && changed_since_first_turn.contains(&change.path)
                && !self.lab.adds_path_of_copy(&change)?;
            if is_regenerated || in_fix.contains(&change.path) {
                reverts.push(change.reversed());
            }
        }
        self.revise_base(&reverts)
    }

    /// Changes what the files are taken to have held before the run.
    fn revise_base(&mut self, changes: &[Change]) -> Result<()> {
        let Some(mut trees) = self.state().trees.clone() else { return Ok(()) };
        let snapshots = self.checkout().snapshots();
        trees.base = snapshots.with_changes(&trees.base, changes)?;
        if let Some(mark) = &mut trees.mark {
            *mark = snapshots.with_changes(mark, changes)?;
        }
        self.changes().replace_trees(trees)
    }
}

/// Adds to a killed run's changes the files outside its snapshots that the agent may have written by hand in `copy`.
pub(super) fn carry_from_abandoned_copy(copy: &Checkout, original: &Checkout, recorder: &mut Recorder) -> Result<()> {
    let state = &recorder.state;
    let (Some(mut trees), Some(place)) = (state.own_changes().cloned(), &state.copy) else { return Ok(()) };
    let groups = copy.unrecorded_files(original, &trees.head, &state.turn_times)?;
    let groups = handwritten(groups, |change| lab::adds_path_of(place, change, copy.snapshots()))?;
    trees.head = copy.snapshots().with_changes(&trees.head, &FileGroup::changes_of(&groups))?;
    recorder.record_snapshot(copy, Advance::to(trees))
}

/// The groups that the agent may have written by hand. Edited files are left behind, because an ignored file that
/// exists already is most likely build output.
fn handwritten(groups: Vec<FileGroup>, adds_path_of_copy: impl Fn(&Change) -> Result<bool>) -> Result<Vec<FileGroup>> {
    let mut handwritten = Vec::new();
    for group in groups.into_iter().filter(|group| group.changes.len() <= MAX_UNTESTED_GROUP_FILES) {
        let mut is_generated = false;
        for change in &group.changes {
            is_generated |= change.from.is_some() || adds_path_of_copy(change)?;
        }
        if !is_generated {
            handwritten.push(group);
        }
    }
    Ok(handwritten)
}

/// The files in which `tree` differs from the project as the agent first saw it.
pub fn changed_since_first_turn(run: &State, snapshots: &Snapshots, tree: &TreeId) -> HashSet<TreePath> {
    let before = run.turns.first().and_then(|turn| turn.before.as_ref());
    paths_of(before.and_then(|before| snapshots.tree_changes(before, tree).ok()).unwrap_or_default())
}

fn paths_of(changes: Vec<Change>) -> HashSet<TreePath> {
    changes.into_iter().map(|change| change.path).collect()
}
