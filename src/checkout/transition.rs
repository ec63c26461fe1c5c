//! Applies the changes between two snapshots to a folder that may have been edited since, by three-way merge.
//!
//! Undo and parking go from a run's last snapshot to its first. The reverse direction restores parked changes.

use std::collections::HashSet;
use std::fs;

use anyhow::Result;

use super::disk::path_without_slash;
use super::permissions::TreePermissions;
use super::unrecorded::PLACEHOLDER;
use super::writing::{FileOnDisk, PlannedStep, WriteOutcome, WriteStep};
use super::{Checkout, os};
use crate::model::event::Event;
use crate::model::ids::RunId;
use crate::model::snapshot::Snapshot;
use crate::snapshots::{Change, Entry, Sides, TreePath};

pub struct Transition<'a> {
    pub from: &'a Snapshot,
    pub to: &'a Snapshot,
    /// The changes from `from` to `to`. The caller may remove those that it does not want.
    pub changes: Vec<Change>,
}

/// What to do about a file in which later edits overlap a change.
#[derive(Clone, Copy)]
pub enum Overlap<'a> {
    LeaveTheFile,
    /// The change overwrites the overlapping lines. The changes in `preserved`, which later runs made, are kept where
    /// they do not overlap.
    Overwrite {
        preserved: &'a [Change],
    },
}

/// What a transition would do to the folder as it is now. Nothing is touched until it is written.
#[derive(Default)]
pub struct Plan {
    steps: Vec<PlannedStep>,
    /// The changes that later edits overlap.
    pub overlapped: Vec<Change>,
    /// Folders whose permissions are to change.
    folders: Vec<(TreePath, u32)>,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.folders.is_empty()
    }

    pub fn paths(&self) -> Vec<String> {
        self.steps.iter().map(|planned| planned.step.path().to_string()).collect()
    }

    /// Takes out each step that writes a file which `is_blocked`.
    fn mark_writes_as_overlapped(&mut self, mut is_blocked: impl FnMut(&TreePath) -> bool) {
        let is_blocked_write =
            |planned: &mut PlannedStep| planned.step.change.wanted.is_some() && is_blocked(planned.step.path());
        for PlannedStep { step, .. } in self.steps.extract_if(.., is_blocked_write) {
            let (from, to) = (step.change.expected.clone(), step.change.wanted.clone());
            self.overlapped.push(Change { path: step.path().clone(), from, to, ignored: false });
        }
    }

    /// The files of `overlapped` that git does not ignore.
    pub fn conflicts(&self) -> Vec<String> {
        let visible = self.overlapped.iter().filter(|change| !change.ignored);
        visible.map(|change| change.path.to_string()).collect()
    }
}

/// The permissions on either side of a transition.
struct PermissionChange {
    from: TreePermissions,
    to: TreePermissions,
}

impl PermissionChange {
    /// The permissions to give the file. `None` keeps its current ones, because they have changed since `from`.
    fn wanted_for(&self, path: &TreePath, found: &FileOnDisk, wanted: &Entry) -> Option<u32> {
        if let (Some(present), Some(entry)) = (found.permissions, &found.entry)
            && present != self.from.of_file(path, entry.mode)
        {
            return None;
        }
        Some(self.to.of_file(path, wanted.mode))
    }
}

impl Checkout {
    /// All the changes between two snapshots.
    pub fn transition<'a>(&self, from: &'a Snapshot, to: &'a Snapshot) -> Result<Transition<'a>> {
        Ok(Transition { from, to, changes: self.snapshots.changes(from, to)? })
    }

    pub fn plan(&self, Transition { from, to, changes }: Transition, overlap: Overlap) -> Result<Plan> {
        let mut plan = Plan::default();
        let on_disk = self.read_from_disk(changes.iter().map(|change| &change.path))?;
        for (change, found) in changes.into_iter().zip(on_disk) {
            let merged = self.snapshots.merge3(Sides { base: &change.from, ours: &change.to, theirs: &found.entry })?;
            let mut wanted = merged.result;
            if merged.conflicted {
                plan.overlapped.push(change.clone());
                match overlap {
                    Overlap::LeaveTheFile => continue,
                    Overlap::Overwrite { preserved } => {
                        wanted = self.with_preserved_hunks(wanted, &change.path, preserved)?
                    }
                }
            }
            if wanted != found.entry {
                plan.steps.push(PlannedStep {
                    step: WriteStep::for_change(&change).between(found.entry.clone(), wanted),
                    found,
                });
            }
        }
        if matches!(overlap, Overlap::LeaveTheFile) {
            self.find_new_files_in_the_way(&mut plan)?;
            self.find_folders_in_other_case(&mut plan);
        }
        if let (Some(from), Some(to)) =
            (TreePermissions::of(from, &self.snapshots)?, TreePermissions::of(to, &self.snapshots)?)
        {
            self.plan_permissions(&mut plan, &PermissionChange { from, to })?;
        }
        Ok(plan)
    }

    /// Writes the plan. The caller has the same duties as for [`Self::write`].
    pub fn write_plan(&self, plan: Plan, run: &RunId, event: Event) -> Result<WriteOutcome> {
        // Setting folder permissions needs no record, because it is harmless on its own and can be repeated.
        for (folder, bits) in &plan.folders {
            os::set_permissions(&path_without_slash(folder.as_bytes(), &self.root), *bits);
        }
        self.write(plan.steps, run, event)
    }

