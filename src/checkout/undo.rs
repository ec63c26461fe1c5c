//! Takes a run's changes out of the tree, and puts them back in.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};

use super::Checkout;
use crate::model::snapshot::Snapshot;
use crate::snapshots::{Change, Sides};

pub enum Undo {
    /// Nothing was touched, because these files have changed since.
    Refused(Vec<String>),
    Done {
        restored: Vec<String>,
        /// Ignored files that have changed since. They never stand in the way, and are left as they are.
        skipped: Vec<String>,
    },
}

/// What `undo` does about a file that has been edited since the change.
#[derive(Clone, Copy, PartialEq)]
pub enum LaterEdits {
    Refuse,
    Replace,
}

impl Checkout {
    /// Reverses `changes`, and copies what it replaces into `keep`.
    pub fn undo(&self, changes: &[Change], later_edits: LaterEdits, keep: &Path) -> Result<Undo> {
        let mut on_disk = self.capture(changes.iter().map(|change| &change.path))?;
        let mut plan = Vec::new();
        let mut edited = Vec::new();
        let mut skipped = Vec::new();
        for change in changes {
            let now = on_disk.remove(&change.path);
            if now == change.from {
                continue;
            }
            if now == change.to || later_edits == LaterEdits::Replace {
                plan.push(Change { from: now, ..change.reversed() });
            } else if change.ignored {
                skipped.push(change.path.to_string());
            } else {
                edited.push(change.path.to_string());
            }
        }
        if !edited.is_empty() {
            return Ok(Undo::Refused(edited));
        }
        self.keep_copies(&plan, keep)?;
        self.apply(&plan)?;
        Ok(Undo::Done { restored: plan.iter().map(|change| change.path.to_string()).collect(), skipped })
    }

    /// Copies the files that `plan` replaces into the folder `keep`.
    fn keep_copies(&self, plan: &[Change], keep: &Path) -> Result<()> {
        for change in plan {
            let Some(replaced) = &change.from else { continue };
            let copy = change.path.under(keep);
            write_with_folders(&copy, &self.snapshots.read(replaced)?)
                .with_context(|| format!("cannot keep a copy at {}, so nothing was undone", copy.display()))?;
        }
        Ok(())
    }

    /// Makes the changes from `base` to `head` again, on top of what has happened since. Returns those that conflict.
    pub fn redo(&self, base: &Snapshot, head: &Snapshot) -> Result<Vec<String>> {
        let changes = self.snapshots.changes(base, head)?;
        let mut on_disk = self.capture(changes.iter().map(|change| &change.path))?;
        let mut plan = Vec::new();
        let mut conflicts = Vec::new();
        for change in changes {
            let now = on_disk.remove(&change.path);
            let merged = self.snapshots.merge3(Sides { base: &change.from, ours: &change.to, theirs: &now })?;
            if merged.collided {
                conflicts.push(change.path.to_string());
            } else {
                plan.push(Change { to: merged.result, ..change });
            }
        }
        self.apply(&plan)?;
        Ok(conflicts)
    }

    /// Makes the tree equal to `target`, whatever that overwrites. Only for trees that daveloop owns.
    pub fn reset_to(&mut self, target: &Snapshot) -> Result<()> {
        let now = self.snapshot()?;
        self.apply(&self.snapshots.changes(&now, target)?)
    }
}

fn write_with_folders(file: &Path, bytes: &[u8]) -> io::Result<()> {
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(file, bytes)
}
