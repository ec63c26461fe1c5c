//! Commits a run's changes and nothing else: they are merged into HEAD and into the index separately.
//!
//! The user's index gets the changes first. Otherwise, if daveloop were killed just after the commit, the reverse
//! changes would be staged, and the user's next commit would bring the bug back. A record on disk lets the next command
//! finish an interrupted commit.

mod branch;
mod import;
mod merging;
mod readiness;

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::change::{Change, Edit, Entry};
use super::git::Git;
use super::index::Index;
use super::path::TreePath;
use super::repository::Repository;
use super::store::Snapshots;
use crate::model::ids::{CommitId, TreeId};
use crate::model::snapshot::Snapshot;
use crate::model::text;
use crate::process::{Capture, Stop};

const HOOK_TIMEOUT: Duration = Duration::from_secs(600);

pub struct CommitMessage {
    pub subject: String,
    pub body: String,
}

pub enum CommitOutcome {
    Committed {
        commit: CommitId,
        subject: String,
    },
    /// HEAD has the changes already.
    NothingNew,
    /// HEAD and the index are as they were.
    Refused {
        reason: String,
    },
}

pub struct Committer<'a> {
    snapshots: &'a Snapshots,
    repository: &'a Repository,
    /// Runs git on the user's repository.
    git: Git,
    /// Holds the record of a commit in progress, and the index that the commit is made from.
    folder: PathBuf,
}

/// The record of a commit in progress. Unless noted, the ids are those of the user's repository.
#[derive(Serialize, Deserialize)]
struct PendingCommit {
    subject: String,
    parent: Option<CommitId>,
    /// The tree that is to be committed, before any hook has changed it.
    intended: TreeId,
    /// The changes made to the user's index.
    staged: Vec<Change>,
    /// The user's folder before any hook has run, as a tree in the snapshot store.
    on_disk: TreeId,
}

impl<'a> Committer<'a> {
    /// `records` is the checkout's own folder for records.
    pub fn new(snapshots: &'a Snapshots, repository: &'a Repository, records: &Path) -> Self {
        Self { snapshots, repository, git: repository.git(), folder: records.join("commit-1") }
    }

    /// Commits the changes between two snapshots of the work tree. After journalling the outcome, call
    /// [`Self::clear_record`].
    pub async fn commit(
        &self,
        from: &Snapshot,
        to: &Snapshot,
        message: &CommitMessage,
        stop: &Stop,
    ) -> Result<CommitOutcome> {
        let record = match self.prepare(from, to, &message.subject) {
            Ok(Some(record)) => record,
            Ok(None) => return Ok(CommitOutcome::NothingNew),
            Err(error) => return Ok(CommitOutcome::Refused { reason: format!("{error:#}") }),
        };
        let input = Some(format!("{}\n\n{}\n", message.subject, message.body));
        let attempt =
            Capture { input, ..Capture::within(HOOK_TIMEOUT, stop) }.run(self.staging().commit_command()).await;
        let (commit, output) = match attempt {
            Ok(done) if done.succeeded() => (self.repository.head(), done.output),
            Ok(done) => (self.find_commit(&record), done.output),
            Err(error) => (self.find_commit(&record), format!("{error:#}")),
        };
        match commit {
            Some(commit) => self.handle_hook_changes(&record, commit),
            None => self.unstage_and_refuse(
                &record,
                format!("git or a commit hook rejected the commit: {}", text::excerpt(&output, 1000)),
            ),
        }
    }

    pub fn is_in_progress(&self) -> bool {
        self.record_file().exists()
    }

    /// Finishes a commit that a crash interrupted, or reverts the preparations for it. Returns `None` if no commit was
    /// interrupted.
    pub fn repair(&self) -> Result<Option<CommitOutcome>> {
        let folder = self.folder.display();
        self.finish_recorded_commit().with_context(|| {
            format!("cannot finish an interrupted commit; fix the cause, or check `git status` and delete {folder}")
        })
    }

    fn finish_recorded_commit(&self) -> Result<Option<CommitOutcome>> {
        let record: PendingCommit = match fs::read(self.record_file()) {
            Ok(json) => serde_json::from_slice(&json)?,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(error.into()),
        };
        Ok(Some(match self.find_commit(&record) {
            Some(commit) => self.handle_hook_changes(&record, commit)?,
            None => self.unstage_and_refuse(&record, "daveloop was killed before git had made the commit".into())?,
        }))
    }

    /// Drops the record of the last commit.
    pub fn clear_record(&self) {
        let _ = fs::remove_file(self.record_file());
        let _ = fs::remove_dir_all(&self.folder);
    }

    fn record_file(&self) -> PathBuf {
        self.folder.join("record.json")
    }

    fn users_index(&self) -> Index {
        Index::of_repository(self.git.clone(), self.repository.id_length)
    }

    fn staging(&self) -> Index {
        Index::in_store(&self.git, self.repository.id_length, &self.folder.join("index"))
    }

