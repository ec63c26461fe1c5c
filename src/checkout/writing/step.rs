//! What is to happen to one file, and how that file is found.

use std::fs::Metadata;
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::checkout::{Checkout, os};
use crate::snapshots::{Change, Entry, TreePath};

/// In its stored form, `change` leads from the wanted version to the expected one, as a swap does.
#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    change: Change,
    /// `None` keeps those of the file that is replaced.
    pub permissions: Option<u32>,
    /// For each folder above the file that has to be created, outermost first. Empty if they are not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folder_permissions: Vec<u32>,
}

impl Step {
    /// The step that makes this change.
    pub fn making(change: &Change) -> Self {
        Self { change: change.reversed(), permissions: None, folder_permissions: Vec::new() }
    }

    /// The same file, between other versions.
    pub fn between(&self, expected: Option<Entry>, wanted: Option<Entry>) -> Self {
        let mut step = self.clone();
        step.change.to = expected;
        step.change.from = wanted;
        step
    }

    pub fn path(&self) -> &TreePath {
        &self.change.path
    }

    /// `None` is a file that is not there.
    pub fn expected(&self) -> &Option<Entry> {
        &self.change.to
    }

    pub fn wanted(&self) -> &Option<Entry> {
        &self.change.from
    }

    pub fn is_ignored(&self) -> bool {
        self.change.ignored
    }
}

/// A file as it was on the disk at one moment. Its contents are in the store.
#[derive(Clone)]
pub struct Found {
    pub entry: Option<Entry>,
    /// Only of a regular file.
    pub permissions: Option<u32>,
    signs: Option<Signs>,
}

/// What changes when a file is saved. The time of its status is no use here, since keeping a copy changes that too.
#[derive(Clone, PartialEq)]
struct Signs {
    size: u64,
    modified: Option<SystemTime>,
    inode: Option<u64>,
}

impl Signs {
    fn of(file: &Metadata) -> Self {
        Self { size: file.len(), modified: file.modified().ok(), inode: os::inode(file) }
    }
}

impl Found {
    pub fn is_still(&self, file: Option<&Metadata>) -> bool {
        self.signs == file.map(Signs::of)
    }
}

impl Checkout {
    /// Stores these files as they are now, whatever the ignore rules say, and returns them in the same order.
    pub(in crate::checkout) fn look_at<'a>(&self, paths: impl Iterator<Item = &'a TreePath>) -> Result<Vec<Found>> {
        let mut disk = self.disk();
        // The signs are taken first, so that a save during the reading shows.
        let files: Vec<_> = paths.map(|path| (path, disk.metadata(path))).collect();
        let index = self.snapshots.scratch_index(&self.root)?;
        index.add(files.iter().filter(|(_, metadata)| metadata.is_some()).map(|(path, _)| *path))?;
        let entries = index.files()?;

        let mut found = Vec::new();
        for (path, metadata) in files {
            found.push(Found {
                entry: entries.get(path).cloned(),
                permissions: metadata.as_ref().filter(|file| file.is_file()).and_then(os::permissions),
                signs: metadata.as_ref().map(Signs::of),
            });
        }
        Ok(found)
    }
}
