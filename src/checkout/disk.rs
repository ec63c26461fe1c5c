//! Inspects files as a snapshot sees them. A file does not exist if its path goes through a symlink, or if the disk
//! spells the path in another case.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};

use super::disk_names::DiskNames;
use super::os;
use crate::snapshots::{Mode, TreePath, are_equal_in_any_form};

/// Files are written under this name and then renamed. The name is fixed so that crash recovery can find leftovers.
pub const TEMP_FILE_NAME: &str = ".daveloop-tmp";

/// Reads file metadata below a root. It caches names, and which folders are real (not symlinks), so drop it before they
/// can change.
pub struct Disk<'a> {
    root: &'a Path,
    real_folders: HashMap<Vec<u8>, bool>,
    names: DiskNames<'a>,
}

impl<'a> Disk<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, real_folders: HashMap::new(), names: DiskNames::new(root) }
    }

    /// The metadata of a file or symlink. `None` for anything else.
    pub fn metadata(&mut self, path: &TreePath) -> Option<Metadata> {
        if !path.folders().all(|folder| self.is_real_folder(folder)) {
            return None;
        }
        let found = fs::symlink_metadata(path.under(self.root)).ok()?;
        let is_a_file = found.is_file() || found.is_symlink();
        (is_a_file && self.in_other_case(path).is_none()).then_some(found)
    }

    /// The disk's spelling of a file or folder, if that is in another case.
    ///
    /// Another Unicode form alone does not count, because git on macOS and some file systems convert between forms.
    pub fn in_other_case(&mut self, path: &TreePath) -> Option<TreePath> {
        let on_disk = self.names.other_spelling(path.as_bytes())?;
        (!are_equal_in_any_form(on_disk.as_bytes(), path.as_bytes())).then_some(on_disk)
    }

    /// The exact spelling of a path on the disk. It is equal for all the paths that name one file.
    pub fn spelling(&mut self, path: &TreePath) -> TreePath {
        self.names.other_spelling(path.as_bytes()).unwrap_or_else(|| path.clone())
    }

    pub fn is_real_folder(&mut self, folder: &[u8]) -> bool {
        if let Some(is_real) = self.real_folders.get(folder) {
            return *is_real;
        }
        let is_real = fs::symlink_metadata(path_without_slash(folder, self.root)).is_ok_and(|found| found.is_dir());
        self.real_folders.insert(folder.into(), is_real);
        is_real
    }

    /// Whether the path is a file or a symlink.
    pub fn has(&mut self, path: &TreePath) -> bool {
        self.metadata(path).is_some()
    }

    /// The size of a file or symlink. `None` for anything else.
    pub fn size(&mut self, path: &TreePath) -> Option<u64> {
        self.metadata(path).map(|found| found.len())
    }

    pub fn is_unreadable(&mut self, path: &TreePath) -> bool {
        self.regular_file(path).is_some() && File::open(path.under(self.root)).is_err()
    }

    /// The permission bits of a regular file. `None` for anything else, and on Windows.
    pub fn permissions(&mut self, path: &TreePath) -> Option<u32> {
        os::permissions(&self.regular_file(path)?)
    }

    /// The permission bits of a real folder. `None` for anything else, and on Windows.
    pub fn folder_permissions(&self, folder: &[u8]) -> Option<u32> {
        let found = fs::symlink_metadata(path_without_slash(folder, self.root)).ok()?;
        if found.is_dir() { os::permissions(&found) } else { None }
    }

    /// The git mode of a regular file. `None` for anything else.
    pub fn file_mode(&mut self, path: &TreePath) -> Option<Mode> {
        let permissions = os::permissions(&self.regular_file(path)?);
        let is_executable = permissions.is_some_and(|bits| bits & 0o100 != 0);
        Some(if is_executable { Mode::Executable } else { Mode::File })
    }

    fn regular_file(&mut self, path: &TreePath) -> Option<Metadata> {
        self.metadata(path).filter(Metadata::is_file)
    }
}

/// The full path of `folder` without its trailing `/`, which would make the system follow a symlink with that name.
pub fn path_without_slash(folder: &[u8], root: &Path) -> PathBuf {
    TreePath::from_bytes(folder.strip_suffix(b"/").unwrap_or(folder)).under(root)
}
