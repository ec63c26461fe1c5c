//! Moves the user's branch to a new commit, and keeps what they have staged.
//!
//! The user's index gets the changes first. Otherwise, if daveloop were killed just after the commit, the reverse
//! changes would be staged, and the user's next commit would bring the bug back. A record on disk lets the next command
//! finish an interrupted commit.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Committer;
use crate::model::ids::{CommitId, TreeId};
use crate::snapshots::change::{Change, Edit};
use crate::snapshots::index::Index;

pub enum CommitOutcome {
    Committed {
        commit: CommitId,
        subject: String,
    },
    /// HEAD and the index are as they were.
    Refused {
        reason: String,
    },
}

/// The record of a commit in progress. Its ids are those of the user's repository.
#[derive(Serialize, Deserialize)]
struct PendingCommit {
    subject: String,
    parent: Option<CommitId>,
    #[serde(rename = "intended")]
    tree: TreeId,
    /// The changes made to the user's index.
    staged: Vec<Change>,
}

impl Committer<'_> {
    /// Moves HEAD from `parent` to its child `commit`. After journalling the outcome, call [`Self::clear_record`].
    pub fn advance_head(&self, parent: Option<&CommitId>, commit: CommitId) -> Result<CommitOutcome> {
        let record = match self.stage(parent, &commit) {
            Ok(record) => record,
            Err(error) => return Ok(CommitOutcome::Refused { reason: format!("{error:#}") }),
        };
        let reflog = format!("commit: {}", record.subject);
        // git refuses this if the user has moved HEAD meanwhile.
        match self.git.run(["update-ref", "-m", &reflog, "HEAD", &commit, parent.map_or("", CommitId::as_str)]) {
            Ok(_) => Ok(CommitOutcome::Committed { commit, subject: record.subject }),
            Err(error) => self.unstage_and_refuse(&record, format!("{error:#}")),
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
            Some(commit) => CommitOutcome::Committed { commit, subject: record.subject },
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

    /// Writes the record, and merges the commit's changes into the user's index.
    fn stage(&self, parent: Option<&CommitId>, commit: &CommitId) -> Result<PendingCommit> {
        self.repository.check_ready_to_commit()?;
        let record = PendingCommit {
            subject: self.repository.subject_of(commit)?,
            parent: parent.cloned(),
            tree: self.tree_of(commit)?,
            staged: self.merged_into(&self.users_index(), &self.repository.work_tree().changes_in(commit)?)?,
        };
        fs::create_dir_all(&self.folder).context("cannot record the commit")?;
        let partial = self.record_file().with_extension("partial");
        fs::write(&partial, serde_json::to_vec(&record)?)?;
        fs::rename(partial, self.record_file())?;
        self.users_index().edit(&Edit::from_changes(&record.staged))?;
        Ok(record)
    }

    fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        self.git.text(["rev-parse", &format!("{commit}^{{tree}}")]).map(TreeId::new)
    }

    /// Finds the recorded commit on the user's branch. The user may have made more commits since, or amended it.
    fn find_commit(&self, record: &PendingCommit) -> Option<CommitId> {
        let range = match &record.parent {
            Some(parent) => format!("{parent}..HEAD"),
            None => "HEAD".into(),
        };
        let since = self.git.text(["rev-list", "--first-parent", &range, "--"]).ok()?;
        let oldest = CommitId::new(since.lines().last()?);
        let is_ours =
            self.tree_of(&oldest).ok()? == record.tree || self.repository.subject_of(&oldest).ok()? == record.subject;
        is_ours.then_some(oldest)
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
}
