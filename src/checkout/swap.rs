//! The swap: lays another tree out in the real directory for a moment, and always puts the real one back.
//!
//! It must be the real directory, because editable installs and `node_modules` point there.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Checkout;
use super::writing::{Planned, Purpose, Record, Saved, Step, Written};
use crate::snapshots::{Change, TreePath};

/// What came of work that was done during a swap.
pub struct AfterSwap<T> {
    pub outcome: T,
    /// Files that somebody saved meanwhile. What they saved is in the tree.
    pub saved: Vec<TreePath>,
    /// Files that the work itself writes. They are as they were before the swap.
    pub rewritten: Vec<TreePath>,
    /// Files that appeared where a real file or its folder had to go back.
    pub displaced: Vec<TreePath>,
    /// The folders that have the other versions of all these.
    pub copies: Vec<PathBuf>,
}

impl<T> AfterSwap<T> {
    fn add(&mut self, written: &Written) {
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

        // A formatter or a generator must not cost the fix. Unlike a person, it writes the same thing a second time.
        let work_then_look = async {
            work().await;
            self.look_at(first.saved.iter().map(|file| file.step.path()))
        };
        let (second_time, second) = self.swap_once(changes, work_then_look).await?;
        after.add(&second);
        let mut by_the_work = Vec::new();
        for (file, again) in first.saved.iter().zip(second_time?) {
            if file.overrides && file.as_saved == again.entry {
                by_the_work.push(file);
            }
        }
        if !by_the_work.is_empty() {
            after.copies.extend(self.take_back_saves(&by_the_work)?);
            after.rewritten = by_the_work.iter().map(|file| file.step.path().clone()).collect();
            after.saved.retain(|path| !after.rewritten.contains(path));
        }
        Ok(after)
    }

    async fn swap_once<T>(&self, changes: &[Change], work: impl Future<Output = T>) -> Result<(T, Written)> {
        let stand_ins = self.plan_stand_ins(changes)?;
        let steps = stand_ins.iter().map(|planned| self.way_back(planned)).collect();
        self.save_record(&Record { steps, purpose: Purpose::Swap })
            .context("cannot record the swap, so no files were changed")?;
        let outcome = match self.replace_files(stand_ins) {
            Ok(_) => Ok(work.await),
            Err(error) => Err(error),
        };
        // The real files go back even if only some of the stand-ins could be written.
        let written = self.end_swap()?;
        Ok((outcome?, written))
    }

    fn end_swap(&self) -> Result<Written> {
        let (_, written) = self.finish_write()?.context("the record of the swap has been deleted")?;
        self.close_write()?;
        Ok(written)
    }

    /// Also stores the real files.
    fn plan_stand_ins(&self, changes: &[Change]) -> Result<Vec<Planned>> {
        let last_known = self.tracker.as_ref().and_then(|tracker| tracker.permissions.as_ref());
        let mut plan = Vec::new();
        for (change, found) in changes.iter().zip(self.look_at(changes.iter().map(|change| &change.path))?) {
            let mut step = Step::making(change).between(found.entry.clone(), change.to.clone());
            if let (Some(permissions), Some(stand_in), None) = (last_known, &change.to, &found.entry) {
                step.permissions = Some(permissions.of_file(&change.path, stand_in.mode));
                step.folder_permissions = permissions.of_folders_above(&change.path);
            }
            plan.push(Planned { step, found });
        }
        plan.extend(self.clearing_the_way(&plan)?);
        Ok(plan)
    }

    fn way_back(&self, Planned { step, found }: &Planned) -> Step {
        let mut back = step.between(step.wanted().clone(), found.entry.clone());
        back.permissions = found.permissions;
        back.folder_permissions.clear();
        if step.wanted().is_none() {
            // The file's folders may go with it.
            let disk = self.disk();
            back.folder_permissions =
                step.path().folders().map_while(|folder| disk.folder_permissions(folder)).collect();
        }
        back
    }

    /// Puts these files back as they were before the swap. Returns the folder with what they replace.
    fn take_back_saves(&self, files: &[&Saved]) -> Result<Option<PathBuf>> {
        let mut copies = self.new_copies();
        let mut steps = Vec::new();
        for (file, found) in files.iter().zip(self.look_at(files.iter().map(|file| file.step.path()))?) {
            if let Some(entry) = &found.entry {
                copies.keep_version(file.step.path(), entry)?;
            }
            steps.push(file.step.between(found.entry, file.step.wanted().clone()));
        }
        self.save_record(&Record { steps, purpose: Purpose::Swap })?;
        self.end_swap()?;
        Ok(copies.into_folder())
    }
}
