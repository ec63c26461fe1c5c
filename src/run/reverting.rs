//! Reverts the changes of a phase or of a read-only turn.

use anyhow::Result;

use super::changes::{Changes, SinceMark};
use crate::checkout::{Author, Overlap};
use crate::model::event::{Event, Sink};
use crate::model::text;
use crate::snapshots::Change;

/// Changes that have been reverted.
pub struct Reverted {
    pub paths: Vec<String>,
    /// A sentence, with a leading space, that says where the replaced files are backed up. Empty if none was replaced.
    pub backup_note: String,
}

impl Reverted {
    pub fn files(&self) -> String {
        text::list(&self.paths, 10)
    }
}

impl Changes<'_, '_> {
    /// Reverts the changes since the mark for which `unwanted` is true. Returns `None` if there are none.
    pub fn revert_to_mark(&mut self, unwanted: impl Fn(&Change) -> bool) -> Result<Option<Reverted>> {
        self.snapshot_if_needed()?;
        let (Some(phase), Some(mut trees)) = (SinceMark::of(&self.recorder.state), self.trees()) else {
            return Ok(None);
        };
        let checkout = &*self.checkout;
        let mut reverse = checkout.transition(&phase.after, &phase.before)?;
        reverse.changes.retain(|change| unwanted(&change.reversed()));
        if reverse.changes.is_empty() {
            return Ok(None);
        }
        let paths = reverse.changes.iter().map(|change| change.path.to_string()).collect();
        trees.head = checkout.snapshots().with_changes(&trees.head, &reverse.changes)?;
        let event = Event::Snapshot { files: checkout.snapshots().stat(&trees.base, &trees.head)?, trees };
        let plan = checkout.plan(reverse, Overlap::Overwrite { preserved: &[] })?;
        let backup_note = match self.recorder.write_files(checkout, plan, event)?.copies {
            Some(folder) => format!(" Copies are in {}.", folder.display()),
            None => String::new(),
        };
        // Anything that still differs from the snapshot was saved by the user during the write.
        self.expect_changes_by(Author::User);
        self.snapshot_if_needed()?;
        Ok(Some(Reverted { paths, backup_note }))
    }

    /// Reverts all changes since the mark after a read-only turn. Warns about them, because they may have been the
    /// user's.
    pub fn revert_after_read_only_turn(&mut self, reader: &str) -> Result<()> {
        if let Some(reverted) = self.revert_to_mark(|_| true)? {
            let files = reverted.files();
            let copies = reverted.backup_note;
            self.recorder.warn(format!("The {reader} may only read, so changes to {files} were reverted.{copies}"));
        }
        Ok(())
    }
}
