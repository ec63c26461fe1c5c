//! Reapplies changes from one snapshot to another, by three-way merge.

use std::collections::BTreeMap;

use anyhow::Result;

use super::change::Change;
use super::merge3::Sides;
use super::store::Snapshots;
use crate::model::snapshot::Snapshot;

/// Which side wins when a change touches lines that are different in the target.
#[derive(Clone, Copy)]
pub enum OnConflict {
    PreferChange,
    PreferTarget,
}

/// The target snapshot after the changes have been applied to it.
pub struct Rebased {
    pub snapshot: Snapshot,
    /// The changes that had a conflict, other than those to ignored files.
    pub conflicts: Vec<Change>,
}

impl Snapshots {
    /// Applies `changes`, which were made to `source`, to `target`.
    pub fn rebase(
        &self,
        changes: &[Change],
        source: &Snapshot,
        target: &Snapshot,
        on_conflict: OnConflict,
    ) -> Result<Rebased> {
        let mut conflicts = Vec::new();
        if changes.is_empty() {
            return Ok(Rebased { snapshot: target.clone(), conflicts });
        }
        let differences = self.changes(source, target)?;
        let in_target: BTreeMap<_, _> = differences.into_iter().map(|change| (change.path, change.to)).collect();
        let mut rebased = Vec::new();
        for change in changes {
            let mut to = change.to.clone();
            if let Some(in_target) = in_target.get(&change.path) {
                let merged = self.merge3(match on_conflict {
                    OnConflict::PreferChange => Sides { base: &change.from, ours: &change.to, theirs: in_target },
                    OnConflict::PreferTarget => Sides { base: &change.from, ours: in_target, theirs: &change.to },
                })?;
                to = merged.result;
                if merged.conflicted && !change.ignored {
                    conflicts.push(change.clone());
                }
            }
            rebased.push(Change { to, ..change.clone() });
        }
        Ok(Rebased { snapshot: self.with_changes(target, &rebased)?, conflicts })
    }
}
