//! Carries `.daveloop/scratch/` from place to place. No snapshot holds it, and a reproduction may be in it.

use std::fs;
use std::path::{Path, PathBuf};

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
    let mut files = Vec::new();
    for entry in WalkBuilder::new(from).standard_filters(false).max_depth(Some(DEEPEST)).build().flatten() {
        if entry.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE) {
            files.push(entry);
        }
    }
    files.sort_by_key(ignore::DirEntry::depth);
    for file in files.iter().take(MOST_FILES) {
        let Ok(below) = file.path().strip_prefix(from) else { continue };
        let copy = to.join(below);
        let _ = fs::create_dir_all(copy.parent().unwrap_or(to));
        // What is there may be a link, which must not be written through.
        let _ = fs::remove_file(&copy);
        let _ = fs::copy(file.path(), copy);
    }
}
