//! Stretches of a repository's history, as a bisection needs them.

use anyhow::Result;

use super::repository::Repository;
use super::work_tree::WorkTree;
use crate::model::ids::CommitId;

/// Keeps the user's settings for `log` and `show` from running programs or adding colour.
const PLAIN: [&str; 5] = ["--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature", "--no-notes"];

impl Repository {
    /// The commits that lead to `bad` and to none of the `good` ones. The one that halves them best comes first.
    pub fn suspects(&self, bad: &CommitId, good: &[CommitId]) -> Result<Vec<CommitId>> {
        let mut args = vec!["rev-list", "--bisect-all", bad, "--not"];
        args.extend(good.iter().map(CommitId::as_str));
        args.push("--");
        let listed = self.git().text(args)?;
        Ok(listed.lines().filter_map(|line| line.split(' ').next()).map(CommitId::new).collect())
    }

    /// The same commits for people: the newest first, each with its date, its subject and the files that it changed.
    pub fn log(&self, bad: &CommitId, good: &[CommitId], most: usize) -> Result<String> {
        let most = format!("--max-count={most}");
        let mut args = [&["log", &most, "--format=%n%h %as %s", "--name-only"], &PLAIN[..], &[bad, "--not"]].concat();
        args.extend(good.iter().map(CommitId::as_str));
        args.push("--");
        self.git().text(args)
    }

    /// The last commit that two have in common.
    pub fn fork_point(&self, first: &CommitId, second: &CommitId) -> Result<CommitId> {
        self.git().text(["merge-base", first, second]).map(CommitId::new)
    }

    pub fn subject_of(&self, commit: &CommitId) -> Result<String> {
        self.git().text([&["log", "--max-count=1", "--format=%s"], &PLAIN[..], &[commit, "--"]].concat())
    }

    /// The commit's message, and its diff. That of a merge is against its first parent.
    pub fn message_and_diff(&self, commit: &CommitId) -> Result<String> {
        let show = ["log", "--max-count=1", "--format=%B", "--stat", "--patch", "-m", "--first-parent"];
        self.git().text([&show[..], &PLAIN, &[commit, "--"]].concat())
    }

    /// Lays out a commit's files, whatever that overwrites. Only for a repository that daveloop owns.
    pub fn force_checkout(&self, commit: &CommitId) -> Result<()> {
        let checkout = ["checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit, "--"];
        self.git().without_hooks().run(checkout)?;
        if !self.root.join(".gitmodules").exists() {
            return Ok(());
        }
        // git's own recursion wants its submodules laid out as it does that, and a copy has them otherwise.
        for (folder, recorded) in self.work_tree().committed(commit)?.submodules {
            let root = folder.under(&self.root);
            if folder.is_repository(&self.root) && WorkTree::at(&root).commit_named(&recorded).is_some() {
                self.copied_to(&root).force_checkout(&recorded)?;
            }
        }
        Ok(())
    }
}
