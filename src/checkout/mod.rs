//! A folder that holds a tree: taking its snapshots, writing its files, the swap, attribution and undo.

mod at_commit;
mod attribution;
pub mod benchmark;
mod bytecode;
mod discarded;
mod disk;
mod indexed;
mod listing;
mod moved;
mod os;
mod snapshot;
mod stamps;
mod swap;
mod tracker;
mod uncommitted;
mod undo;
mod write;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use attribution::{Advance, Author};
pub use listing::CACHES;
pub use swap::AfterSwap;
pub use undo::{LaterEdits, Undo};

use self::disk::Disk;
use self::tracker::Tracker;
use crate::model::snapshot::Snapshot;
use crate::process::Stop;
use crate::snapshots::{Files, Repository, Snapshots, TreePath};

pub struct Checkout {
    root: PathBuf,
    /// `None` in a plain folder.
    repository: Option<Repository>,
    snapshots: Snapshots,
    /// The folder for what belongs to this checkout alone: its list of excluded paths, and its swap's journal.
    records: PathBuf,
    /// `None` before the first snapshot, and after one that failed.
    tracker: Option<Tracker>,
}

impl Checkout {
    /// Touches nothing. Whoever goes on to change the records or the tree must hold the tree's lock.
    ///
    /// Each checkout of a store needs a `records` folder of its own. For the user's checkout, it is the store's home.
    pub fn new(root: &Path, repository: Option<Repository>, snapshots: Snapshots, records: &Path) -> Self {
        Self { root: root.into(), repository, snapshots, records: records.into(), tracker: None }
    }

    pub fn snapshots(&self) -> &Snapshots {
        &self.snapshots
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The commit that HEAD is on.
    pub fn head_commit(&self) -> Option<String> {
        self.repository.as_ref()?.head()
    }

    /// Returns the new commit, or `None` if HEAD has the changes already. On an error nothing was committed.
    pub async fn commit(&self, from: &Snapshot, to: &Snapshot, message: &str, stop: &Stop) -> Result<Option<String>> {
        let repository = self.repository.as_ref().context("this folder is not a git repository")?;
        self.snapshots.commit(repository, from, to, message, stop).await
    }

    /// Whether a swap is under way, or was cut short.
    pub fn needs_repair(&self) -> bool {
        self.swap_journal().exists()
    }

    fn swap_journal(&self) -> PathBuf {
        self.records.join("swap-1.json")
    }

    /// The list of excluded paths. It is written when work begins.
    fn exclusion_file(&self) -> PathBuf {
        self.records.join("spared")
    }

    fn disk(&self) -> Disk<'_> {
        Disk::new(&self.root)
    }

    /// Stores those of these files that exist as they are now, whatever the ignore rules say.
    fn capture<'a>(&self, paths: impl IntoIterator<Item = &'a TreePath>) -> Result<Files> {
        let index = self.snapshots.scratch_index(&self.root)?;
        let mut disk = self.disk();
        index.add(paths.into_iter().filter(|path| disk.has(path)))?;
        index.files()
    }
}
