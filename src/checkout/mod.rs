//! A folder that holds a tree: taking its snapshots, writing its files, the swap, attribution and undo.

mod at_commit;
mod attribution;
pub mod benchmark;
mod branch_switch;
mod bytecode;
mod copy;
mod discarded;
mod disk;
mod indexed;
mod listing;
mod moved;
mod os;
mod permissions;
mod snapshot;
mod stamps;
mod swap;
mod tracker;
mod transition;
mod uncommitted;
mod visit;
mod writing;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use attribution::{Advance, Author};
pub use copy::{CopyRequest, PrivateCopy};
pub use listing::CACHES;
pub use swap::AfterSwap;
pub use transition::{Overlap, Plan};
pub use writing::{Purpose, Written};

use self::disk::Disk;
use self::tracker::Tracker;
use crate::snapshots::{Committer, Files, Repository, Snapshots, TreePath};

pub struct Checkout {
    root: PathBuf,
    /// `None` in a plain folder.
    repository: Option<Repository>,
    snapshots: Snapshots,
    /// The folder for what belongs to this checkout alone: its list of excluded paths, and the record of a write.
    records: PathBuf,
    run: RunFiles,
    /// `None` before the first snapshot, and after one that failed.
    tracker: Option<Tracker>,
    /// Whether it is a run's own copy, in which no person is at work.
    is_private: bool,
}

/// Where the run that works in a checkout has files of its own.
#[derive(Clone, Default)]
pub struct RunFiles {
    pub id: String,
    /// Kept copies go below this.
    pub folder: PathBuf,
    /// `--log-dir` can put this among the user's files.
    pub log_dir: PathBuf,
    /// The runs whose logs may be there. The name of each log begins with its run's id.
    pub logged_runs: Vec<String>,
}

impl Checkout {
    /// Touches nothing. Whoever goes on to change the records or the tree must hold the tree's lock.
    ///
    /// Each checkout of a store needs a `records` folder of its own. For the user's checkout, it is the store's home.
    pub fn new(root: &Path, repository: Option<Repository>, snapshots: Snapshots, records: &Path) -> Self {
        let run = RunFiles { folder: records.into(), ..RunFiles::default() };
        Self {
            root: root.into(),
            repository,
            snapshots,
            records: records.into(),
            run,
            tracker: None,
            is_private: false,
        }
    }

    pub fn for_run(self, run: RunFiles) -> Self {
        Self { run, ..self }
    }

    pub fn snapshots(&self) -> &Snapshots {
        &self.snapshots
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn is_private(&self) -> bool {
        self.is_private
    }

    /// The commit that HEAD is on.
    pub fn head_commit(&self) -> Option<String> {
        self.repository.as_ref()?.head()
    }

    /// `None` in a plain folder.
    pub fn committer(&self) -> Option<Committer<'_>> {
        Some(Committer::new(&self.snapshots, self.repository.as_ref()?, &self.records))
    }

    /// Whether a write or a commit is under way, or was cut short.
    pub fn needs_repair(&self) -> bool {
        self.has_unfinished_write() || self.committer().is_some_and(|committer| committer.is_under_way())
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
