//! Removes what tests have written into a folder that another version of the project does not have.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::Checkout;
use super::writing::WriteStep;
use crate::snapshots::{Change, TreePath};

/// A folder with more leftovers than this holds something other than test output, such as packages, and is left alone.
const MAX_LEFTOVER_FILES: usize = 1000;
const MAX_LEFTOVER_BYTES: u64 = 64 << 20;
/// An earlier swap has put a folder's files back in any order, so files that are this close count as equally old.
const SWAP_TIME: Duration = Duration::from_secs(1);

impl Checkout {
    /// The changes that a swap needs besides `changes`, so that these folders are gone during it.
    ///
    /// A folder is left alone if it has a file that is older than the change's files there, and than `work_began`. Such a
    /// file is the user's own, and a program may have it open.
    pub fn removals_of_leftovers(
        &self,
        folders: &[TreePath],
        changes: &[Change],
        work_began: SystemTime,
    ) -> Vec<Change> {
        let swapped: HashSet<_> = changes.iter().map(|change| &change.path).collect();
        let created = |path: &TreePath| path.under(&self.root).symlink_metadata().and_then(|file| file.created()).ok();
        let mut removals = Vec::new();
        let mut disk = self.disk();
        for folder in folders {
            let (tests, files): (Vec<_>, Vec<_>) =
                self.files_below(folder).into_iter().partition(|path| swapped.contains(path));
            let change_began = match tests.iter().filter_map(created).min() {
                Some(oldest_test) if oldest_test < work_began => oldest_test - SWAP_TIME,
                _ => work_began,
            };
            let has_older_file =
                files.iter().any(|path| created(path).unwrap_or(SystemTime::UNIX_EPOCH) < change_began);
            let bytes: u64 = files.iter().filter_map(|path| disk.size(path)).sum();
            if !has_older_file && files.len() <= MAX_LEFTOVER_FILES && bytes <= MAX_LEFTOVER_BYTES {
                removals.extend(files.into_iter().map(removal));
            }
        }
        removals
    }

    /// Removes folders that existed only for a swap, and that have been written into. Returns the folder that holds copies
    /// of their files, if they had any.
    pub fn remove_leftovers(&self, folders: &[&TreePath]) -> Result<Option<PathBuf>> {
        let files = folders.iter().flat_map(|folder| self.files_below(folder));
        let steps: Vec<_> = files.map(|path| WriteStep::for_change(&removal(path))).collect();
        if steps.is_empty() { Ok(None) } else { self.overwrite_keeping_copies(steps) }
    }
}

fn removal(path: TreePath) -> Change {
    Change { path, from: None, to: None, ignored: true }
}
