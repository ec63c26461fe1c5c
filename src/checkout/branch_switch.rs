//! Notices that another branch was checked out during a turn. What that did to the files is nobody's fix.

use std::collections::HashSet;

use anyhow::Result;

use super::Checkout;
use crate::model::snapshot::Snapshot;

impl Checkout {
    /// What `before` would be with the switch that came before `now`, and with nothing else. `None` without a switch.
    pub(super) fn after_branch_switch(&self, before: &Snapshot, now: &Snapshot) -> Result<Option<Snapshot>> {
        let (Some(repository), Some(left), Some(reached)) = (&self.repository, &before.branch, &now.branch) else {
            return Ok(None);
        };
        if left == reached {
            return Ok(None);
        }
        let switches = repository.switches_since_leaving(left);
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
        // A forced switch discards uncommitted work. That stays among the run's changes, so that `undo` brings it back.
        let lost = self.discarded(&changes, Some(&first.from))?;
        changes.retain(|change| !lost.contains(&change.path.to_string()));
        Ok(Some(self.snapshots.with_changes(before, &changes)?))
    }
}
