//! The swap: temporarily writes another tree to the real directory, and always restores the real files.
//!
//! It must be the real directory, because editable installs and `node_modules` point there.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Checkout;
use super::writing::{PlannedStep, WriteOutcome, WritePurpose, WriteRecord, WriteStep};
use crate::process::{FileLock, Stop, private_file};
use crate::snapshots::{Change, TreePath};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The result of work that was done during a swap.
pub struct AfterSwap<T> {
    pub outcome: T,
    /// Files that the user or another program saved during the swap. Those edits are kept in the tree.
    pub saved: Vec<TreePath>,
    /// Files that the work itself writes. They are restored to their state before the swap.
    pub rewritten: Vec<TreePath>,
    /// Files that were created where a real file or its folder had to be restored, and were moved away.
    pub displaced: Vec<TreePath>,
    /// The folders that hold the other versions of all these files.
    pub copies: Vec<PathBuf>,
}

impl<T> AfterSwap<T> {
    fn add(&mut self, written: &WriteOutcome) {
        for path in written.saved_paths() {
            if !self.saved.contains(path) {
                self.saved.push(path.clone());
            }
        }
        self.displaced.extend_from_slice(&written.displaced);
        self.copies.extend(written.copies.clone());
    }
}

impl Checkout {
    /// Runs `work` while each path is in its `to` state.
    pub async fn swap<T>(&self, changes: &[Change], mut work: impl AsyncFnMut() -> T) -> Result<AfterSwap<T>> {
        let (outcome, first) = self.swap_once(changes, work()).await?;
        let mut after =
            AfterSwap { outcome, saved: Vec::new(), rewritten: Vec::new(), displaced: Vec::new(), copies: Vec::new() };
        after.add(&first);
        if !first.saved.iter().any(|file| file.overrides) {
            return Ok(after);
        }

        // Output of a formatter or generator must not overwrite the fix. To tell it from the user's edits, run the work
        // again: a tool writes the same contents twice, and a person does not.
        let work_then_read = async {
            work().await;
            self.read_from_disk(first.saved.iter().map(|file| file.step.path()))
        };
        let (second_time, second) = self.swap_once(changes, work_then_read).await?;
        after.add(&second);
        let mut by_the_work = Vec::new();
        for (file, again) in first.saved.iter().zip(second_time?) {
            if file.overrides && file.as_saved == again.entry {
                by_the_work.push(file);
            }
        }
        if !by_the_work.is_empty() {
            after
                .copies
                .extend(self.overwrite_keeping_copies(by_the_work.iter().map(|file| file.step.clone()).collect())?);
            after.rewritten = by_the_work.iter().map(|file| file.step.path().clone()).collect();
            after.saved.retain(|path| !after.rewritten.contains(path));
        }
        Ok(after)
    }

    async fn swap_once<T>(&self, changes: &[Change], work: impl Future<Output = T>) -> Result<(T, WriteOutcome)> {
        let _lock = self.lock_for_swap()?;
        let swap_steps = self.plan_swap(changes)?;
        let steps = swap_steps.iter().map(|planned| self.restoring_step(planned)).collect();
        self.save_record(&WriteRecord { steps, purpose: WritePurpose::Swap })
            .context("cannot record the swap, so no files were changed")?;
        let outcome = match self.replace_files(swap_steps) {
            Ok(_) => Ok(work.await),
            Err(error) => Err(error),
        };
        // Restore the real files even if only some of the temporary versions could be written.
        let written = self.end_swap()?;
        Ok((outcome?, written))
    }

    /// Waits until no other run is swapping files here, and keeps swaps from starting while the lock is held.
    /// Otherwise a copy or a snapshot of the user's folder could lack their work.
    pub fn hold_off_swaps(&self, stop: &Stop) -> Result<FileLock> {
        let file = self.open_swap_lock()?;
        while matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
            stop.check()?;
            std::thread::sleep(LOCK_POLL_INTERVAL);
        }
        Ok(FileLock(file))
    }

    fn lock_for_swap(&self) -> Result<FileLock> {
        let file = self.open_swap_lock()?;
        file.lock().context("cannot lock the folder for a swap")?;
        Ok(FileLock(file))
    }

    /// Opens the file whose lock keeps a swap and the copying of the same folder apart.
    fn open_swap_lock(&self) -> Result<File> {
        let path = self.records.join("swap-lock");
        private_file().write(true).create(true).open(&path).with_context(|| format!("cannot create {}", path.display()))
    }

    fn end_swap(&self) -> Result<WriteOutcome> {
        let (_, written) = self.finish_write()?.context("the record of the swap has been deleted")?;
        self.close_write()?;
        Ok(written)
    }

    /// Plans the steps that write the temporary versions. Also stores the real files, so that they can be restored.
    fn plan_swap(&self, changes: &[Change]) -> Result<Vec<PlannedStep>> {
        let last_known = self.tracker.as_ref().and_then(|tracker| tracker.permissions.as_ref());
        let mut plan = Vec::new();
        for (change, found) in changes.iter().zip(self.read_from_disk(changes.iter().map(|change| &change.path))?) {
            let mut step = WriteStep::for_change(change).between(found.entry.clone(), change.to.clone());
            if let (Some(permissions), Some(swapped_in), None) = (last_known, &change.to, &found.entry) {
                step.permissions = Some(permissions.of_file(&change.path, swapped_in.mode));
                step.folder_permissions = permissions.of_folders_above(&change.path);
            }
            plan.push(PlannedStep { step, found });
        }
        plan.extend(self.obstacle_removals(&plan)?);
        Ok(plan)
    }

    fn restoring_step(&self, PlannedStep { step, found }: &PlannedStep) -> WriteStep {
        let mut back = step.between(step.change.wanted.clone(), found.entry.clone());
        back.permissions = found.permissions;
        back.folder_permissions.clear();
        if step.change.wanted.is_none() {
            // Removing the file may also remove its folders, so record their permissions.
            let disk = self.disk();
            back.folder_permissions =
                step.path().folders().map_while(|folder| disk.folder_permissions(folder)).collect();
        }
        back
    }

    /// Gives each file the version that its step wants, whatever it holds now. Returns the folder with copies of the
    /// replaced versions.
    pub(super) fn overwrite_keeping_copies(&self, wanted: Vec<WriteStep>) -> Result<Option<PathBuf>> {
        let mut copies = self.new_copies();
        let mut steps = Vec::new();
        for (step, found) in wanted.iter().zip(self.read_from_disk(wanted.iter().map(WriteStep::path))?) {
            if let Some(entry) = &found.entry {
                copies.keep_version(step.path(), entry)?;
            }
            steps.push(step.between(found.entry, step.change.wanted.clone()));
        }
        self.save_record(&WriteRecord { steps, purpose: WritePurpose::Swap })?;
        self.end_swap()?;
        Ok(copies.into_folder())
    }
}
