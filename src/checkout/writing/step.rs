//! One step of a write, and the state of its file on disk.

use std::fs::Metadata;
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::checkout::{Checkout, os};
use crate::snapshots::{Change, Entry, TreePath};

/// Replaces one version of a file with another.
#[derive(Clone, Serialize, Deserialize)]
pub struct WriteStep {
    pub change: StepChange,
    /// The permissions to give the file. `None` keeps those of the file that is replaced.
    pub permissions: Option<u32>,
    /// The permissions for parent folders that have to be created, outermost first. Empty if they are not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folder_permissions: Vec<u32>,
}

/// The file that a step replaces, and its two versions. `None` means that the file does not exist.
///
/// The stored names are those of the change that a swap makes, which a step reverses: `from` is the wanted version.
#[derive(Clone, Serialize, Deserialize)]
pub struct StepChange {
    path: TreePath,
    #[serde(rename = "from")]
    pub wanted: Option<Entry>,
    #[serde(rename = "to")]
    pub expected: Option<Entry>,
    ignored: bool,
}

impl WriteStep {
    /// The step that makes this change.
    pub fn for_change(change: &Change) -> Self {
        let Change { path, from, to, ignored } = change.clone();
        let change = StepChange { path, wanted: to, expected: from, ignored };
        Self { change, permissions: None, folder_permissions: Vec::new() }
    }

    /// A copy of this step with different expected and wanted versions.
    pub fn between(&self, expected: Option<Entry>, wanted: Option<Entry>) -> Self {
        let mut step = self.clone();
        step.change.expected = expected;
        step.change.wanted = wanted;
        step
    }

    pub fn path(&self) -> &TreePath {
        &self.change.path
    }

    pub fn is_ignored(&self) -> bool {
        self.change.ignored
    }
}

/// A file as it was on the disk at one moment. Its contents are in the store.
#[derive(Clone)]
pub struct FileOnDisk {
    pub entry: Option<Entry>,
    /// The permission bits, if it is a regular file.
    pub permissions: Option<u32>,
    stamp: Option<SaveStamp>,
}

/// The metadata that changes when a file is saved. It omits ctime, because keeping a hard-linked copy changes that too.
#[derive(Clone, PartialEq)]
struct SaveStamp {
    size: u64,
    modified: Option<SystemTime>,
    inode: Option<u64>,
}

impl SaveStamp {
    fn of(file: &Metadata) -> Self {
        Self { size: file.len(), modified: file.modified().ok(), inode: os::inode(file) }
    }
}

impl FileOnDisk {
    pub fn is_unchanged(&self, file: Option<&Metadata>) -> bool {
        self.stamp == file.map(SaveStamp::of)
    }
}

impl Checkout {
    /// Stores the current contents of a file that may be in no snapshot. `None` if the file does not exist.
    pub fn entry_on_disk(&self, path: &TreePath) -> Result<Option<Entry>> {
        Ok(self.read_from_disk([path].into_iter())?.pop().and_then(|file| file.entry))
    }

    /// Stores the current contents of these files, even ignored ones, and returns their states in the same order.
    pub(in crate::checkout) fn read_from_disk<'a>(
        &self,
        paths: impl Iterator<Item = &'a TreePath>,
    ) -> Result<Vec<FileOnDisk>> {
        let mut disk = self.disk();
        // Read the metadata first, so that a save while the contents are being read is detected.
        let files: Vec<_> = paths.map(|path| (path, disk.metadata(path))).collect();
        let index = self.snapshots.scratch_index(&self.root)?;
        index.add(files.iter().filter(|(_, metadata)| metadata.is_some()).map(|(path, _)| *path))?;
        let entries = index.files()?;

        let mut found = Vec::new();
        for (path, metadata) in files {
            found.push(FileOnDisk {
                entry: entries.get(path).cloned(),
                permissions: metadata.as_ref().filter(|file| file.is_file()).and_then(os::permissions),
                stamp: metadata.as_ref().map(SaveStamp::of),
            });
        }
        Ok(found)
    }
}
