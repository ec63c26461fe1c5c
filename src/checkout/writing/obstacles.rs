//! Finds what is in the way when a file has to take the place of a folder, or a folder that of a file.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use ignore::WalkBuilder;

use super::Planned;
use super::step::Step;
use crate::checkout::Checkout;
use crate::checkout::bytecode::BYTECODE_FOLDER;
use crate::snapshots::{Change, TreePath};

impl Checkout {
    /// Steps that remove the files which stand in the way of `plan`, and which it does not remove itself.
    pub(in crate::checkout) fn clearing_the_way(&self, plan: &[Planned]) -> Result<Vec<Planned>> {
        let mut in_the_way = BTreeSet::new();
        let mut folders = HashSet::new();
        let mut disk = self.disk();
        for Planned { step, found } in plan {
            let is_created = step.wanted().is_some() && found.entry.is_none();
            if !is_created {
                continue;
            }
            folders.extend(step.path().folders());
            let in_its_place = step.path().as_folder();
            if in_its_place.folders().all(|folder| disk.is_real_folder(folder)) {
                in_the_way.extend(self.files_below(&in_its_place));
            }
        }
        for folder in folders {
            let in_its_place = TreePath::from_bytes(&folder[..folder.len() - 1]);
            if disk.has(&in_its_place) {
                in_the_way.insert(in_its_place);
            }
        }
        for Planned { step, .. } in plan {
            if step.wanted().is_none() {
                in_the_way.remove(step.path());
            }
        }
        if in_the_way.is_empty() {
            return Ok(Vec::new());
        }

        let mut removals = Vec::new();
        for (path, found) in in_the_way.iter().zip(self.look_at(in_the_way.iter())?) {
            let removal = Change { path: path.clone(), from: found.entry.clone(), to: None, ignored: true };
            removals.push(Planned { step: Step::making(&removal), found });
        }
        Ok(removals)
    }

    /// Python's bytecode is left out: it goes with the folder, and needs no copy.
    fn files_below(&self, folder: &TreePath) -> Vec<TreePath> {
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
