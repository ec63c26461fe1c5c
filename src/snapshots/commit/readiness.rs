//! Checks whether a repository is in a state that allows a commit.

use anyhow::{Result, bail, ensure};

use crate::snapshots::repository::Repository;

/// Pairs of a path in the git directory that marks an operation in progress, and the git command that ends it.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
];

impl Repository {
    /// Checks that a commit can be made on HEAD. The error says what prevents it, and how to fix that.
    pub fn check_ready_to_commit(&self) -> Result<()> {
        for (marker, command) in OPERATIONS {
            if self.git_dir.join(marker).exists() {
                bail!("a `git {command}` is in progress; finish it, or run `git {command} --abort`");
            }
        }
        ensure!(!self.git_dir.join("BISECT_START").exists(), "a `git bisect` is in progress; run `git bisect reset`");
        let unmerged = self.git().run(["ls-files", "--unmerged"])?;
        ensure!(unmerged.is_empty(), "some files have conflicts; resolve those that `git status` lists");
        self.check_identity()
    }

    /// Checks that a commit can be made on a new branch. A merge or rebase in progress does not prevent that.
    pub fn check_ready_to_branch(&self) -> Result<()> {
        ensure!(self.head().is_some(), "this repository has no commit to start a branch from; commit first");
        ensure!(
            self.git().run(["show-ref", "--verify", "--quiet", "refs/heads/daveloop"]).is_err(),
            "git cannot create a branch under daveloop/ while you have a branch named daveloop; rename your branch \
             with `git branch -m`"
        );
        self.check_identity()
    }

    pub(super) fn check_identity(&self) -> Result<()> {
        let git = self.git();
        for identity in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            ensure!(
                git.run(["var", identity]).is_ok(),
                "git has no identity to commit with; set one with `git config user.name` and `git config user.email`"
            );
        }
        Ok(())
    }
}
