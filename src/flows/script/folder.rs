//! Decides which files around a program are copied with it, and copies them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

use crate::checkout::CACHES;

pub const MAX_FILES: usize = 5000;
const MAX_TOTAL_BYTES: u64 = 200 << 20;
/// These folders are too big to copy and are needed to run, so the copy links to them.
const LINKED_FOLDERS: [&str; 3] = ["node_modules", ".venv", "venv"];

/// Lists the files, links and folders to copy, relative to `folder`, with parents first. Returns `None` if they exceed
/// `MAX_FILES` or `MAX_TOTAL_BYTES`.
pub fn entries_to_copy(folder: &Path) -> Option<Vec<PathBuf>> {
    // A program may need a file that git ignores, so the walker's own filters are off.
    let walk = WalkBuilder::new(folder).standard_filters(false).filter_entry(should_copy).build();
    let mut entries = Vec::new();
    let mut bytes = 0;
    for entry in walk.flatten().filter(|entry| entry.depth() > 0) {
        entries.push(entry.path().strip_prefix(folder).ok()?.to_owned());
        bytes += entry.metadata().ok()?.len();
        if entries.len() > MAX_FILES || bytes > MAX_TOTAL_BYTES {
            return None;
        }
    }
    Some(entries)
}

fn should_copy(entry: &DirEntry) -> bool {
    let Some(kind) = entry.file_type() else { return false };
    // Reading a pipe or a device might never end.
    let is_special = !(kind.is_dir() || kind.is_file() || kind.is_symlink());
    let is_inside_linked_folder = entry.depth() > 1 && entry.path().parent().is_some_and(is_linked);
    if is_special || is_inside_linked_folder {
        return false;
    }
    if is_linked(entry.path()) {
        return true;
    }
    let name = entry.file_name().to_string_lossy();
    let is_cache = CACHES.contains(&name.as_ref()) || (kind.is_dir() && entry.path().join("CACHEDIR.TAG").exists());
    // `.env` files are not copied, because they often contain secrets that generated code must not read.
    !(name == ".git" || name.starts_with(".env") || is_cache)
}

fn is_linked(path: &Path) -> bool {
    LINKED_FOLDERS.iter().any(|name| path.ends_with(name))
}

/// Copies a file, creates a folder without its contents, or makes a link.
pub fn copy_entry(from: &Path, to: &Path) -> io::Result<()> {
    match fs::symlink_metadata(from) {
        Ok(metadata) if metadata.is_file() => fs::copy(from, to).map(drop),
        Ok(metadata) if metadata.is_dir() && !is_linked(from) => fs::create_dir(to),
        _ => match fs::read_link(from) {
            Ok(target) => link(&target, to),
            Err(_) => link(from, to),
        },
    }
}

#[cfg(unix)]
fn link(target: &Path, at: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, at)
}

#[cfg(windows)]
fn link(target: &Path, at: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_dir(target, at)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::files;

    #[test]
    fn ignored_files_are_copied_but_not_secrets_caches_or_the_contents_of_linked_folders() {
        let scratch = tempfile::tempdir().unwrap();
        // The program's own folder is copied whatever its name.
        let folder = scratch.path().join("venv");
        let wanted_files = [".gitignore", "data/rows.csv"];
        let other_files = [".env.local", ".git/HEAD", "__pycache__/a", "build/CACHEDIR.TAG", "node_modules/a/b.js"];
        for file in wanted_files.into_iter().chain(other_files) {
            files::write_user_file(&folder.join(file), "*\n").unwrap();
        }
        let mut entries = entries_to_copy(&folder).unwrap();
        entries.sort();
        assert_eq!(entries, [".gitignore", "data", "data/rows.csv", "node_modules"].map(PathBuf::from));
    }
}