    /// Stages the changes and writes the record, ready for `git commit`. Returns `None` if there is nothing to commit.
    fn prepare(&self, from: &Snapshot, to: &Snapshot, subject: &str) -> Result<Option<PendingCommit>> {
        self.repository.check_ready_to_commit()?;
        let changes = self.import(&self.snapshots.tree_changes(&from.tree, &to.tree)?)?;
        let parent = self.repository.head();
        let staging = self.begin_staging(parent.as_ref())?;
        let for_head = self.merged_into(&staging, &changes)?;
        let staged = self.merged_into(&self.users_index(), &changes)?;
        if for_head.is_empty() {
            return Ok(None);
        }
        staging.edit(&Edit::from_changes(&for_head))?;

        let intended = staging.write_tree()?;
        let record = PendingCommit { subject: subject.into(), parent, intended, staged, on_disk: to.tree.clone() };
        let partial = self.record_file().with_extension("partial");
        fs::write(&partial, serde_json::to_vec(&record)?)?;
        fs::rename(partial, self.record_file())?;
        self.users_index().edit(&Edit::from_changes(&record.staged))?;
        Ok(Some(record))
    }

    /// Creates the staging index, holding `parent`. It starts as a copy of the user's index, which marks the files that
    /// a sparse checkout leaves out. Otherwise git would fetch each of those files in a partial clone.
    fn begin_staging(&self, parent: Option<&CommitId>) -> Result<Index> {
        self.clear_record();
        fs::create_dir(&self.folder).context("cannot record the commit")?;
        let staging = self.staging();
        let users_index = self.repository.git_dir.join("index");
        match parent {
            Some(parent) if users_index.exists() => {
                fs::copy(users_index, self.folder.join("index")).context("cannot record the commit")?;
                staging.reset_to(parent)?;
            }
            _ => staging.read_tree(parent.map(CommitId::as_str))?,
        }
        Ok(staging)
    }

    /// Finds the commit that git made from the staging index, if any. The user may have made more commits since.
    fn find_commit(&self, record: &PendingCommit) -> Option<CommitId> {
        let range = match &record.parent {
            Some(parent) => format!("{parent}..HEAD"),
            None => "HEAD".into(),
        };
        let since = self.git.text(["rev-list", "--first-parent", &range, "--"]).ok()?;
        let oldest = CommitId::new(since.lines().last()?);
        self.staging().matches_commit(&oldest).then_some(oldest)
    }

    /// Handles changes that hooks added to `commit`. If they include the user's uncommitted work, the commit is undone.
    fn handle_hook_changes(&self, record: &PendingCommit, commit: CommitId) -> Result<CommitOutcome> {
        let by_hooks = self.repository.work_tree().differences(&record.intended, &commit)?;
        let users_work = self.with_uncommitted_work(&by_hooks, &record.on_disk)?;
        if !users_work.is_empty() && self.repository.head().as_ref() == Some(&commit) {
            self.undo_commit(&commit, record.parent.as_ref())?;
            let files = text::list(&users_work, 10);
            let reason = format!("a commit hook added your work in {files} to the commit, so the commit was undone");
            return self.unstage_and_refuse(record, reason);
        }
        // Add the hooks' changes to the user's index, which would otherwise stage their reverse. The commit is kept
        // even if they conflict.
        if let Ok(changes) = self.merged_into(&self.users_index(), &by_hooks) {
            self.users_index().edit(&Edit::from_changes(&changes))?;
        }
        Ok(CommitOutcome::Committed { commit, subject: record.subject.clone() })
    }

    /// Unstages the changes from the user's index, except in files that the user has since restaged or committed.
    fn unstage_and_refuse(&self, record: &PendingCommit, reason: String) -> Result<CommitOutcome> {
        let index = self.users_index();
        let files = index.files()?;
        let new_head = match self.repository.head() {
            Some(head) if Some(&head) != record.parent.as_ref() => Some(self.repository.work_tree().committed(&head)?),
            _ => None,
        };
        let mut reversals = Vec::new();
        for change in &record.staged {
            let is_still_staged = files.get(&change.path) == change.to.as_ref();
            let is_committed = new_head.as_ref().is_some_and(|head| head.files.get(&change.path) == change.to.as_ref());
            if is_still_staged && !is_committed {
                reversals.push(change.reversed());
            }
        }
        index.edit(&Edit::from_changes(&reversals))?;
        Ok(CommitOutcome::Refused { reason })
    }

    fn undo_commit(&self, commit: &CommitId, parent: Option<&CommitId>) -> Result<()> {
        let reason = "daveloop: undo a commit";
        match parent {
            Some(parent) => self.git.run(["update-ref", "-m", reason, "HEAD", parent, commit])?,
            None => self.git.run(["update-ref", "-m", reason, "-d", "HEAD", commit])?,
        };
        Ok(())
    }

    /// Finds the files in `by_hooks` that held uncommitted work: those that differed from the intended commit before
    /// the hooks ran.
    fn with_uncommitted_work(&self, by_hooks: &[Change], tree_before_hooks: &TreeId) -> Result<Vec<TreePath>> {
        if by_hooks.is_empty() {
            return Ok(Vec::new());
        }
        let mut intended: HashMap<_, _> = by_hooks.iter().map(|change| (&change.path, &change.from)).collect();
        let mut on_disk = self.snapshots.tree_changes(&TreeId::empty(), tree_before_hooks)?;
        on_disk.retain(|file| intended.contains_key(&file.path));

        let mut differing = Vec::new();
        for file in self.import(&on_disk)? {
            let intended_contents = intended.remove(&file.path).and_then(Option::as_ref).map(Entry::contents_id);
            if file.to.as_ref().map(Entry::contents_id) != intended_contents {
                differing.push(file.path);
            }
        }
        // The remaining paths were not on disk. If the intended commit has one of them, the user had deleted it.
        for (path, version) in intended {
            if version.is_some() {
                differing.push(path.clone());
            }
        }
        differing.sort();
        Ok(differing)
    }
}
