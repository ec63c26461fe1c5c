//! Turns a copy of a git directory into a repository of its own, in which nothing leads back to the original.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git::Git;
use super::repository::Repository;
use crate::model::ids::CommitId;

/// What a copy does without: the objects, which it borrows, other worktrees and submodules, the ties of a linked
/// worktree, large files that git stores again when it needs them, and daveloop's records.
const LEFT_OUT: [&str; 8] = ["objects", "worktrees", "modules", "commondir", "gitdir", "locked", "lfs", "daveloop"];

impl Repository {
    /// The repository that a copy of this one at `root` is, or will be.
    pub fn copied_to(&self, root: &Path) -> Self {
        let git_dir = root.join(".git");
        Self { root: root.into(), common_dir: git_dir.clone(), git_dir, id_length: self.id_length }
    }

    pub fn objects(&self) -> PathBuf {
        let objects = self.common_dir.join("objects");
        // The path may lead through a folder that the user deletes.
        if cfg!(unix) { objects.canonicalize().unwrap_or(objects) } else { objects }
    }

    fn is_linked_worktree(&self) -> bool {
        self.git_dir.join("commondir").exists()
    }

    /// The files and folders that go into a copy's git directory. Where two have a file of one name, the later counts.
    pub fn parts_to_copy(&self) -> Result<Vec<PathBuf>> {
        let mut parts = Vec::new();
        let is_linked_worktree = self.is_linked_worktree();
        for entry in fs::read_dir(&self.common_dir)? {
            let name = entry?.file_name();
            let is_main_worktrees_own = is_linked_worktree && !is_shared_by_worktrees(&name.to_string_lossy());
            if !is_main_worktrees_own {
                parts.push(self.common_dir.join(name));
            }
        }
        if is_linked_worktree {
            for entry in fs::read_dir(&self.git_dir)? {
                parts.push(entry?.path());
            }
            // Two tables of refs cannot be laid over each other. `finish_copy` sets HEAD instead.
            parts.retain(|part| *part != self.git_dir.join("reftable"));
        }
        parts.retain(|part| !LEFT_OUT.iter().any(|name| part.ends_with(name)));
        Ok(parts)
    }

    /// For a copy of `original` whose parts are in place. It reads the original's history from `objects`.
    pub fn finish_copy(&self, original: &Self, objects: &Path) -> Result<()> {
        fs::create_dir_all(self.objects().join("info"))?;
        fs::write(self.objects().join("info/alternates"), [objects.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
        for file in ["config", "config.worktree"].map(|name| self.git_dir.join(name)) {
            let settings = String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).to_lowercase();
            for (key, sign) in [("core.worktree", "worktree"), ("core.bare", "bare = true")] {
                if settings.contains(sign) {
                    let unset = [Path::new("config"), "--file".as_ref(), &file, "--unset-all".as_ref(), key.as_ref()];
                    // It runs elsewhere, since these keys may make the copy unusable. It fails if the key is not there.
                    let _ = Git::isolated().in_folder(&std::env::temp_dir()).run(unset);
                }
            }
        }
        if original.is_linked_worktree()
            && self.git_dir.join("reftable").exists()
            && let Some(commit) = original.head()
        {
            self.move_head(&commit, original.branch().as_deref())?;
        }
        Ok(())
    }

    /// Puts HEAD and the index on `commit`, and leaves the files alone. Only for a repository that daveloop owns.
    pub fn move_head(&self, commit: &CommitId, branch: Option<&str>) -> Result<()> {
        let git = self.git().without_hooks();
        match branch {
            Some(branch) => {
                let branch = format!("refs/heads/{branch}");
                git.run(["update-ref", &branch, commit])?;
                git.run(["symbolic-ref", "HEAD", &branch])?;
            }
            None => _ = git.run(["update-ref", "--no-deref", "HEAD", commit])?,
        }
        git.run(["reset", "--quiet", "--no-recurse-submodules", "--"])?;
        Ok(())
    }

    /// Has git note the times of the copied files. Until then, some of its commands take them all for edited.
    pub fn refresh_index(&self) {
        // It fails if there are conflicts, having done its work.
        let _ = self.git().without_hooks().run(["update-index", "-q", "--unmerged", "--refresh"]);
    }
}

/// The rest of the common directory is the state of the main worktree, such as its index or a rebase under way.
fn is_shared_by_worktrees(name: &str) -> bool {
    ["config", "hooks", "info", "logs", "packed-refs", "refs", "reftable", "shallow", "annex"].contains(&name)
}
