//! Finds the folders of tests that a change adds or removes as a whole.

use std::collections::BTreeSet;

use super::protected::Protected;
use crate::snapshots::{Change, Files, TreePath};

/// Only folders that hold nothing but tests count. Any other may hold the user's own ignored files, such as settings.
#[derive(Default)]
pub struct TestFolders {
    pub added: Vec<TreePath>,
    pub removed: Vec<TreePath>,
}

impl TestFolders {
    /// `tests` are the changes to protected files, between the versions that have `old_files` and `new_files`.
    pub fn of(tests: &[&Change], protected: &Protected, old_files: &Files, new_files: &Files) -> Self {
        let only_in = |files: &Files, other_files: &Files| {
            let is_only_in_files = |folder: &TreePath| {
                files_in(folder, other_files).next().is_none()
                    && files_in(folder, files).all(|path| protected.covers(&path.text()))
            };
            let folders: BTreeSet<_> = tests.iter().flat_map(|change| change.path.folders()).collect();
            let mut found: Vec<TreePath> = Vec::new();
            for folder in folders.into_iter().map(TreePath::from_bytes) {
                if !found.last().is_some_and(|outer| folder.is_in(outer)) && is_only_in_files(&folder) {
                    found.push(folder);
                }
            }
            found
        };
        Self { added: only_in(new_files, old_files), removed: only_in(old_files, new_files) }
    }
}

fn files_in<'a>(folder: &'a TreePath, files: &'a Files) -> impl Iterator<Item = &'a TreePath> {
    files.range(folder.clone()..).map(|(path, _)| path).take_while(|path| path.is_in(folder))
}
