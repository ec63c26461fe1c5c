//! A folder that holds the project: taking snapshots, writing files, the swap, attribution and undo.

mod at_commit;
mod attribution;
pub mod benchmark;
mod branch_switch;
mod bytecode;
mod copy;
mod discarded;
mod disk;
mod disk_names;
mod indexed;
mod leftovers;
mod listing;
mod moved;
mod old_commits;
mod os;
mod permissions;
mod snapshot;
mod stamps;
mod swap;
mod tracker;
mod transition;
mod uncommitted;
mod unrecorded;
mod writing;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use attribution::{Advance, Author};
pub use copy::{CopyRequest, PrivateCopy};
pub use listing::CACHES;
pub use swap::AfterSwap;
pub use transition::{Overlap, Plan};
pub use unrecorded::FileGroup;
pub use writing::{WriteOutcome, WritePurpose};

use self::disk::Disk;
use self::tracker::Tracker;
use crate::model::ids::{CommitId, RunId};
use crate::model::place::Place;
use crate::snapshots::{Committer, Files, Repository, Snapshots, TreePath};

pub struct Checkout {
    root: PathBuf,
    /// `None` in a plain folder.
    repository: Option<Repository>,
    snapshots: Snapshots,
    /// The folder for this checkout's own records: its list of excluded paths, and the record of an unfinished write.
    records: PathBuf,
    /// Backup copies of replaced files go below this folder.
    backups: PathBuf,
    logs: RunLogs,
    /// `None` before the first snapshot, and after one that failed.
    tracker: Option<Tracker>,
    /// The user does not edit files in a private copy, so every change there is a run's.
    place: Place,
}

/// The logs of runs. Snapshots leave them out, since `--log-dir` can put them among the user's files.
#[derive(Clone, Default)]
pub struct RunLogs {
    pub folder: PathBuf,
    /// The runs whose logs may be in the folder. The name of each log begins with its run's id.
    pub runs: Vec<RunId>,
}

impl Checkout {
    /// Creates the value without touching the disk. The caller must hold the tree's lock before it changes the records
    /// or the tree.
    ///
    /// Checkouts that share a store each need their own `records` folder. The user's checkout uses the store's home.
    pub fn new(root: &Path, repository: Option<Repository>, snapshots: Snapshots, records: &Path) -> Self {
        Self {
            root: root.into(),
            repository,
            snapshots,
            records: records.into(),
            backups: records.into(),
            logs: RunLogs::default(),
            tracker: None,
            place: Place::UsersFolder,
        }
    }

    pub fn keeping_backups_in(self, backups: PathBuf) -> Self {
        Self { backups, ..self }
    }

    pub fn ignoring_logs(self, logs: RunLogs) -> Self {
        Self { logs, ..self }
    }

    pub fn snapshots(&self) -> &Snapshots {
        &self.snapshots
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn place(&self) -> Place {
        self.place
    }

    /// `None` in a plain folder.
    pub fn repository(&self) -> Option<&Repository> {
        self.repository.as_ref()
    }

    /// The commit that HEAD is on.
    pub fn head_commit(&self) -> Option<CommitId> {
        self.repository.as_ref()?.head()
    }

    /// A committer for this checkout's repository. `None` in a plain folder.
    pub fn committer(&self) -> Option<Committer<'_>> {
        Some(Committer::new(&self.snapshots, self.repository.as_ref()?, &self.records))
    }

    /// A committer for this checkout's repository. Fails in a plain folder.
    pub fn require_committer(&self) -> Result<Committer<'_>> {
        self.committer().context("the project is not a git repository")
    }

    /// Whether a write or a commit is in progress or was interrupted.
    pub fn needs_repair(&self) -> bool {
        self.has_unfinished_write() || self.committer().is_some_and(|committer| committer.is_in_progress())
    }

    /// The file that lists the excluded paths. It is written when a run starts or resumes.
    fn exclusion_file(&self) -> PathBuf {
        self.records.join("spared")
    }

    fn disk(&self) -> Disk<'_> {
        Disk::new(&self.root)
    }

    /// Stores the current contents of these files, even ignored ones. Missing files are skipped.
    pub fn capture<'a>(&self, paths: impl IntoIterator<Item = &'a TreePath>) -> Result<Files> {
        let index = self.snapshots.scratch_index(&self.root)?;
        let mut disk = self.disk();
        index.add(paths.into_iter().filter(|path| disk.has(path)))?;
        index.files()
    }
}
