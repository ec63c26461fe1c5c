//! Moves a run's own changes: back out of the tree, into it again, or into a commit.

use anyhow::Result;

use super::Run;
use super::changes::{ChangeTracker, SinceMark};
use super::recorder::Recorder;
use crate::checkout::{Author, Checkout, Overlap};
use crate::delivery::branch::{self, Piece};
use crate::model::event::{Event, Sink};
use crate::model::state::Placement;
use crate::model::text;
use crate::process::Stop;
use crate::snapshots::Change;

/// Changes that have been taken back.
pub struct Reverted {
    pub paths: Vec<String>,
    /// A sentence that says where the replaced files are. Empty if none was replaced.
    pub where_copies_are: String,
}

impl Reverted {
    pub fn files(&self) -> String {
        text::list(&self.paths, 10)
    }
}

impl ChangeTracker {
    /// Takes back those changes since the mark that are `unwanted`. `None` if there are none.
    pub fn revert_to_mark(
        &mut self,
        unwanted: impl Fn(&Change) -> bool,
        recorder: &mut Recorder,
    ) -> Result<Option<Reverted>> {
        self.catch_up(recorder)?;
        let (Some(checkout), Some(phase), Some(mut trees)) =
            (self.checkout(), SinceMark::of(&recorder.state), recorder.state.trees.clone())
        else {
            return Ok(None);
        };
        let mut way_back = checkout.transition(&phase.after, &phase.before)?;
        way_back.changes.retain(|change| unwanted(&change.reversed()));
        if way_back.changes.is_empty() {
            return Ok(None);
        }
        let paths = way_back.changes.iter().map(|change| change.path.to_string()).collect();
        trees.head = checkout.snapshots().with_changes(&trees.head, &way_back.changes)?;
        let event = Event::Snapshot { files: checkout.snapshots().stat(&trees.base, &trees.head)?, trees };
        let plan = checkout.plan(way_back, Overlap::Overwrite { spared: &[] })?;
        let where_copies_are = match recorder.write_files(checkout, plan, event)?.copies {
            Some(folder) => format!(" Copies are in {}.", folder.display()),
            None => String::new(),
        };
        // Whatever differs from the snapshot now was saved during the write.
        self.expect_changes_by(Author::User);
        self.catch_up(recorder)?;
        Ok(Some(Reverted { paths, where_copies_are }))
    }

    /// Takes back all changes since the mark, after a turn that could only read. They may have been the user's.
    pub fn revert_readers_changes(&mut self, reader: &str, recorder: &mut Recorder) -> Result<()> {
        if let Some(reverted) = self.revert_to_mark(|_| true, recorder)? {
            let files = reverted.files();
            let copies = reverted.where_copies_are;
            recorder.warn(format!("The {reader} may only read, so changes to {files} were taken back.{copies}"));
        }
        Ok(())
    }

    /// Takes the run's changes out of the tree, so that the next bug starts clean. `resume` puts them back.
    pub fn park(&mut self, recorder: &mut Recorder) -> Result<()> {
        self.catch_up(recorder)?;
        let (Some(checkout), Some(trees)) = (self.checkout(), &recorder.state.trees) else { return Ok(()) };
        let plan = checkout.plan(checkout.transition(&trees.head, &trees.base)?, Overlap::LeaveTheFile)?;
        let conflicts = plan.conflicts();
        if !conflicts.is_empty() {
            recorder.warn(format!("Not parked, because these changed meanwhile: {}", text::list(&conflicts, 10)));
            return Ok(());
        }
        recorder.write_files(checkout, plan, Event::Parked)?;
        Ok(())
    }

    /// Puts parked changes back, and returns the files in which they no longer apply.
    pub fn unpark(&self, recorder: &mut Recorder) -> Result<Vec<String>> {
        let (Placement::Parked, Some(trees)) = (recorder.state.placement, &recorder.state.trees) else {
            return Ok(Vec::new());
        };
        let checkout = &self.checkout;
        let plan = checkout.plan(checkout.transition(&trees.base, &trees.head)?, Overlap::LeaveTheFile)?;
        let conflicts: Vec<_> = plan.overlapped.iter().map(|change| change.path.to_string()).collect();
        if !conflicts.is_empty() {
            let copies = match checkout.keep_results_of(&plan.overlapped)? {
                Some(folder) => format!(" The agent's versions are in {}.", folder.display()),
                None => String::new(),
            };
            recorder.warn(format!("Parked edits to {} no longer apply.{copies}", text::list(&conflicts, 10)));
        }
        recorder.write_files(checkout, plan, Event::Unparked)?;
        Ok(conflicts)
    }
}

/// Commits to the branch that is checked out. A refusal is a warning: the changes are still in the tree.
pub async fn commit_in(checkout: &Checkout, piece: &Piece<'_>, recorder: &mut Recorder<'_>) {
    let Some(committer) = checkout.committer() else { return };
    if !recorder.state.taken_over_by_user.is_empty() {
        let files = text::list(&recorder.state.taken_over_by_user, 10);
        recorder.warn(format!("Nothing was committed, because the fix overlaps your edits to {files}."));
        return;
    }
    let outcome = committer.commit(piece.from, piece.to, &piece.message, &Stop::only_if_urgent()).await;
    if let Err(error) = outcome.and_then(|outcome| recorder.record_commit(&committer, outcome)) {
        recorder.warn(format!("The commit is not finished, and the next daveloop command will see to it: {error:#}"));
    }
}

impl Run<'_> {
    /// Commits to the user's branch, or in an isolated run to one of the run's own.
    pub async fn commit(&mut self, piece: &Piece<'_>) {
        if !self.header.isolated {
            let Some(checkout) = self.changes.checkout() else { return };
            commit_in(checkout, piece, &mut self.recorder).await;
            // Hooks may have reformatted files.
            self.changes.expect_changes_by(Author::Command);
        } else if let Err(error) = branch::add_commit(&self.session.project, piece, &mut self.recorder).await {
            self.warn(format!("The fix is on no branch, so use `daveloop apply`: {error:#}"));
        }
    }
}
