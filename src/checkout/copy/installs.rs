//! Detects changes to the packages installed in a copy. A fix may depend on them, but they are deleted with the copy.

use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use ignore::{DirEntry, WalkBuilder};

use super::PrivateCopy;
use super::plan::{CopyRoute, holds_packages};
use crate::checkout::bytecode::BYTECODE_FOLDER;
use crate::checkout::{Checkout, os};

impl PrivateCopy {
    /// The folders of packages, such as `node_modules`, that have been changed in this copy, whose checkout is `copy`.
    /// Each is given as its path in the original, or as a path from the root if the original does not have it.
    ///
    /// Changes made during one of the `ignored_periods` do not count.
    pub fn changed_installs(&self, copy: &Checkout, ignored_periods: &[Range<SystemTime>]) -> Result<Vec<PathBuf>> {
        let mut changed = Vec::new();
        for install in &self.installs {
            let mut entries = self.entries_changed_in(&install.to, ignored_periods);
            let is_deleted = !install.to.exists();
            // An overlay also shows what the user changes in the original, and they may change it back.
            let is_changed_by_user = self.overlaid.contains(&install.to)
                && self.entries_changed_in(&install.from, &[]).any(|entry| entry.depth() > 0);
            if is_deleted
                || is_changed_by_user
                || entries.any(|entry| !is_folder(&entry) || self.has_lost_an_entry(&entry, install))
            {
                changed.push(install.from.clone());
            }
        }
        for path in copy.list()?.ignored {
            let folder: PathBuf = path.under(copy.root()).components().collect();
            let is_new = !self.installs.iter().any(|install| folder.starts_with(&install.to));
            if is_new
                && holds_packages(&folder)
                && self.entries_changed_in(&folder, ignored_periods).any(|entry| !is_folder(&entry))
            {
                changed.push(folder.strip_prefix(copy.root())?.into());
            }
        }
        Ok(changed)
    }

    /// The parts of packages that have changed since the copy was made. This uses ctime, because installers set any
    /// modification time they like.
    fn entries_changed_in(
        &self,
        folder: &Path,
        ignored_periods: &[Range<SystemTime>],
    ) -> impl Iterator<Item = DirEntry> {
        let mut walk = WalkBuilder::new(folder);
        walk.standard_filters(false).filter_entry(|entry| is_part_of_package(entry.file_name(), entry.depth()));
        walk.build().flatten().filter(move |entry| {
            let Some(changed) = entry.metadata().ok().and_then(|found| os::status_time(&found)) else { return false };
            changed > self.finished && !ignored_periods.iter().any(|period| period.contains(&changed))
        })
    }

    /// Whether a folder of the copy lacks a part of a package that the original has.
    fn has_lost_an_entry(&self, folder: &DirEntry, install: &CopyRoute) -> bool {
        // An overlay holds only what has changed, and records a deletion as a special file, which is found as a write.
        if self.overlaid.contains(&install.to) {
            return false;
        }
        let Ok(below) = folder.path().strip_prefix(&install.to) else { return false };
        let Ok(originals) = fs::read_dir(install.from.join(below)) else { return false };
        originals.flatten().map(|original| original.file_name()).any(|name| {
            is_part_of_package(&name, folder.depth() + 1) && folder.path().join(name).symlink_metadata().is_err()
        })
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// Whether an entry, at this depth below a folder of packages, is part of an installed package. This excludes caches,
/// and the files that a tool such as uv writes when it reinstalls the project itself.
fn is_part_of_package(name: &OsStr, depth: usize) -> bool {
    let name = name.to_string_lossy();
    let is_cache = (name.starts_with('.') && name != ".pnpm") || name == BYTECODE_FOLDER;
    let is_install_metadata = name.contains("_editable") || name.ends_with(".pth") || name.ends_with("-info");
    let is_scripts_folder = depth == 1 && (name == "bin" || name == "Scripts");
    !is_cache && !is_install_metadata && !is_scripts_folder
}
