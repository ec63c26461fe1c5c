//! Takes a run's changes out of the tree, and puts them back in.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Change, Checkout};
use crate::model::snapshot::Snapshot;

pub enum Undo {
    /// Nothing was touched, because these files have changed since.
    Refused(Vec<String>),
    Done {
        restored: Vec<String>,
        /// Ignored files that have changed since. They never stand in the way, and are left as they are.
        skipped: Vec<String>,
    },
}

impl Checkout {
    /// Reverses `changes`, and copies what it replaces into `keep`.
    pub fn undo(&self, changes: &[Change], force: bool, keep: &Path) -> Result<Undo> {
        let mut on_disk = self.capture(changes.iter().map(|change| &change.path))?;
        let (mut plan, mut edited, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        for change in changes.iter().map(Change::reversed) {
            let now = on_disk.remove(&change.path);
            if now == change.to {
                continue;
            }
            match (now == change.from || force, change.ignored) {
                (true, _) => plan.push(Change { from: now, ..change }),
                (false, true) => skipped.push(change.path.to_string()),
                (false, false) => edited.push(change.path.to_string()),
            }
        }
        if !edited.is_empty() {
            return Ok(Undo::Refused(edited));
        }
        for (change, entry) in plan.iter().filter_map(|change| Some((change, change.from.as_ref()?))) {
            let (copy, bytes) = (change.path.under(keep), self.read(entry)?);
            let save = || fs::create_dir_all(copy.parent().unwrap_or(keep)).and_then(|()| fs::write(&copy, bytes));
            save().with_context(|| format!("cannot keep a copy at {}, so nothing was undone", copy.display()))?;
        }
        self.apply(&plan)?;
        Ok(Undo::Done { restored: plan.iter().map(|change| change.path.to_string()).collect(), skipped })
    }

    /// Makes the changes from `base` to `head` again, on top of what has happened since. Returns those that conflict.
    pub fn redo(&self, base: &Snapshot, head: &Snapshot) -> Result<Vec<String>> {
        let changes = self.changes(base, head)?;
        let mut on_disk = self.capture(changes.iter().map(|change| &change.path))?;
        let (mut plan, mut conflicts) = (Vec::new(), Vec::new());
        for change in changes {
            match self.weave([&change.from, &change.to, &on_disk.remove(&change.path)])? {
                (to, false) => plan.push(Change { to, ..change }),
                (_, true) => conflicts.push(change.path.to_string()),
            }
        }
        self.apply(&plan)?;
        Ok(conflicts)
    }

    /// Makes the tree equal to `target`, whatever that overwrites. Only for trees that daveloop owns.
    pub fn reset_to(&mut self, target: &Snapshot) -> Result<()> {
        let now = self.snapshot()?;
        self.apply(&self.changes(&now, target)?)
    }
}
