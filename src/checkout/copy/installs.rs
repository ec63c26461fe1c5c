//! Notices changes to the packages that are installed in a copy. They go with the copy, and a fix may rest on them.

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
    /// Files that were last written in one of the `excused` periods do not count.
    pub fn changed_installs(&self, excused: &[Range<SystemTime>]) -> Vec<&Path> {
        let mut changed = Vec::new();
        for install in &self.installs {
            let walk = WalkBuilder::new(&install.to).standard_filters(false).filter_entry(is_part_of_package).build();
            if walk.flatten().any(|entry| self.has_written(&entry, excused)) {
                changed.push(install.from.as_path());
            }
        }
        changed
    }

    /// Installers give files whatever time they like, but cannot set the time of the last change of status.
    fn has_written(&self, entry: &DirEntry, excused: &[Range<SystemTime>]) -> bool {
        let Ok(file) = entry.metadata() else { return false };
        let Some(changed) = os::status_time(&file) else { return false };
        file.is_file() && changed > self.finished && !excused.iter().any(|period| period.contains(&changed))
    }
}

/// Caches are not, nor what a tool such as uv writes when it installs the project itself again.
fn is_part_of_package(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_cache = (name.starts_with('.') && name != ".pnpm") || name == BYTECODE_FOLDER;
    let is_installers_note = name.contains("_editable") || name.ends_with(".pth") || name.ends_with("-info");
    let is_environments_own = entry.depth() == 1 && (name == "bin" || name == "Scripts");
    !is_cache && !is_installers_note && !is_environments_own
}
