//! Makes commits of a run's changes and nothing else, and puts them on a branch.

mod branch;
mod head;
mod import;
mod merging;
mod readiness;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

pub use self::head::CommitOutcome;

use super::change::{Change, Edit, Files};
use super::git::Git;
use super::index::Index;
use super::repository::Repository;
use super::spelling::GitSpellings;
use super::store::Snapshots;
use crate::model::ids::CommitId;
use crate::model::text;
use crate::process::{Capture, Stop};

/// Signing may wait for the user to touch a key.
const SIGNING_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct CommitMessage {
    pub subject: String,
    pub body: String,
}

impl CommitMessage {
    pub fn parse(text: &str) -> Self {
        let (subject, body) = text.trim().split_once('\n').unwrap_or((text.trim(), ""));
        Self { subject: subject.trim_end().into(), body: body.trim_start_matches(['\r', '\n']).into() }
    }

    pub fn to_text(&self) -> String {
        format!("{}\n", format!("{}\n\n{}", self.subject, self.body).trim_end())
    }
}

pub struct Committer<'a> {
    snapshots: &'a Snapshots,
    repository: &'a Repository,
    /// Runs git on the user's repository.
    git: Git,
    /// Holds the record of a commit in progress.
    folder: PathBuf,
}

impl<'a> Committer<'a> {
    /// `records` is the checkout's own folder for records.
    pub fn new(snapshots: &'a Snapshots, repository: &'a Repository, records: &Path) -> Self {
        Self { snapshots, repository, git: repository.git(), folder: records.join("commit-1") }
    }

    /// What would happen to the results of `changes` if they were committed on `parent` and checked out again, as when
    /// git converts their line ends.
    pub fn conversions(&self, parent: &CommitId, changes: &[Change]) -> Result<Vec<Change>> {
        let work_tree = self.repository.work_tree();
        let additions: Vec<_> = changes.iter().map(|change| Change { from: None, ..change.clone() }).collect();
        let imported = self.import(&additions, Some(parent), &work_tree.committed(parent)?.files)?;
        let mut conversions = Vec::new();
        for (change, stored) in changes.iter().zip(imported) {
            if let Some(entry) = &stored.to
                && stored.to != change.to
            {
                let contents = work_tree.checked_out(parent, &change.path, entry)?;
                conversions.push(change.then(Some(self.snapshots.entry_for(&contents, entry.mode)?)));
            }
        }
        conversions.retain(|change| change.from != change.to);
        Ok(conversions)
    }

    /// Commits `changes` on top of `parent`, and returns the commit's id. It runs no hook, and updates no ref. Returns
    /// `None` if the parent already has the changes.
    pub async fn commit_detached(
        &self,
        parent: Option<&CommitId>,
        changes: &[Change],
        message: &CommitMessage,
        stop: &Stop,
    ) -> Result<Option<CommitId>> {
        self.repository.check_identity()?;
        // A split index would leave its shared part in the user's git directory.
        let git = self.git.without_hooks().with_setting("core.splitIndex=false");
        let index = Index::scratch(&git, self.repository.id_length, self.snapshots.scratch_folder()?);
        index.read_tree(parent.map(CommitId::as_str)).context("cannot read the commit that the fix builds on")?;
        let committed = index.files()?;
        let changes = self.with_git_spelling(changes, &committed);
        let merged = self.merged_into(&index, &self.import(&changes, parent, &committed)?)?;
        if merged.is_empty() {
            return Ok(None);
        }
        index.edit(&Edit::from_changes(&merged))?;

        let mut command =
            git.command(["commit-tree", &index.write_partial_tree()?]).option("-p", parent.map(CommitId::as_str));
        if git.text(["config", "--type=bool", "commit.gpgSign"]).is_ok_and(|answer| answer == "true") {
            command = command.arg("--gpg-sign");
        }
        let capture = Capture { input: Some(message.to_text()), ..Capture::within(SIGNING_TIMEOUT, stop) };
        let done = capture.run(command).await?;
        ensure!(done.succeeded(), "git could not create the commit: {}", text::excerpt(&done.output, 1000));
        let commit = done.output.lines().last().context("git did not print the id of the new commit")?;
        Ok(Some(CommitId::new(commit.trim())))
    }

    /// Gives each change the name that its file has in the commit, as `git add` would.
    fn with_git_spelling(&self, changes: &[Change], committed: &Files) -> Vec<Change> {
        let changed: Vec<_> = changes.iter().map(|change| &change.path).collect();
        let spellings = GitSpellings::new(&self.repository.root, committed.keys(), &changed);
        changes.iter().map(|change| Change { path: spellings.of(&change.path), ..change.clone() }).collect()
    }
}
