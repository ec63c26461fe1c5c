//! The git repository, if any, that a folder belongs to, and its history.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::git::Git;
use super::path::{TreePath, native_path};
use super::work_tree::WorkTree;
use crate::model::ids::CommitId;

#[derive(Clone, Debug)]
pub struct Repository {
    pub root: PathBuf,
    /// Shared by all linked worktrees.
    pub common_dir: PathBuf,
    /// This worktree's git directory. For the main worktree, it equals `common_dir`.
    pub git_dir: PathBuf,
    pub(super) id_length: usize,
}

/// A move of HEAD by `git checkout` or `git switch`, between two commits.
pub struct Switch {
    pub from: CommitId,
    pub to: CommitId,
}

impl Repository {
    /// Finds the repository that contains `dir`. Returns `None` if there is none, or if the repository ignores `dir`,
    /// as can happen under a home folder that is kept in git.
    pub fn containing(dir: &Path) -> Option<Self> {
        let git = Git::user(dir);
        let args = ["rev-parse", "--show-cdup", "--git-common-dir", "--git-dir", "--show-object-format"];
        let answers = git.run(args).ok()?;
        let answers: Vec<_> = answers.split(|byte| *byte == b'\n').collect();
        let [path_to_root, common_dir, git_dir, object_format, _] = answers[..] else { return None };
        let root = dir.ancestors().nth(path_to_root.len() / "../".len())?;
        if root != dir && git.run(["check-ignore", "--quiet", "."]).is_ok() {
            return None;
        }
        Some(Self {
            root: root.into(),
            common_dir: path::absolute(dir.join(native_path(common_dir))).ok()?,
            git_dir: path::absolute(dir.join(native_path(git_dir))).ok()?,
            id_length: if object_format == b"sha256" { 64 } else { 40 },
        })
    }

    /// Makes `dir` a repository, so that its records are kept inside it and deleted with it.
    pub fn init(dir: &Path) -> Result<()> {
        Git::user(dir).run(["init", "--quiet", "--template="])?;
        Ok(())
    }

    /// Explains why git rejects a folder that looks like a repository, for example because another user owns it.
    pub fn why_unusable(dir: &Path) -> Option<String> {
        let top = dir.ancestors().find(|folder| folder.join(".git/HEAD").exists())?;
        let error = Git::user(dir).run(["rev-parse", "--git-dir"]).err()?;
        Some(format!("{} is treated as a plain folder: {error:#}", top.display()))
    }

    pub(super) fn git(&self) -> Git {
        Git::user(&self.root)
    }

    /// The root of the main worktree. It is this repository's own root, unless that is a linked worktree.
    pub fn main_root(&self) -> PathBuf {
        match self.common_dir.parent() {
            Some(folder) if self.is_linked_worktree() && self.common_dir.ends_with(".git") => folder.into(),
            _ => self.root.clone(),
        }
    }

    pub fn work_tree(&self) -> WorkTree {
        WorkTree::at(&self.root)
    }

    /// The commit that HEAD is on. `None` before the first commit.
    pub fn head(&self) -> Option<CommitId> {
        if let Some(commit) = self.head_of_loose_branch() {
            return Some(commit);
        }
        self.git().text(["rev-parse", "--verify", "--quiet", "HEAD"]).ok().map(CommitId::new)
    }

    /// Reads HEAD without starting git in the common case, where the branch is a loose ref.
    fn head_of_loose_branch(&self) -> Option<CommitId> {
        let head = fs::read_to_string(self.git_dir.join("HEAD")).ok()?;
        let branch = head.strip_prefix("ref: refs/heads/")?.strip_suffix('\n')?;
        let contents = fs::read_to_string(self.common_dir.join("refs/heads").join(branch)).ok()?;
        let commit = contents.trim_end();
        let is_id = commit.len() == self.id_length && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| CommitId::new(commit))
    }

    /// The branch that is checked out. `None` on a detached HEAD.
    pub fn branch(&self) -> Option<String> {
        let head = fs::read_to_string(self.git_dir.join("HEAD")).ok()?;
        match head.strip_prefix("ref: refs/heads/")?.trim_end() {
            // With reftable, the file is only a placeholder.
            ".invalid" => self.git().text(["symbolic-ref", "--quiet", "--short", "HEAD"]).ok(),
            branch => Some(branch.to_owned()),
        }
    }

    /// The checkouts since `branch` was last left, oldest first. Empty if the reflog does not record leaving it.
    pub fn switches_since_leaving(&self, branch: &str) -> Vec<Switch> {
        let log = ["log", "--walk-reflogs", "--no-show-signature", "--max-count=200", "--format=%H %gs", "HEAD", "--"];
        let log = self.git().text(log).unwrap_or_default();
        let newest_first: Vec<_> = log.lines().filter_map(|line| line.split_once(' ')).collect();
        let mut switches = Vec::new();
        for [(to, action), (from, _)] in newest_first.array_windows() {
            let Some(names) = action.strip_prefix("checkout: moving from ") else { continue };
            switches.insert(0, Switch { from: CommitId::new(*from), to: CommitId::new(*to) });
            if names.split(' ').next() == Some(branch) {
                return switches;
            }
        }
        Vec::new()
    }

    /// The full id of the last commit that `revision` and HEAD have in common.
    pub fn merge_base(&self, revision: &str) -> Result<CommitId> {
        let Some(head) = self.head() else {
            bail!("this repository has no commit yet, so there is nothing to compare with {revision}; commit first");
        };
        let Some(commit) = self.work_tree().commit_named(revision) else {
            let advice = if self.is_shallow() {
                "fetch it, or run `git fetch --unshallow`, since this is a shallow clone"
            } else {
                "fetch it with `git fetch`"
            };
            bail!("unknown revision: {revision}; check the name, or {advice}");
        };
        if let Ok(base) = self.git().text(["merge-base", &commit, &head]) {
            return Ok(CommitId::new(base));
        }
        ensure!(
            !self.is_shallow(),
            "{revision} and HEAD have no history in common in this shallow clone; run `git fetch --unshallow`"
        );
        bail!("{revision} and HEAD have no history in common; specify a revision that this branch was started from")
    }

    fn is_shallow(&self) -> bool {
        self.git().text(["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
    }

    /// The contents that a checkout of `commit` would give the file, or the target if it is a link. Returns `None` if
    /// the commit has no such file.
    pub fn file_at(&self, commit: &CommitId, path: &TreePath) -> Result<Option<Vec<u8>>> {
        let work_tree = self.work_tree();
        let Some(entry) = work_tree.committed_file(commit, path)? else { return Ok(None) };
        Ok(Some(work_tree.checked_out(commit, path, &entry)?))
    }
}
