//! Commits a run's changes and nothing else: they are merged into HEAD and into the index separately.
//!
//! The user's index gets the changes first. Otherwise a kill just after the commit would leave their reverse staged,
//! and the user's next commit would put the bug back. A record lets the next command do what is left.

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
    /// On the user's repository.
    git: Git,
    /// Holds the record of a commit that is under way, and the index that it is made from.
    folder: PathBuf,
}

/// A commit that is under way. Unless noted, the ids are those of the user's repository.
#[derive(Serialize, Deserialize)]
struct Record {
    subject: String,
    parent: Option<CommitId>,
    /// The tree that is to be committed, before any hook has changed it.
    intended: TreeId,
    /// What is done to the user's index.
    staged: Vec<Change>,
    /// The snapshot's tree of the user's folder before any hook has run.
    on_disk: TreeId,
}

impl<'a> Committer<'a> {
    /// `records` is the checkout's own folder for records.
    pub fn new(snapshots: &'a Snapshots, repository: &'a Repository, records: &Path) -> Self {
        Self { snapshots, repository, git: repository.git(), folder: records.join("commit-1") }
    }

    /// Commits the changes between two snapshots of the work tree. Once that is journalled, call [`Self::forget`].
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
        let (commit, last_words) = match attempt {
            Ok(done) if done.succeeded() => (self.repository.head(), done.output),
            Ok(done) => (self.find_commit(&record), done.output),
            Err(error) => (self.find_commit(&record), format!("{error:#}")),
        };
        match commit {
            Some(commit) => self.settle(&record, commit),
            None => self.refuse(
                &record,
                format!("git or a commit hook rejected the commit: {}", text::excerpt(&last_words, 1000)),
            ),
        }
    }

    pub fn is_under_way(&self) -> bool {
        self.record_file().exists()
    }

    /// Finishes a commit that a crash cut short, or takes back what was done for it. `None` if there is none.
    pub fn repair(&self) -> Result<Option<CommitOutcome>> {
        let folder = self.folder.display();
        self.finish_recorded_commit().with_context(|| {
            format!("cannot finish an interrupted commit; fix the cause, or check `git status` and delete {folder}")
        })
    }

    fn finish_recorded_commit(&self) -> Result<Option<CommitOutcome>> {
        let record: Record = match fs::read(self.record_file()) {
            Ok(json) => serde_json::from_slice(&json)?,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(error.into()),
        };
        Ok(Some(match self.find_commit(&record) {
            Some(commit) => self.settle(&record, commit)?,
            None => self.refuse(&record, "daveloop was killed before git had made the commit".into())?,
        }))
    }

    /// Drops the record of the last commit.
    pub fn forget(&self) {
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

    /// Does all that comes before `git commit`. `None` if there is nothing to commit.
    fn prepare(&self, from: &Snapshot, to: &Snapshot, subject: &str) -> Result<Option<Record>> {
        self.repository.check_ready_to_commit()?;
        let changes = self.import(&self.snapshots.tree_changes(&from.tree, &to.tree)?)?;
        let parent = self.repository.head();
        let staging = self.begin_staging(parent.as_ref())?;
        let for_head = self.merged_into(&staging, &changes)?;
        let staged = self.merged_into(&self.users_index(), &changes)?;
        if for_head.is_empty() {
            return Ok(None);
        }
        staging.edit(&Edit::making(&for_head))?;

        let intended = staging.write_tree()?;
        let record = Record { subject: subject.into(), parent, intended, staged, on_disk: to.tree.clone() };
        let partial = self.record_file().with_extension("partial");
        fs::write(&partial, serde_json::to_vec(&record)?)?;
        fs::rename(partial, self.record_file())?;
        self.users_index().edit(&Edit::making(&record.staged))?;
        Ok(Some(record))
    }

    /// An index that holds `parent`. It starts as a copy of the user's, which knows what a sparse checkout leaves out.
    /// Without that, git would fetch each of those files in a partial clone.
    fn begin_staging(&self, parent: Option<&CommitId>) -> Result<Index> {
        self.forget();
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

    /// The commit that git made from the staging index, if it got that far. The user may have added more since.
    fn find_commit(&self, record: &Record) -> Option<CommitId> {
        let range = match &record.parent {
            Some(parent) => format!("{parent}..HEAD"),
            None => "HEAD".into(),
        };
        let since = self.git.text(["rev-list", "--first-parent", &range, "--"]).ok()?;
        let oldest = CommitId::new(since.lines().last()?);
        self.staging().is_the_same_as(&oldest).then_some(oldest)
    }

    /// Deals with what the hooks have added to `commit`.
    fn settle(&self, record: &Record, commit: CommitId) -> Result<CommitOutcome> {
        let by_hooks = self.repository.work_tree().differences(&record.intended, &commit)?;
        let users_work = self.with_uncommitted_work(&by_hooks, &record.on_disk)?;
        if !users_work.is_empty() && self.repository.head().as_ref() == Some(&commit) {
            self.take_back(&commit, record.parent.as_ref())?;
            let files = text::list(&users_work, 10);
            let reason = format!("a commit hook added your work in {files} to the commit, so the commit was undone");
            return self.refuse(record, reason);
        }
        // Without the hooks' changes, the index would stage their reverse. The commit stands even if they conflict.
        if let Ok(changes) = self.merged_into(&self.users_index(), &by_hooks) {
            self.users_index().edit(&Edit::making(&changes))?;
        }
        Ok(CommitOutcome::Committed { commit, subject: record.subject.clone() })
    }

    /// Takes the changes out of the user's index again, unless the user has staged or committed over them.
    fn refuse(&self, record: &Record, reason: String) -> Result<CommitOutcome> {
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
        index.edit(&Edit::making(&reversals))?;
        Ok(CommitOutcome::Refused { reason })
    }

    fn take_back(&self, commit: &CommitId, parent: Option<&CommitId>) -> Result<()> {
        let reason = "daveloop: undo a commit";
        match parent {
            Some(parent) => self.git.run(["update-ref", "-m", reason, "HEAD", parent, commit])?,
            None => self.git.run(["update-ref", "-m", reason, "-d", "HEAD", commit])?,
        };
        Ok(())
    }

    /// Of the files that hooks have changed, those that differed from the intended commit before the hooks ran.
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
        // What is left was not on the disk, so the user had deleted any of it that the commit was to have.
        for (path, version) in intended {
            if version.is_some() {
                differing.push(path.clone());
            }
        }
        differing.sort();
        Ok(differing)
    }
}
