//! Puts a run's changes on a branch of their own. The user's HEAD, index and files are not touched.

use anyhow::{Context, Result, bail, ensure};

use super::{CommitMessage, Committer, HOOK_TIMEOUT};
use crate::model::ids::CommitId;
use crate::model::snapshot::Snapshot;
use crate::model::text;
use crate::process::{Capture, Stop};
use crate::snapshots::change::Edit;
use crate::snapshots::index::Index;

/// How many names are tried for a new branch.
const MAX_NAME_ATTEMPTS: u32 = 1000;

impl Committer<'_> {
    /// Commits the changes between two snapshots on top of `parent`, without updating any ref, and returns the commit's
    /// id. Returns `None` if the parent already has the changes.
    ///
    /// Hooks are skipped, because they would check the user's files instead of the files being committed.
    pub async fn commit_detached(
        &self,
        parent: &CommitId,
        from: &Snapshot,
        to: &Snapshot,
        message: &CommitMessage,
        stop: &Stop,
    ) -> Result<Option<CommitId>> {
        self.repository.check_identity()?;
        let changes = self.import(&self.snapshots.tree_changes(&from.tree, &to.tree)?)?;
        // A split index would leave its shared part in the user's git directory.
        let git = self.git.without_hooks().with_setting("core.splitIndex=false");
        let index = Index::scratch(&git, self.repository.id_length, self.snapshots.scratch_folder()?);
        index.read_tree(Some(parent)).with_context(|| format!("cannot read the commit {parent:.10}"))?;
        let merged = self.merged_into(&index, &changes)?;
        if merged.is_empty() {
            return Ok(None);
        }
        index.edit(&Edit::from_changes(&merged))?;

        let mut command = git.command(["commit-tree", "-p", parent, &index.write_tree()?]);
        if git.text(["config", "--type=bool", "commit.gpgSign"]).is_ok_and(|answer| answer == "true") {
            command = command.arg("--gpg-sign");
        }
        let input = Some(format!("{}\n", format!("{}\n\n{}", message.subject, message.body).trim_end()));
        let done = Capture { input, ..Capture::within(HOOK_TIMEOUT, stop) }.run(command).await?;
        ensure!(done.succeeded(), "git could not create the commit: {}", text::excerpt(&done.output, 1000));
        let commit = done.output.lines().last().context("git did not print the id of the new commit")?;
        Ok(Some(CommitId::new(commit.trim())))
    }

    /// Creates a branch at `commit`, and returns its name. That is `wanted`, with a number appended if it is taken.
    pub fn create_branch(&self, wanted: &str, commit: &CommitId) -> Result<String> {
        let mut name = wanted.to_owned();
        for number in 2..MAX_NAME_ATTEMPTS {
            let Err(error) = self.git.run(["branch", "--no-track", "--", &name, commit]) else { return Ok(name) };
            if self.tip_of(&name).is_none() {
                return Err(error.context(format!("cannot create the branch {name}")));
            }
            name = format!("{wanted}-{number}");
        }
        bail!("too many branches have names that start with {wanted}; delete some of them")
    }

    /// Renames a branch by appending a number, and returns the new name. It skips the names of local branches, and
    /// names for which `is_taken` is true.
    pub fn rename_branch(&self, old: &str, is_taken: impl Fn(&str) -> bool) -> Result<String> {
        for number in 2..MAX_NAME_ATTEMPTS {
            let name = format!("{old}-{number}");
            if !is_taken(&name) && self.tip_of(&name).is_none() {
                self.git.run(["branch", "--move", "--", old, &name])?;
                return Ok(name);
            }
        }
        bail!("too many branches have names that start with {old}; delete some of them")
    }

    /// Moves a branch from `old` to `new`. Fails if the user has moved the branch or has it checked out.
    pub fn advance_branch(&self, name: &str, old: &CommitId, new: &CommitId) -> Result<()> {
        ensure!(self.tip_of(name).as_deref() == Some(old), "the branch {name} has moved");
        self.git.run(["branch", "--no-track", "--force", "--", name, new])?;
        Ok(())
    }

    /// The commit at the tip of `branch`, or `None` if there is no such branch.
    pub fn tip_of(&self, branch: &str) -> Option<CommitId> {
        self.git.text(["rev-parse", "--verify", "--quiet", &format!("refs/heads/{branch}")]).ok().map(CommitId::new)
    }
}
