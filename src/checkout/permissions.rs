//! The permissions of a tree's files and folders, of which git keeps only the executable bit.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use super::disk::Disk;
use crate::model::snapshot::Snapshot;
use crate::snapshots::{Mode, Snapshots, TreePath};

/// The usual permissions of a tree that has no files to sample.
const DEFAULT_FILE_PERMISSIONS: u32 = 0o644;
/// How many files are sampled to find the usual permissions. A poor guess only makes the list of exceptions longer.
const SAMPLE_SIZE: usize = 200;

#[derive(Clone, PartialEq)]
pub struct TreePermissions {
    /// The permissions of most files. For folders and executables, each read bit also implies the execute bit.
    usual: u32,
    /// The exceptions. A deleted file stays listed, so that it can be restored with its permissions.
    unusual: BTreeMap<TreePath, u32>,
}

impl TreePermissions {
    /// Takes the usual permissions from a sample of `files`, and lists no exceptions yet.
    pub fn usual_for<'a>(disk: &mut Disk, files: impl Iterator<Item = &'a TreePath>) -> Self {
        let mut counts = BTreeMap::new();
        for bits in files.take(SAMPLE_SIZE).filter_map(|path| disk.permissions(path)) {
            *counts.entry(bits & 0o666).or_insert(0) += 1;
        }
        let most_common = counts.into_iter().max_by_key(|(_, count)| *count);
        Self { usual: most_common.map_or(DEFAULT_FILE_PERMISSIONS, |(bits, _)| bits), unusual: BTreeMap::new() }
    }

    /// Loads a snapshot's permissions. `None` if it has none recorded.
    pub fn of(snapshot: &Snapshot, snapshots: &Snapshots) -> Result<Option<Self>> {
        let Some(id) = &snapshot.permissions else { return Ok(None) };
        let list = snapshots.read_object(id)?;
        let (usual, unusual): (u32, Vec<(TreePath, u32)>) = serde_json::from_slice(&list)?;
        Ok(Some(Self { usual, unusual: unusual.into_iter().collect() }))
    }

    /// Stores the permissions, and returns the id by which a snapshot refers to them.
    pub fn store(&self, snapshots: &Snapshots) -> Result<String> {
        snapshots.store_bytes(&serde_json::to_vec(&(self.usual, Vec::from_iter(&self.unusual)))?)
    }

    pub fn of_file(&self, path: &TreePath, mode: Mode) -> u32 {
        self.unusual.get(path).copied().unwrap_or(self.usual_of(mode))
    }

    pub fn of_folder(&self, folder: &[u8]) -> u32 {
        self.unusual.get(folder).copied().unwrap_or(self.usual_of(Mode::Executable))
    }

    /// The permissions of each parent folder of `path`, outermost first.
    pub fn of_folders_above(&self, path: &TreePath) -> Vec<u32> {
        path.folders().map(|folder| self.of_folder(folder)).collect()
    }

    fn usual_of(&self, mode: Mode) -> u32 {
        if mode == Mode::Executable { self.usual | (self.usual & 0o444) >> 2 } else { self.usual }
    }

    /// Records the current permissions of these files and their parent folders. Returns whether any changed.
    pub fn refresh<'a>(&mut self, disk: &mut Disk, files: impl Iterator<Item = &'a TreePath>) -> bool {
        let mut folders = HashSet::new();
        let mut changed = false;
        for path in files {
            folders.extend(path.folders());
            if let Some(bits) = disk.permissions(path) {
                let mode = if bits & 0o100 == 0 { Mode::File } else { Mode::Executable };
                changed |= self.record(path, bits, mode);
            }
        }
        for folder in folders {
            if let Some(bits) = disk.folder_permissions(folder) {
                changed |= self.record(&TreePath::from_bytes(folder), bits, Mode::Executable);
            }
        }
        changed
    }

    fn record(&mut self, path: &TreePath, bits: u32, mode: Mode) -> bool {
        if bits == self.usual_of(mode) {
            self.unusual.remove(path).is_some()
        } else {
            self.unusual.insert(path.clone(), bits) != Some(bits)
        }
    }

    /// The files and folders whose permissions differ between the two lists.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a TreePath> {
        let listed = self.unusual.keys().chain(other.unusual.keys());
        listed.filter(|path| self.unusual.get(*path) != other.unusual.get(*path)).collect()
    }

    pub fn copy_from(&mut self, other: &Self, path: &TreePath) {
        match other.unusual.get(path) {
            Some(bits) => self.unusual.insert(path.clone(), *bits),
            None => self.unusual.remove(path),
        };
    }
}
