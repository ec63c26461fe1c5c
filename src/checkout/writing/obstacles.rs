//! Finds the files that block a write when a file must replace a folder, a folder must replace a file, or the file
//! system takes two names for one.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use ignore::WalkBuilder;

use super::PlannedStep;
use super::step::WriteStep;
use crate::checkout::Checkout;
use crate::checkout::bytecode::BYTECODE_FOLDER;
use crate::snapshots::{Change, TreePath};

impl Checkout {
    /// The steps that remove the files which block `plan`, except those that `plan` already removes.
    pub(in crate::checkout) fn obstacle_removals(&self, plan: &[PlannedStep]) -> Result<Vec<PlannedStep>> {
        let mut in_the_way = BTreeSet::new();
        let mut folders = HashSet::new();
        let mut disk = self.disk();
        for PlannedStep { step, found } in plan {
            let is_created = step.change.wanted.is_some() && found.entry.is_none();
            if !is_created {
                continue;
            }
            folders.extend(step.path().folders());
            let in_other_case = disk.in_other_case(step.path());
            let in_its_place = in_other_case.as_ref().unwrap_or(step.path()).as_folder();
            in_the_way.extend(in_other_case.filter(|path| disk.has(path)));
            if in_its_place.folders().all(|folder| disk.is_real_folder(folder)) {
                in_the_way.extend(self.files_below(&in_its_place));
            }
        }
        for folder in folders {
            let wanted = TreePath::from_bytes(&folder[..folder.len() - 1]);
            let in_its_place = disk.in_other_case(&wanted).unwrap_or(wanted);
            if disk.has(&in_its_place) {
                in_the_way.insert(in_its_place);
            }
        }
        for PlannedStep { step, .. } in plan {
            if step.change.wanted.is_none() {
                in_the_way.remove(step.path());
            }
        }
        if in_the_way.is_empty() {
            return Ok(Vec::new());
        }

        let mut removals = Vec::new();
        for (path, found) in in_the_way.iter().zip(self.read_from_disk(in_the_way.iter())?) {
            let removal = Change { path: path.clone(), from: found.entry.clone(), to: None, ignored: true };
            removals.push(PlannedStep { step: WriteStep::for_change(&removal), found });
        }
        Ok(removals)
    }

    /// The files below `folder`, except Python bytecode, which is removed with the folder and needs no backup.
    pub(in crate::checkout) fn files_below(&self, folder: &TreePath) -> Vec<TreePath> {
        let mut walk = WalkBuilder::new(folder.under(&self.root));
        walk.standard_filters(false).filter_entry(|entry| entry.file_name() != BYTECODE_FOLDER);
        let mut files = Vec::new();
        for entry in walk.build().flatten() {
            if entry.file_type().is_some_and(|kind| !kind.is_dir())
                && let Ok(path) = entry.path().strip_prefix(&self.root)
            {
                files.push(TreePath::new(path));
            }
        }
        files
    }
}
