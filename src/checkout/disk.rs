//! Looks at files as git does: one that lies behind a link does not exist.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};

use super::os;
use crate::snapshots::{Mode, TreePath};

/// A file is written under this name and then renamed. It is fixed so that a repair can find a stray one.
pub const TEMPORARY: &str = ".daveloop-tmp";

/// It remembers which folders are real, so it must not be kept while they can change.
pub struct Disk<'a> {
    root: &'a Path,
    real_folders: HashMap<Vec<u8>, bool>,
}

impl<'a> Disk<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, real_folders: HashMap::new() }
    }

    /// `None` unless it is a file or a link.
    pub fn metadata(&mut self, path: &TreePath) -> Option<Metadata> {
        if !path.folders().all(|folder| self.is_real_folder(folder)) {
            return None;
        }
        let found = fs::symlink_metadata(path.under(self.root)).ok()?;
        (found.is_file() || found.is_symlink()).then_some(found)
    }

    pub fn is_real_folder(&mut self, folder: &[u8]) -> bool {
        if let Some(is_real) = self.real_folders.get(folder) {
            return *is_real;
        }
        let is_real = fs::symlink_metadata(folder_itself(folder, self.root)).is_ok_and(|found| found.is_dir());
        self.real_folders.insert(folder.into(), is_real);
        is_real
    }

    /// Whether it is a file or a link.
    pub fn has(&mut self, path: &TreePath) -> bool {
        self.metadata(path).is_some()
    }

    /// `None` unless it is a file or a link.
    pub fn size(&mut self, path: &TreePath) -> Option<u64> {
        self.metadata(path).map(|found| found.len())
    }

    pub fn is_unreadable(&mut self, path: &TreePath) -> bool {
        self.regular_file(path).is_some() && File::open(path.under(self.root)).is_err()
    }

    /// `None` unless it is a regular file, on a system that has such permissions.
    pub fn permissions(&mut self, path: &TreePath) -> Option<u32> {
        os::permissions(&self.regular_file(path)?)
    }

    /// `None` unless it is a real folder, on a system that has such permissions.
    pub fn folder_permissions(&self, folder: &[u8]) -> Option<u32> {
        let found = fs::symlink_metadata(folder_itself(folder, self.root)).ok()?;
        if found.is_dir() { os::permissions(&found) } else { None }
    }

    /// `None` unless it is a regular file.
    pub fn file_mode(&mut self, path: &TreePath) -> Option<Mode> {
        let permissions = os::permissions(&self.regular_file(path)?);
        let is_executable = permissions.is_some_and(|bits| bits & 0o100 != 0);
        Some(if is_executable { Mode::Executable } else { Mode::File })
    }

    fn regular_file(&mut self, path: &TreePath) -> Option<Metadata> {
        self.metadata(path).filter(Metadata::is_file)
    }
}

/// Where a folder is, without the closing `/` that would make the system follow a link of that name.
pub fn folder_itself(folder: &[u8], root: &Path) -> PathBuf {
    TreePath::from_bytes(folder.strip_suffix(b"/").unwrap_or(folder)).under(root)
}
