//! The user's files: snapshots, the swap, undo and commits. The only code that runs git.
//!
//! Snapshots live in a private git directory, so the user's index, HEAD, stash, refs and hooks never notice.

mod at_commit;
mod attribution;
pub mod benchmark;
mod change;
mod commit;
mod discarded;
mod git;
mod listing;
mod merge3;
mod moved;
mod objects;
mod repository;
mod snapshot;
mod swap;
mod undo;
mod work_tree;
mod write;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use attribution::{Advance, Author};
pub use change::{Change, Entry, Mode, TreePath};
pub use git::version as git_version;
pub use listing::CACHES;
pub use repository::Repository;
pub use undo::Undo;

use self::git::Git;
use self::snapshot::Tracker;

pub struct Checkout {
    root: PathBuf,
    /// `None` in a plain folder.
    repository: Option<Repository>,
    /// Where the private git directory and the swap's journal are.
    home: PathBuf,
    git: Git,
    tracker: Option<Tracker>,
}

impl Checkout {
    /// Touches nothing. Whoever goes on to change the store or the tree must hold the tree's lock.
    pub fn new(root: &Path, repository: Option<Repository>, home: &Path) -> Self {
        let git = Git::private(&objects::store_in(home), root);
        Self { root: root.into(), repository, home: home.into(), git, tracker: None }
    }

    pub fn snapshots(&self) -> &crate::snapshots::Snapshots {
        self
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder of the submodule or nested repository that holds this file.
    fn nested_repository(&self, path: &TreePath) -> Option<TreePath> {
        let folders = path.folders().map(|folder| TreePath(folder.into()));
        folders.filter(|folder| folder.under(&self.root).join(".git").exists()).last()
    }

    /// The commit that the user's HEAD is on.
    pub fn head_commit(&self) -> Option<String> {
        self.repository.as_ref()?.head()
    }
}
