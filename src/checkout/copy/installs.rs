//! Detects changes to the packages installed in a copy. A fix may depend on them, but they are deleted with the copy.

use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use ignore::{DirEntry, WalkBuilder};

use super::PrivateCopy;
use crate::checkout::bytecode::BYTECODE_FOLDER;
use crate::checkout::os;

impl PrivateCopy {
    /// The original's folders of packages, such as `node_modules`, whose copies have been written to.
    ///
    /// Files that were last written during one of the `ignored_periods` do not count.
    pub fn changed_installs(&self, ignored_periods: &[Range<SystemTime>]) -> Vec<&Path> {
        let mut changed = Vec::new();
        for install in &self.installs {
            let walk = WalkBuilder::new(&install.to).standard_filters(false).filter_entry(is_part_of_package).build();
            if walk.flatten().any(|entry| self.has_written(&entry, ignored_periods)) {
                changed.push(install.from.as_path());
            }
        }
        changed
    }

    /// Whether a file was written after it was copied. This uses ctime, because installers set any modification time
    /// they like.
    fn has_written(&self, entry: &DirEntry, ignored_periods: &[Range<SystemTime>]) -> bool {
        let Ok(file) = entry.metadata() else { return false };
        let Some(changed) = os::status_time(&file) else { return false };
        file.is_file() && changed > self.finished && !ignored_periods.iter().any(|period| period.contains(&changed))
    }
}

/// Whether an entry is part of an installed package. This excludes caches, and the files that a tool such as uv writes
/// when it reinstalls the project itself.
fn is_part_of_package(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_cache = (name.starts_with('.') && name != ".pnpm") || name == BYTECODE_FOLDER;
    let is_install_metadata = name.contains("_editable") || name.ends_with(".pth") || name.ends_with("-info");
    let is_scripts_folder = entry.depth() == 1 && (name == "bin" || name == "Scripts");
    !is_cache && !is_install_metadata && !is_scripts_folder
}
