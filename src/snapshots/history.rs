//! Queries and checkouts of a repository's history.

use anyhow::Result;

use super::repository::Repository;
use super::work_tree::WorkTree;
use crate::model::ids::CommitId;

/// Keeps the user's settings for `log` and `show` from running programs or adding colour.
const PLAIN: [&str; 5] = ["--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature", "--no-notes"];

impl Repository {
    /// The commits that are reachable from `bad` but not from any `good` commit. The best bisection point is first.
    pub fn suspects(&self, bad: &CommitId, good: &[CommitId]) -> Result<Vec<CommitId>> {
        let mut args = vec!["rev-list", "--bisect-all", bad, "--not"];
        args.extend(good.iter().map(CommitId::as_str));
        args.push("--");
        let listed = self.git().text(args)?;
        Ok(listed.lines().filter_map(|line| line.split(' ').next()).map(CommitId::new).collect())
    }

    /// A readable log of up to `max_commits` suspects, newest first, each with its date, subject and changed files.
    pub fn log(&self, bad: &CommitId, good: &[CommitId], max_commits: usize) -> Result<String> {
        let max_commits = format!("--max-count={max_commits}");
        let mut args =
            [&["log", &max_commits, "--format=%n%h %as %s", "--name-only"], &PLAIN[..], &[bad, "--not"]].concat();
        args.extend(good.iter().map(CommitId::as_str));
        args.push("--");
        self.git().text(args)
    }

    /// The latest common ancestor of two commits.
    pub fn fork_point(&self, first: &CommitId, second: &CommitId) -> Result<CommitId> {
        self.git().text(["merge-base", first, second]).map(CommitId::new)
    }

    /// Whether `commit` is `tip` or is in its history.
    pub fn is_ancestor(&self, commit: &CommitId, tip: &CommitId) -> bool {
        self.git().run(["merge-base", "--is-ancestor", commit, tip]).is_ok()
    }

    /// The commits that lead from `start` to `tip`.
    pub fn commits_between(&self, start: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>> {
        Ok(self.git().text(["rev-list", tip, "--not", start, "--"])?.lines().map(CommitId::new).collect())
    }

    pub fn message_of(&self, commit: &CommitId) -> Result<String> {
        self.git().text([&["log", "--max-count=1", "--format=%B"], &PLAIN[..], &[commit, "--"]].concat())
    }

    pub fn subject_of(&self, commit: &CommitId) -> Result<String> {
        self.git().text([&["log", "--max-count=1", "--format=%s"], &PLAIN[..], &[commit, "--"]].concat())
    }

    /// The commit's message and diff. A merge commit is compared with its first parent.
    pub fn message_and_diff(&self, commit: &CommitId) -> Result<String> {
        let show = ["log", "--max-count=1", "--format=%B", "--stat", "--patch", "-m", "--first-parent"];
        // The user's settings may change these prefixes, by which the paths are found.
        let prefixes = ["--src-prefix=a/", "--dst-prefix=b/"];
        self.git().text([&show[..], &prefixes, &PLAIN, &[commit, "--"]].concat())
    }

    /// Checks out a commit, overwriting local changes. Use it only on a repository that daveloop owns.
    pub fn force_checkout(&self, commit: &CommitId) -> Result<()> {
        let checkout = ["checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit, "--"];
        self.git().without_hooks().run(checkout)?;
        if !self.root.join(".gitmodules").exists() {
            return Ok(());
        }
        // `--recurse-submodules` expects git's own layout for submodules, which a private copy does not have.
        for (folder, recorded) in self.work_tree().committed(commit)?.submodules {
            let root = folder.under(&self.root);
            if folder.is_repository(&self.root) && WorkTree::at(&root).commit_named(&recorded).is_some() {
                self.copied_to(&root).force_checkout(&recorded)?;
            }
        }
        Ok(())
    }
}
