//! Checks out old commits in a private copy, keeping the current version of selected files.

use anyhow::{Context, Result, ensure};

use super::{Checkout, Overlap};
use crate::model::ids::CommitId;
use crate::model::place::Place;
use crate::model::snapshot::Snapshot;
use crate::snapshots::Change;

impl Checkout {
    /// Removes all uncommitted work from a copy whose snapshot is `today`. Returns the changes that would restore it.
    pub fn drop_uncommitted_work(&mut self, head: &CommitId, today: &Snapshot) -> Result<Vec<Change>> {
        ensure!(self.place == Place::PrivateCopy, "only a private copy can be reset to an earlier commit");
        let committed = self.snapshot_at(head, today)?;
        let work = self.snapshots.changes(&committed, today)?;
        if !work.is_empty() {
            self.reset_to(&committed)?;
        }
        Ok(work)
    }

    /// Checks out `commit`, then applies the changes from there to `today` that `should_copy` accepts.
    pub fn check_out_commit(
        &mut self,
        commit: &CommitId,
        today: &Snapshot,
        should_copy: impl Fn(&Change) -> bool,
    ) -> Result<()> {
        ensure!(self.place == Place::PrivateCopy, "only a private copy can be reset to an earlier commit");
        self.repository.as_ref().context("the copy is not a git repository")?.force_checkout(commit)?;
        // Taking a snapshot also drops the bytecode of the files that git has replaced.
        let then = Snapshot { permissions: None, ..self.snapshot()? };
        let mut transition = self.transition(&then, today)?;
        transition.changes.retain(|change| !change.ignored && change.to.is_some() && should_copy(change));
        let plan = self.plan(transition, Overlap::Overwrite { preserved: &[] })?;
        self.overwrite(plan)
    }
}
