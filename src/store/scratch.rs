//! Copies `.daveloop/scratch/` between folders. Snapshots do not include it, but it may hold a reproduction.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::WalkBuilder;

/// Limits on what is copied. An agent may also have cloned or installed things there, which are not worth keeping.
const MAX_FILES: usize = 300;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_DEPTH: usize = 4;

/// The scratch folder of a run that works in `dir`.
pub fn folder_in(dir: &Path) -> PathBuf {
    dir.join(".daveloop").join("scratch")
}

/// Where the scratch files of an isolated run are saved while it has no private copy.
pub fn kept_in(run_dir: &Path) -> PathBuf {
    run_dir.join("scratch")
}

/// Where the scratch files are saved as they were when the run's fix was last accepted.
pub fn accepted_in(run_dir: &Path) -> PathBuf {
    run_dir.join("accepted-scratch")
}

/// Copies the scratch files in `from` to `to`. Errors are ignored, because a run does not depend on these files.
pub fn copy(from: &Path, to: &Path) {
    copy_files(ScratchListing::of(from).files.into_keys().collect(), from, to);
}

/// Empties `to`, and copies the scratch files in `from` into it.
pub fn replace(from: &Path, to: &Path) {
    let _ = fs::remove_dir_all(to);
    let _ = fs::create_dir_all(to);
    copy(from, to);
}

/// The files of a folder at one moment.
pub struct ScratchListing {
    /// Each file's modification time, keyed by its path relative to the folder.
    files: BTreeMap<PathBuf, Option<SystemTime>>,
}

impl ScratchListing {
    pub fn of(folder: &Path) -> Self {
        let mut files = BTreeMap::new();
        for entry in WalkBuilder::new(folder).standard_filters(false).max_depth(Some(MAX_DEPTH)).build().flatten() {
            if let Ok(file) = entry.metadata()
                && file.is_file()
                && file.len() <= MAX_FILE_BYTES
                && let Ok(relative) = entry.path().strip_prefix(folder)
            {
                files.insert(relative.into(), file.modified().ok());
            }
        }
        Self { files }
    }

    /// The files' paths, relative to the folder.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }

    /// Replaces the contents of `kept` with the files in `folder` that were written since this listing was made, or
    /// that are `wanted`.
    pub fn save_new_or_wanted(&self, wanted: impl Fn(&Path) -> bool, folder: &Path, kept: &Path) {
        let mut now = Self::of(folder).files;
        now.retain(|path, written| self.files.get(path) != Some(written) || wanted(path));
        let _ = fs::remove_dir_all(kept);
        copy_files(now.into_keys().collect(), folder, kept);
    }
}

fn copy_files(mut files: Vec<PathBuf>, from: &Path, to: &Path) {
    files.sort_by_key(|file| file.components().count());
    for relative in files.iter().take(MAX_FILES) {
        let copy = to.join(relative);
        let _ = fs::create_dir_all(copy.parent().unwrap_or(to));
        // The existing file may be a link, and the copy must not overwrite the link's target.
        let _ = fs::remove_file(&copy);
        let _ = fs::copy(from.join(relative), copy);
    }
}
