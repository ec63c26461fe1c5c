//! Puts a version of the project in the lab's folder for testing. No other module does this.

use anyhow::{Context, Result};

use super::Lab;
use super::tester::Tester;
use crate::checkout::AfterSwap;
use crate::model::event::Sink;
use crate::model::ids::CommitId;
use crate::model::snapshot::Snapshot;
use crate::model::text;
use crate::snapshots::{Change, TreePath};

/// The version of the project that a command runs on. Afterwards the folder holds the current version again.
///
/// A `description` is for the user, and completes the sentence "Testing the project ...".
#[derive(Clone, Copy)]
pub enum Version<'a> {
    /// The files that are in the folder.
    Current,
    /// Any stored snapshot.
    Snapshot { snapshot: &'a Snapshot, description: &'a str },
    /// The current version with these changes made. This saves storing a snapshot for a small difference.
    Changed { changes: &'a [Change], description: &'a str },
    /// The current version without these files. This works only in a private copy, where the files are renamed.
    WithoutFiles(&'a [TreePath]),
}

impl Lab {
    /// Runs `work` while the folder holds `version`. A swap may run it twice, to find out whether it wrote a file.
    pub(super) async fn on_version<T>(
        &mut self,
        version: Version<'_>,
        sink: &mut dyn Sink,
        work: impl AsyncFn(&mut Tester, &mut dyn Sink) -> Result<T>,
    ) -> Result<T> {
        match version {
            Version::Current => work(&mut self.tester, sink).await,
            Version::Snapshot { snapshot, description } => {
                let current = self
                    .tester
                    .memory
                    .snapshot()
                    .context("cannot test another version of the project without snapshots")?;
                let changes = self.checkout.snapshots().changes(current, snapshot)?;
                self.with_swapped_files(&changes, description, sink, work).await
            }
            Version::Changed { changes, description } => {
                self.with_swapped_files(changes, description, sink, work).await
            }
            Version::WithoutFiles(paths) => self.without_files(paths, sink, work).await,
        }
    }

    /// Permanently moves a private copy to `commit`. `keep_current` selects the changes from that commit to `today`
    /// that are applied on top of it.
    pub fn move_to_commit(
        &mut self,
        commit: &CommitId,
        today: &Snapshot,
        keep_current: impl Fn(&Change) -> bool,
    ) -> Result<()> {
        self.set_current_snapshot(None);
        self.checkout.check_out_commit(commit, today, keep_current)
    }

    async fn with_swapped_files<T>(
        &mut self,
        changes: &[Change],
        description: &str,
        sink: &mut dyn Sink,
        work: impl AsyncFn(&mut Tester, &mut dyn Sink) -> Result<T>,
    ) -> Result<T> {
        // A mount would go on showing the replaced version of a file in an overlay, and the agent's later edits to it
        // would be lost.
        let overlaid = self.copy.as_ref().map_or(&[][..], |copy| &copy.files.overlaid);
        let is_overlaid =
            |path: &TreePath| overlaid.iter().any(|folder| path.under(self.checkout.root()).starts_with(folder));
        let changes = &Vec::from_iter(changes.iter().filter(|change| !is_overlaid(&change.path)).cloned());
        if changes.is_empty() {
            return work(&mut self.tester, sink).await;
        }
        let swapped = text::count(changes.len(), "file");
        sink.note(format!("Testing the project {description}: {swapped} swapped for a moment."));
        let work_on_swapped_files = async || {
            self.tester.invalidate_build(changes).await?;
            work(&mut self.tester, sink).await
        };
        let after = self.checkout.swap(changes, work_on_swapped_files).await?;
        self.saved_during_swap |= !after.saved.is_empty();
        warn_of_files_saved_meanwhile(&after, description, sink);
        self.tester.invalidate_build(changes).await?;
        after.outcome
    }

    async fn without_files<T>(
        &mut self,
        paths: &[TreePath],
        sink: &mut dyn Sink,
        work: impl AsyncFn(&mut Tester, &mut dyn Sink) -> Result<T>,
    ) -> Result<T> {
        let copy = self.copy.as_ref().context("files can only be set aside in a private copy")?;
        // The project does not work without these files, so nothing that is learnt here applies afterwards.
        self.tester.memory.forget_build();
        let memory = self.tester.memory.clone();
        let outcome = copy.files.without(paths, work(&mut self.tester, sink)).await;
        self.tester.memory = memory;
        self.checkout.refresh_git();
        outcome?
    }
}

fn warn_of_files_saved_meanwhile<T>(after: &AfterSwap<T>, description: &str, sink: &mut dyn Sink) {
    let AfterSwap { saved, rewritten, displaced, copies, .. } = after;
    let copies: Vec<_> = copies.iter().map(|folder| folder.display()).collect();
    let where_to_look = if copies.is_empty() {
        String::new()
    } else {
        format!(". Their other versions are in {}", text::list(&copies, copies.len()))
    };
    let when = format!("while the project was being tested {description}");
    if !rewritten.is_empty() {
        let files = text::list(rewritten, 10);
        sink.warn(format!(
            "The command apparently rewrites {files}, so changes made to those files {when} were \
             discarded{where_to_look}"
        ));
    }
    if !displaced.is_empty() {
        let files = text::list(displaced, 10);
        sink.warn(format!("These files were created {when}, and were moved out of the way: {files}{where_to_look}"));
    }
    if !saved.is_empty() {
        sink.warn(format!("These files were saved {when}, and kept: {}{where_to_look}", text::list(saved, 10)));
    }
}