    /// Reapplies the changes of later runs to `version`. A forced change replaces whole hunks, which may have contained
    /// another run's lines.
    fn with_preserved_hunks(
        &self,
        mut version: Option<Entry>,
        path: &TreePath,
        preserved: &[Change],
    ) -> Result<Option<Entry>> {
        for later in preserved.iter().filter(|change| change.path == *path) {
            let Some(edited) = &later.to else { continue };
            // Lines that another run added to a file are kept even if the file is being removed.
            let empty_file = Some(self.snapshots.entry_for(&[], edited.mode)?);
            let present = if version.is_some() { &version } else { &empty_file };
            let merged = self.snapshots.merge3(Sides { base: &later.from, ours: present, theirs: &later.to })?.result;
            if merged != empty_file {
                version = merged;
            }
        }
        Ok(version)
    }

    /// Marks a step as overlapped if a new file blocks it: one inside a folder that must become a file, one where a
    /// folder must go, or one with the same name in another case. Ignored files do not block a step, because the write
    /// moves them to the backup copies.
    fn find_new_files_in_the_way(&self, plan: &mut Plan) -> Result<()> {
        let obstacles = self.obstacle_removals(&plan.steps)?;
        if obstacles.is_empty() {
            return Ok(());
        }
        let listing = self.list()?;
        let visible: HashSet<_> = listing.tracked.iter().chain(&listing.untracked).collect();
        let mut disk = self.disk();
        for obstacle in obstacles.iter().map(|planned| planned.step.path()).filter(|path| visible.contains(path)) {
            let taken = disk.spelling(obstacle).as_folder();
            plan.mark_writes_as_overlapped(|path| {
                let place = disk.spelling(path).as_folder();
                taken.is_in(&place) || place.is_in(&taken)
            });
        }
        Ok(())
    }

    /// Marks a step as overlapped if the disk spells its folder in another case, unless the plan renames that folder.
    fn find_folders_in_other_case(&self, plan: &mut Plan) {
        let removals = plan.steps.iter().filter(|planned| planned.step.change.wanted.is_none());
        let emptied: HashSet<_> =
            removals.flat_map(|planned| planned.step.path().folders()).map(TreePath::from_bytes).collect();
        let mut disk = self.disk();
        let mut stays_in_other_case = |folder: TreePath| {
            let Some(on_disk) = disk.in_other_case(&folder) else { return false };
            // Only the folder's own name counts here, because the plan may rename a folder above it.
            let differs_itself = on_disk.folder_name() != folder.folder_name();
            differs_itself && disk.is_real_folder(on_disk.as_bytes()) && !emptied.contains(&on_disk)
        };
        plan.mark_writes_as_overlapped(|path| path.folders().map(TreePath::from_bytes).any(&mut stays_in_other_case));
    }

    fn plan_permissions(&self, plan: &mut Plan, permissions: &PermissionChange) -> Result<()> {
        let mut differing = permissions.from.differences(&permissions.to);
        for PlannedStep { step, found } in &mut plan.steps {
            differing.remove(step.path());
            let Some(wanted) = &step.change.wanted else { continue };
            step.permissions = permissions.wanted_for(step.path(), found, wanted);
            if found.entry.is_none() {
                step.folder_permissions = permissions.to.of_folders_above(step.path());
            }
        }

        // The remaining paths differ only in their permissions.
        let (folders, files): (Vec<_>, Vec<_>) = differing.into_iter().partition(|path| path.is_folder());
        for folder in folders {
            if self.disk().folder_permissions(folder.as_bytes()) == Some(permissions.from.of_folder(folder.as_bytes()))
            {
                plan.folders.push((folder.clone(), permissions.to.of_folder(folder.as_bytes())));
            }
        }
        if files.is_empty() {
            return Ok(());
        }
        for (path, found) in files.iter().zip(self.read_from_disk(files.iter().copied())?) {
            let Some(entry) = &found.entry else { continue };
            let same =
                Change { path: (*path).clone(), from: found.entry.clone(), to: found.entry.clone(), ignored: false };
            let mut step = WriteStep::for_change(&same);
            step.permissions = permissions.wanted_for(path, &found, entry);
            if step.permissions.is_some() && found.permissions.is_some() && step.permissions != found.permissions {
                plan.steps.push(PlannedStep { step, found });
            }
        }
        Ok(())
    }

    /// Makes the tree equal to `target`, whatever that overwrites. Only for trees that daveloop owns.
    pub fn reset_to(&mut self, target: &Snapshot) -> Result<()> {
        let now = self.snapshot()?;
        self.overwrite(self.plan(self.transition(&now, target)?, Overlap::Overwrite { preserved: &[] })?)
    }

    /// Gives each file the `to` version of its change, whatever it holds now. Only for trees that daveloop owns.
    pub fn force_files(&self, changes: &[Change]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut plan = Plan::default();
        for (change, found) in changes.iter().zip(self.read_from_disk(changes.iter().map(|change| &change.path))?) {
            if found.entry != change.to {
                let step = WriteStep::for_change(change).between(found.entry.clone(), change.to.clone());
                plan.steps.push(PlannedStep { step, found });
            } else if change.to.is_none() && change.path.name() == PLACEHOLDER {
                // The change stands for an empty folder. This fails harmlessly if the folder has any file.
                let _ = fs::remove_dir(change.path.under(&self.root).with_file_name(""));
            }
        }
        self.overwrite(plan)
    }

    /// Writes the plan without recording it or keeping backup copies.
    pub(super) fn overwrite(&self, Plan { mut steps, .. }: Plan) -> Result<()> {
        steps.extend(self.obstacle_removals(&steps)?);
        self.replace_files(steps)?;
        Ok(())
    }
}
