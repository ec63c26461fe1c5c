//! Whether a commit can be made in a repository at all.

use anyhow::{Result, bail, ensure};

use crate::snapshots::repository::Repository;

/// What in the git directory shows that an operation is under way, and the git command that ends it.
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
    /// The error says what stands in the way, and how to mend it.
    pub fn check_ready_to_commit(&self) -> Result<()> {
        for (sign, command) in OPERATIONS {
            if self.git_dir.join(sign).exists() {
                bail!("a `git {command}` is in progress; finish it, or run `git {command} --abort`");
            }
        }
        ensure!(!self.git_dir.join("BISECT_START").exists(), "a `git bisect` is in progress; run `git bisect reset`");
        let unmerged = self.git().run(["ls-files", "--unmerged"])?;
        ensure!(unmerged.is_empty(), "some files have conflicts; resolve those that `git status` lists");
        self.check_identity()
    }

    /// The same for a commit on a new branch, which whatever is under way does not disturb.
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
