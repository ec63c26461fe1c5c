//! Makes the changes between two snapshots in a folder that has moved on since, by three-way merge.
//!
//! From a run's last snapshot to its first, that is undo and parking. The other way round, it puts parked changes back.

use std::collections::HashSet;

use anyhow::Result;

use super::disk::folder_itself;
use super::permissions::Permissions;
use super::writing::{Found, Planned, Step, Written};
use super::{Checkout, os};
use crate::model::event::Event;
use crate::model::ids::RunId;
use crate::model::snapshot::Snapshot;
use crate::snapshots::{Change, Entry, Sides, TreePath};

pub struct Transition<'a> {
    pub from: &'a Snapshot,
    pub to: &'a Snapshot,
    /// The changes from `from` to `to`, or those of them that are wanted.
    pub changes: Vec<Change>,
}

/// What to do about a file in which later edits overlap a change.
#[derive(Clone, Copy)]
pub enum Overlap<'a> {
    LeaveTheFile,
    /// The change wins on those lines. Whatever is separate from them in `spared`, which other runs did later, stays.
    Overwrite {
        spared: &'a [Change],
    },
}

/// What a transition would do to the folder as it is now. Nothing is touched until it is written.
#[derive(Default)]
pub struct Plan {
    steps: Vec<Planned>,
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

    /// The files of `overlapped` that git does not ignore.
    pub fn conflicts(&self) -> Vec<String> {
        let visible = self.overlapped.iter().filter(|change| !change.ignored);
        visible.map(|change| change.path.to_string()).collect()
    }
}

/// The permissions on either side of a transition.
struct PermissionChange {
    from: Permissions,
    to: Permissions,
}

impl PermissionChange {
    /// `None` leaves the file's permissions as they are, since somebody has set them after the transition's start.
    fn wanted_for(&self, path: &TreePath, found: &Found, wanted: &Entry) -> Option<u32> {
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
        let on_disk = self.look_at(changes.iter().map(|change| &change.path))?;
        for (change, found) in changes.into_iter().zip(on_disk) {
            let merged = self.snapshots.merge3(Sides { base: &change.from, ours: &change.to, theirs: &found.entry })?;
            let mut wanted = merged.result;
            if merged.collided {
                plan.overlapped.push(change.clone());
                match overlap {
                    Overlap::LeaveTheFile => continue,
                    Overlap::Overwrite { spared } => wanted = self.with_spared_hunks(wanted, &change.path, spared)?,
                }
            }
            if wanted != found.entry {
                plan.steps.push(Planned { step: Step::making(&change).between(found.entry.clone(), wanted), found });
            }
        }
        self.find_new_files_in_the_way(&mut plan, overlap)?;
        if let (Some(from), Some(to)) = (Permissions::of(from, &self.snapshots)?, Permissions::of(to, &self.snapshots)?)
        {
            self.plan_permissions(&mut plan, &PermissionChange { from, to })?;
        }
        Ok(plan)
    }

    /// Writes the plan, on the terms of [`Self::write`].
    pub fn carry_out(&self, plan: Plan, run: &RunId, event: Event) -> Result<Written> {
        // This part needs no record, since it is harmless on its own and can be done again.
        for (folder, bits) in &plan.folders {
            os::set_permissions(&folder_itself(folder.as_bytes(), &self.root), *bits);
        }
        self.write(plan.steps, run, event)
    }

    /// A forced change takes whole hunks with it, and another run's lines may have lain in one of those.
    fn with_spared_hunks(
        &self,
        mut version: Option<Entry>,
        path: &TreePath,
        spared: &[Change],
    ) -> Result<Option<Entry>> {
        for later in spared.iter().filter(|change| change.path == *path) {
            let Some(edited) = &later.to else { continue };
            // What another run has added to a file outlives that file's removal.
            let nothing = Some(self.snapshots.entry_for(&[], edited.mode)?);
            let present = if version.is_some() { &version } else { &nothing };
            let merged = self.snapshots.merge3(Sides { base: &later.from, ours: present, theirs: &later.to })?.result;
            if merged != nothing {
                version = merged;
            }
        }
        Ok(version)
    }

    /// A file that somebody has put in a folder overlaps the change of that folder to a file, and the other way round.
    /// An ignored one does not: the write moves it to the copies.
    fn find_new_files_in_the_way(&self, plan: &mut Plan, overlap: Overlap) -> Result<()> {
        let obstacles = self.clearing_the_way(&plan.steps)?;
        if obstacles.is_empty() || matches!(overlap, Overlap::Overwrite { .. }) {
            return Ok(());
        }
        let listing = self.list()?;
        let visible: HashSet<_> = listing.tracked.iter().chain(&listing.untracked).collect();
        for obstacle in obstacles.iter().map(|planned| planned.step.path()).filter(|path| visible.contains(path)) {
            let is_blocked = |planned: &mut Planned| {
                let path = planned.step.path();
                planned.step.wanted().is_some()
                    && (obstacle.is_in(&path.as_folder()) || path.is_in(&obstacle.as_folder()))
            };
            for Planned { step, .. } in plan.steps.extract_if(.., is_blocked) {
                let (from, to) = (step.expected().clone(), step.wanted().clone());
                plan.overlapped.push(Change { path: step.path().clone(), from, to, ignored: false });
            }
        }
        Ok(())
    }

    fn plan_permissions(&self, plan: &mut Plan, permissions: &PermissionChange) -> Result<()> {
        let mut differing = permissions.from.differences(&permissions.to);
        for Planned { step, found } in &mut plan.steps {
            differing.remove(step.path());
            let Some(wanted) = step.wanted() else { continue };
            step.permissions = permissions.wanted_for(step.path(), found, wanted);
            if found.entry.is_none() {
                step.folder_permissions = permissions.to.of_folders_above(step.path());
            }
        }

        // What is left has had only its permissions changed.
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
        for (path, found) in files.iter().zip(self.look_at(files.iter().copied())?) {
            let Some(entry) = &found.entry else { continue };
            let same =
                Change { path: (*path).clone(), from: found.entry.clone(), to: found.entry.clone(), ignored: false };
            let mut step = Step::making(&same);
            step.permissions = permissions.wanted_for(path, &found, entry);
            if step.permissions.is_some() && found.permissions.is_some() && step.permissions != found.permissions {
                plan.steps.push(Planned { step, found });
            }
        }
        Ok(())
    }

    /// Makes the tree equal to `target`, whatever that overwrites. Only for trees that daveloop owns.
    pub fn reset_to(&mut self, target: &Snapshot) -> Result<()> {
        let now = self.snapshot()?;
        self.overwrite(self.plan(self.transition(&now, target)?, Overlap::Overwrite { spared: &[] })?)
    }

    /// Writes the plan with no record and no copies.
    pub(super) fn overwrite(&self, Plan { mut steps, .. }: Plan) -> Result<()> {
        steps.extend(self.clearing_the_way(&steps)?);
        self.replace_files(steps)?;
        Ok(())
    }
}
