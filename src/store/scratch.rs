//! Carries `.daveloop/scratch/` from place to place. No snapshot holds it, and a reproduction may be in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::WalkBuilder;

/// An agent may also have cloned or installed things there, and those are not worth keeping.
const MOST_FILES: usize = 300;
const LARGEST_FILE: u64 = 1 << 20;
const DEEPEST: usize = 4;

/// `dir` is the folder that a run works in.
pub fn folder_in(dir: &Path) -> PathBuf {
    dir.join(".daveloop").join("scratch")
}

/// Where the scratch files of an isolated run are while it has no copy.
pub fn kept_in(run_dir: &Path) -> PathBuf {
    run_dir.join("scratch")
}

/// Does what it can, since a run is whole without these files.
pub fn carry(from: &Path, to: &Path) {
    copy_files(Listing::of(from).files.into_keys().collect(), from, to);
}

/// The same, and takes away what `to` has held.
pub fn replace(from: &Path, to: &Path) {
    let _ = fs::remove_dir_all(to);
    let _ = fs::create_dir_all(to);
    carry(from, to);
}

/// The files of a folder at one moment.
pub struct Listing {
    /// When each was last written, by its path from the folder.
    files: BTreeMap<PathBuf, Option<SystemTime>>,
}

impl Listing {
    pub fn of(folder: &Path) -> Self {
        let mut files = BTreeMap::new();
        for entry in WalkBuilder::new(folder).standard_filters(false).max_depth(Some(DEEPEST)).build().flatten() {
            if let Ok(file) = entry.metadata()
                && file.is_file()
                && file.len() <= LARGEST_FILE
                && let Ok(below) = entry.path().strip_prefix(folder)
            {
                files.insert(below.into(), file.modified().ok());
            }
        }
        Self { files }
    }

    /// Makes `kept` hold the files that have been written in `folder` since this listing of it, and those that are
    /// `wanted`.
    pub fn keep_what_is_new_or(&self, wanted: impl Fn(&Path) -> bool, folder: &Path, kept: &Path) {
        let mut now = Self::of(folder).files;
        now.retain(|path, written| self.files.get(path) != Some(written) || wanted(path));
        let _ = fs::remove_dir_all(kept);
        copy_files(now.into_keys().collect(), folder, kept);
    }
}

fn copy_files(mut files: Vec<PathBuf>, from: &Path, to: &Path) {
    files.sort_by_key(|file| file.components().count());
    for below in files.iter().take(MOST_FILES) {
        let copy = to.join(below);
        let _ = fs::create_dir_all(copy.parent().unwrap_or(to));
        // What is there may be a link, which must not be written through.
        let _ = fs::remove_file(&copy);
        let _ = fs::copy(from.join(below), copy);
    }
}
