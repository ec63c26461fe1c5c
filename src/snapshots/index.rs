//! A git index: the files of the next tree, each with the timestamps and size that it had when it was read.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::change::{Edit, Entry, Files};
use super::formats::{self, PlumbingRow, records};
use super::git::Git;
use super::path::TreePath;
use crate::model::ids::TreeId;

const READ_ATTEMPTS: u32 = 3;

pub struct Index {
    git: Git,
    /// How many digits the repository's ids have.
    id_length: usize,
    location: IndexLocation,
}

enum IndexLocation {
    /// The user's own index.
    Repository,
    /// An index file among daveloop's records.
    Store(PathBuf),
    /// A temporary index, which is deleted with its folder.
    Scratch { _folder: TempDir },
}

impl Index {
    pub(super) fn of_repository(git: Git, id_length: usize) -> Self {
        Self { git, id_length, location: IndexLocation::Repository }
    }

    pub(super) fn in_store(git: &Git, id_length: usize, file: &Path) -> Self {
        Self { git: git.with_index(file), id_length, location: IndexLocation::Store(file.into()) }
    }

    pub(super) fn scratch(git: &Git, id_length: usize, folder: TempDir) -> Self {
        let git = git.with_index(&folder.path().join("index"));
        Self { git, id_length, location: IndexLocation::Scratch { _folder: folder } }
    }

    /// Returns the paths in the index. For an index of the store, it first cleans up after any crash. The caller must
    /// hold the checkout's lock.
    pub fn recover(&self) -> Result<Vec<TreePath>> {
        let IndexLocation::Store(file) = &self.location else { return self.paths() };
        let _ = fs::remove_file(file.with_extension("index.lock"));
        if !file.exists() {
            return Ok(Vec::new());
        }
        if let Ok(paths) = self.paths() {
            return Ok(paths);
        }
        // The index is only a cache, so a damaged one is dropped.
        fs::remove_file(file)?;
        Ok(Vec::new())
    }

    fn paths(&self) -> Result<Vec<TreePath>> {
        Ok(formats::paths(&self.git.run(["ls-files", "-z"])?))
    }

    pub fn files(&self) -> Result<Files> {
        let listing = self.git.run(["ls-files", "-z", "--stage"])?;
        let mut files = Files::new();
        for row in records(&listing).filter_map(PlumbingRow::parse) {
            if let Some(entry) = Entry::parse(row.field(0), row.field(1)) {
                files.insert(TreePath::from_bytes(row.path), entry);
            }
        }
        Ok(files)
    }

    /// The files whose size, times or mode differ from when they were read.
    pub fn touched(&self) -> Result<Vec<TreePath>> {
        Ok(formats::paths(&self.git.run(["diff-files", "-z", "--name-only"])?))
    }

    /// Adds these files from the work tree. Files that have been deleted are removed from the index.
    pub fn add<'a>(&self, paths: impl IntoIterator<Item = &'a TreePath>) -> Result<()> {
        let paths: Vec<_> = paths.into_iter().collect();
        let mut result = Ok(());
        // git fails if a file is deleted or shrinks while it is being read, as an editor's temporary files do.
        for _ in 0..READ_ATTEMPTS {
            result = self.update(&["--add", "--remove", "--replace"], paths.iter().copied());
            if result.is_ok() {
                break;
            }
        }
        result
    }

    pub fn remove<'a>(&self, paths: impl IntoIterator<Item = &'a TreePath>) -> Result<()> {
        self.update(&["--force-remove"], paths)
    }

    pub(super) fn update<'a>(&self, flags: &[&str], paths: impl IntoIterator<Item = &'a TreePath>) -> Result<()> {
        let input = formats::path_records(paths);
        if !input.is_empty() {
            self.git.run_with_input([&["update-index", "-z"], flags, &["--stdin"]].concat(), &input)?;
        }
        Ok(())
    }

    /// Sets and removes entries without reading the work tree.
    pub fn edit(&self, edits: &[Edit]) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        // Removals first, since a file may take the place of a folder.
        let mut edits: Vec<_> = edits.iter().collect();
        edits.sort_by_key(|edit| edit.entry.is_some());
        let mut input = Vec::new();
        for edit in edits {
            let fields = match &edit.entry {
                Some(entry) => format!("{} {}\t", entry.mode.octal(), entry.blob),
                None => format!("0 {}\t", "0".repeat(self.id_length)),
            };
            input.extend([fields.as_bytes(), edit.path.as_bytes(), b"\0"].concat());
        }
        self.git.run_with_input(["update-index", "-z", "--add", "--replace", "--index-info"], &input)?;
        Ok(())
    }

    /// Replaces the contents of the index with the files of a tree or a commit. `None` empties it.
    pub(super) fn read_tree(&self, tree: Option<&str>) -> Result<()> {
        self.git.run(["read-tree", tree.unwrap_or("--empty")])?;
        Ok(())
    }

    /// Stores the contents of the index as a tree, and returns the tree's id.
    pub fn write_tree(&self) -> Result<TreeId> {
        self.git.text(["write-tree"]).map(TreeId::new)
    }

    /// Like [`Self::write_tree`], but does not fetch the files that a partial clone lacks.
    pub(super) fn write_partial_tree(&self) -> Result<TreeId> {
        self.git.text(["write-tree", "--missing-ok"]).map(TreeId::new)
    }
}
