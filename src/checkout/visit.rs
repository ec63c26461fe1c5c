//! Takes a private copy back to old commits, with some of today's files carried along.

use anyhow::{Context, Result, ensure};

use super::{Checkout, Overlap};
use crate::model::ids::CommitId;
use crate::model::place::Place;
use crate::model::snapshot::Snapshot;
use crate::snapshots::Change;

impl Checkout {
    /// Takes all uncommitted work out of a copy that holds `today`. Returns the changes that would bring it back.
    pub fn drop_uncommitted_work(&mut self, head: &CommitId, today: &Snapshot) -> Result<Vec<Change>> {
        ensure!(self.place == Place::PrivateCopy, "only a private copy can be reset to an earlier commit");
        let committed = self.snapshot_at(head, today)?;
        let work = self.snapshots.changes(&committed, today)?;
        if !work.is_empty() {
            self.reset_to(&committed)?;
        }
        Ok(work)
    }

    /// Lays out `commit`. Of the changes from there to `today`, those that `is_carried` are made too.
    pub fn visit(&mut self, commit: &CommitId, today: &Snapshot, is_carried: impl Fn(&Change) -> bool) -> Result<()> {
        ensure!(self.place == Place::PrivateCopy, "only a private copy can be reset to an earlier commit");
        self.repository.as_ref().context("the copy is not a git repository")?.force_checkout(commit)?;
        // Taking a snapshot also drops the bytecode of the files that git has replaced.
        let then = Snapshot { permissions: None, ..self.snapshot()? };
        let mut way = self.transition(&then, today)?;
        way.changes.retain(|change| !change.ignored && change.to.is_some() && is_carried(change));
        let plan = self.plan(way, Overlap::Overwrite { spared: &[] })?;
        self.overwrite(plan)
    }
}
