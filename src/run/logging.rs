//! Finds the temporary logging that the agent has added for the user to run.

use anyhow::Result;

use super::Run;
use crate::model::debug_logging::has_new_marks;
use crate::model::event::{Event, Sink};
use crate::snapshots::{Change, Snapshots};

impl Run<'_> {
    /// The files that have marked lines which they lacked at the start.
    ///
    /// The run's diff is not enough: a line that the user has moved or reformatted since counts as theirs.
    pub(super) fn files_with_logging(&self) -> Result<Vec<String>> {
        let state = self.state();
        let (Some(_), Some(trees)) = (state.flow.fix(), self.trees()) else { return Ok(Vec::new()) };
        let snapshots = self.checkout().snapshots();
        // The first snapshot may be gone if an earlier release has cleaned the store.
        let first = state.first_snapshot.as_ref().filter(|first| snapshots.read_object(&first.tree).is_ok());
        let mut changes = snapshots.tree_changes(&first.unwrap_or(&trees.base).tree, &trees.head.tree)?;
        // The user may have moved the run's logging to any file. If the run has had none, such lines are another run's.
        if !state.has_had_logging {
            changes.retain(|change| state.files_ever_changed.contains(&*change.path.text()));
        }
        changes.extend(snapshots.tree_changes(&trees.base.ignored, &trees.head.ignored)?);
        files_with_new_marks(&changes, snapshots)
    }

    /// Journals which files have logging, if that has changed. Returns whether any has.
    pub fn record_logging(&mut self) -> Result<bool> {
        let files = self.files_with_logging()?;
        let has_logging = !files.is_empty();
        if files != self.state().files_with_logging {
            self.emit(Event::LoggingFound { files });
        }
        Ok(has_logging)
    }
}

/// The files to which `changes` add marked lines.
pub fn files_with_new_marks(changes: &[Change], snapshots: &Snapshots) -> Result<Vec<String>> {
    let written: Vec<_> = changes.iter().filter_map(|change| Some((change, change.to.as_ref()?))).collect();
    let mut marked = Vec::new();
    snapshots.read_each(&written, |change, _, contents| {
        if has_new_marks(b"", contents) {
            marked.push((*change, contents.to_vec()));
        }
        Ok(())
    })?;
    let mut files = Vec::new();
    for (change, contents) in marked {
        if has_new_marks(&snapshots.read_or_empty(&change.from)?, &contents) {
            files.push(change.path.to_string());
        }
    }
    Ok(files)
}
