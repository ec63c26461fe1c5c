//! Removes what tests have written into a folder that another version of the project does not have.

use std::collections::HashSet;

use anyhow::Result;

use super::Checkout;
use super::writing::WriteStep;
use crate::snapshots::{Change, TreePath};

/// A folder with more leftovers than this holds something other than test output, such as packages, and is left alone.
const MAX_LEFTOVER_FILES: usize = 1000;
const MAX_LEFTOVER_BYTES: u64 = 64 << 20;

impl Checkout {
    /// The changes that a swap needs besides `changes`, so that these folders are gone during it.
    pub fn removals_of_leftovers(&self, folders: &[TreePath], changes: &[Change]) -> Vec<Change> {
        let swapped: HashSet<_> = changes.iter().map(|change| &change.path).collect();
        let mut removals = Vec::new();
        let mut disk = self.disk();
        for folder in folders {
            let mut files = self.files_below(folder);
            files.retain(|path| !swapped.contains(path));
            let bytes: u64 = files.iter().filter_map(|path| disk.size(path)).sum();
            if files.len() <= MAX_LEFTOVER_FILES && bytes <= MAX_LEFTOVER_BYTES {
                removals.extend(files.into_iter().map(|path| Change { path, from: None, to: None, ignored: true }));
            }
        }
        removals
    }

    /// Removes folders that existed only for a swap, and that tests have written into. Copies of the files are kept.
    pub fn remove_leftovers(&self, folders: &[&TreePath]) -> Result<()> {
        let files: Vec<_> = folders.iter().flat_map(|folder| self.files_below(folder)).collect();
        if !files.is_empty() {
            let removals = files.into_iter().map(|path| Change { path, from: None, to: None, ignored: true });
            self.overwrite_keeping_copies(removals.map(|removal| WriteStep::for_change(&removal)).collect())?;
        }
        Ok(())
    }
}
