//! Finds the git repository, if any, that a folder belongs to.

use std::path::{Path, PathBuf};

use super::change::native;
use super::git::Git;

#[derive(Clone, Debug)]
pub struct Repository {
    pub root: PathBuf,
    /// Shared by all linked worktrees.
    pub common_dir: PathBuf,
    /// This worktree's own; the same as `common_dir` for the main one.
    pub git_dir: PathBuf,
    pub(super) id_length: usize,
}

impl Repository {
    /// `None` also for a folder that its repository ignores, such as one under a home kept in git.
    pub fn containing(dir: &Path) -> Option<Self> {
        let git = Git::user(dir);
        let questions = ["rev-parse", "--show-cdup", "--git-common-dir", "--git-dir", "--show-object-format"];
        let answers = git.run(questions, &[]).ok()?;
        let [up, common_dir, git_dir, format, _] = answers.split(|byte| *byte == b'\n').collect::<Vec<_>>()[..] else {
            return None;
        };
        let root = dir.ancestors().nth(up.len() / "../".len())?;
        if root != dir && git.run(["check-ignore", "--quiet", "."], &[]).is_ok() {
            return None;
        }
        let resolve = |path| std::path::absolute(dir.join(native(path))).ok();
        Some(Self {
            root: root.into(),
            common_dir: resolve(common_dir)?,
            git_dir: resolve(git_dir)?,
            id_length: if format == b"sha256" { 64 } else { 40 },
        })
    }

    pub fn init(dir: &Path) -> anyhow::Result<()> {
        super::benchmark::init(dir)
    }

    /// Why git will not work in what looks like a repository, as when another user owns it.
    pub fn refusal(dir: &Path) -> Option<String> {
        let top = dir.ancestors().find(|folder| folder.join(".git/HEAD").exists())?;
        let error = Git::user(dir).run(["rev-parse", "--git-dir"], &[]).err()?;
        Some(format!("{} is treated as a plain folder: {error:#}", top.display()))
    }

    pub(super) fn git(&self) -> Git {
        Git::user(&self.root)
    }

    pub(super) fn head(&self) -> Option<String> {
        self.git().text(["rev-parse", "--verify", "--quiet", "HEAD"]).ok()
    }
}
