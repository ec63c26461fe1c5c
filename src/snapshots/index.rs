//! A git index: the files of a tree to be, each with the times and size that it had when it was read.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::change::{Edit, Entry, Files};
use super::formats::{self, Row, records};
use super::git::Git;
use super::path::TreePath;
use crate::model::ids::{CommitId, TreeId};
use crate::process::Command;

const READ_ATTEMPTS: u32 = 3;

pub struct Index {
    git: Git,
    /// How many digits the repository's ids have.
    id_length: usize,
    place: Place,
}

enum Place {
    /// The user's own.
    Repository,
    /// One that is kept among daveloop's records.
    Store(PathBuf),
    /// One that goes with its folder.
    Scratch { _folder: TempDir },
}

impl Index {
    pub(super) fn of_repository(git: Git, id_length: usize) -> Self {
        Self { git, id_length, place: Place::Repository }
    }

    pub(super) fn in_store(git: &Git, id_length: usize, file: &Path) -> Self {
        Self { git: git.with_index(file), id_length, place: Place::Store(file.into()) }
    }

    pub(super) fn scratch(git: &Git, id_length: usize, folder: TempDir) -> Self {
        let git = git.with_index(&folder.path().join("index"));
        Self { git, id_length, place: Place::Scratch { _folder: folder } }
    }

    /// Clears up after a crash, and returns the paths that an index of the store holds. The checkout's lock must be held.
    pub fn recover(&self) -> Result<Vec<TreePath>> {
        let Place::Store(file) = &self.place else { return self.paths() };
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
        for row in records(&listing).filter_map(Row::parse) {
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

    /// Reads these files from the work tree. Those that have vanished meanwhile are removed.
    pub fn add<'a>(&self, paths: impl IntoIterator<Item = &'a TreePath>) -> Result<()> {
        let paths: Vec<_> = paths.into_iter().collect();
        let mut result = Ok(());
        // git gives up if a file vanishes or shrinks just while it is read, as an editor's temporary files do.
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

    fn update<'a>(&self, flags: &[&str], paths: impl IntoIterator<Item = &'a TreePath>) -> Result<()> {
        let input = formats::path_records(paths);
        if !input.is_empty() {
            self.git.feed([&["update-index", "-z"], flags, &["--stdin"]].concat(), &input)?;
        }
        Ok(())
    }

    /// Sets and removes entries, without a look at the work tree.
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
        self.git.feed(["update-index", "-z", "--add", "--replace", "--index-info"], &input)?;
        Ok(())
    }

    /// Replaces all that it holds with the files of a tree or a commit, or with nothing.
    pub(super) fn read_tree(&self, tree: Option<&str>) -> Result<()> {
        self.git.run(["read-tree", tree.unwrap_or("--empty")])?;
        Ok(())
    }

    /// Makes it hold the files of `commit`. Those that it has already keep their times and flags.
    pub(super) fn reset_to(&self, commit: &CommitId) -> Result<()> {
        self.git.run(["read-tree", "-m", "-i", commit])?;
        Ok(())
    }

    pub(super) fn is_the_same_as(&self, commit: &CommitId) -> bool {
        self.git.run(["diff-index", "--cached", "--quiet", commit, "--"]).is_ok()
    }

    /// Stores what it holds as a tree, and returns the tree's id.
    pub fn write_tree(&self) -> Result<TreeId> {
        self.git.text(["write-tree"]).map(TreeId::new)
    }

    /// The real `git commit`, so that the user's hooks and signing apply. It takes the message as its input.
    pub(super) fn commit_command(&self) -> Command {
        self.git.command(["commit", "--quiet", "--cleanup=whitespace", "--file=-"])
    }
}
