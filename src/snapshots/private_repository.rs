//! Turns a copy of a git directory into a separate repository, so that using it cannot change the original.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git::Git;
use super::index::Index;
use super::path::TreePath;
use super::repository::Repository;
use super::spelling::ignores_case;
use crate::model::ids::CommitId;

/// The parts of a git directory that are not copied: the objects (shared through alternates), other worktrees and
/// submodules, the files that link a worktree to its repository, LFS files (found through the alternates too),
/// and daveloop's records.
const NOT_COPIED: [&str; 8] = ["objects", "worktrees", "modules", "commondir", "gitdir", "locked", "lfs", "daveloop"];

impl Repository {
    /// Describes the copy of this repository at `root`. The copy need not exist yet.
    pub fn copied_to(&self, root: &Path) -> Self {
        let git_dir = root.join(".git");
        Self { root: root.into(), common_dir: git_dir.clone(), git_dir, id_length: self.id_length }
    }

    pub fn objects(&self) -> PathBuf {
        let objects = self.common_dir.join("objects");
        // Resolve the path, because it may go through a folder that the user later deletes.
        if cfg!(unix) { objects.canonicalize().unwrap_or(objects) } else { objects }
    }

    pub fn lfs_store(&self) -> PathBuf {
        self.objects().with_file_name("lfs")
    }

    pub(super) fn is_linked_worktree(&self) -> bool {
        self.git_dir.join("commondir").exists()
    }

    /// The files and folders to copy into a copy's git directory. If two provide the same file, the later one wins.
    pub fn parts_to_copy(&self) -> Result<Vec<PathBuf>> {
        let mut parts = Vec::new();
        let is_linked_worktree = self.is_linked_worktree();
        for entry in fs::read_dir(&self.common_dir)? {
            let name = entry?.file_name();
            let belongs_to_main_worktree = is_linked_worktree && !is_shared_by_worktrees(&name.to_string_lossy());
            if !belongs_to_main_worktree {
                parts.push(self.common_dir.join(name));
            }
        }
        if is_linked_worktree {
            for entry in fs::read_dir(&self.git_dir)? {
                parts.push(entry?.path());
            }
            // Two reftables cannot be combined by copying one over the other. `finish_copy` sets HEAD instead.
            parts.retain(|part| *part != self.git_dir.join("reftable"));
        }
        parts.retain(|part| !NOT_COPIED.iter().any(|name| part.ends_with(name)));
        Ok(parts)
    }

    /// Completes a copy of `original` once its parts have been copied. The copy reads its history from `objects`.
    pub fn finish_copy(&self, original: &Self, objects: &Path) -> Result<()> {
        fs::create_dir_all(self.objects().join("info"))?;
        fs::write(self.objects().join("info/alternates"), [objects.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
        for file in ["config", "config.worktree"].map(|name| self.git_dir.join(name)) {
            let settings = String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).to_lowercase();
            for (key, marker) in [("core.worktree", "worktree"), ("core.bare", "bare = true")] {
                if settings.contains(marker) {
                    let unset = [Path::new("config"), "--file".as_ref(), &file, "--unset-all".as_ref(), key.as_ref()];
                    // Run git outside the copy, because these keys may make the copy unusable. The command fails if the
                    // key is not set, which is harmless.
                    let _ = Git::isolated().in_folder(&std::env::temp_dir()).run(unset);
                }
            }
        }
        // The copy may be on another kind of file system. If git were wrong about that, it would miss renamed files.
        let copy_ignores_case = ignores_case(&self.root);
        if copy_ignores_case != ignores_case(&original.root) {
            self.git().run(["config", "core.ignoreCase", &copy_ignores_case.to_string()])?;
        }
        if original.is_linked_worktree()
            && self.git_dir.join("reftable").exists()
            && let Some(commit) = original.head()
        {
            self.move_head(&commit, original.branch().as_deref())?;
        }
        Ok(())
    }

    /// Moves HEAD and the index to `commit` without changing any file. Use it only on a repository that daveloop owns.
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

    /// Makes git see the edits to every file that is on disk. Use it only on a repository that daveloop owns.
    pub fn watch_all_files(&self) -> Result<()> {
        let mut hidden = self.work_tree().hidden_from_status()?;
        hidden.retain(|path| path.under(&self.root).exists());
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            Index::of_repository(self.git(), self.id_length).update(&[flag], &hidden)?;
        }
        Ok(())
    }

    /// Stages these files as they are on disk, even ignored ones. Use it only on a repository that daveloop owns.
    pub fn stage<'a>(&self, paths: impl IntoIterator<Item = &'a TreePath>) -> Result<()> {
        Index::of_repository(self.git(), self.id_length).add(paths)
    }

    /// Updates the index with the timestamps of the copied files. Until then, some git commands treat every file as
    /// modified.
    pub fn refresh_index(&self) {
        // The command fails if there are conflicts, but it still refreshes the index.
        let _ = self.git().without_hooks().run(["update-index", "-q", "--unmerged", "--refresh"]);
    }
}

/// Whether all worktrees share this entry of the common directory. The other entries are the state of the main
/// worktree, such as its index or a rebase in progress.
fn is_shared_by_worktrees(name: &str) -> bool {
    ["config", "hooks", "info", "logs", "packed-refs", "refs", "reftable", "shallow", "annex"].contains(&name)
}
