//! Detects that another branch was checked out during a turn. The resulting file changes are not part of the fix.

use std::collections::HashSet;

use anyhow::Result;

use super::Checkout;
use crate::model::snapshot::Snapshot;

impl Checkout {
    /// Returns `before` with only the changes that switching to the branch of `now` made. `None` if the branch was not
    /// switched, or if switching changed no files.
    pub(super) fn after_branch_switch(&self, before: &Snapshot, now: &Snapshot) -> Result<Option<Snapshot>> {
        let (Some(repository), Some(old_branch), Some(new_branch)) = (&self.repository, &before.branch, &now.branch)
        else {
            return Ok(None);
        };
        if old_branch == new_branch {
            return Ok(None);
        }
        let switches = repository.switches_since_leaving(old_branch);
        let (Some(first), Some(last)) = (switches.first(), switches.last()) else { return Ok(None) };
        let mut switched = HashSet::new();
        for switch in &switches {
            let differences = repository.work_tree().differences(&switch.from, &switch.to)?;
            switched.extend(differences.into_iter().map(|change| change.path));
        }
        if switched.is_empty() {
            return Ok(None);
        }

        let mut changes = self.snapshots.changes(before, &self.snapshot_at(&last.to, now)?)?;
        changes.retain(|change| !change.ignored && switched.contains(&change.path));
        // A forced switch discards uncommitted work. The loss counts as the run's change, so that `undo` restores it.
        let lost = self.discarded(&changes, Some(&first.from))?;
        changes.retain(|change| !lost.contains(&change.path.to_string()));
        Ok(Some(self.snapshots.with_changes(before, &changes)?))
    }
}
