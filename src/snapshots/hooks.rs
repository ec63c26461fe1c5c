//! Finds the project's git hooks, so that they can be run on a fix instead of on the user's folder.

use std::path::{Path, PathBuf};

use super::git::Git;
use super::path::TreePath;
use super::repository::Repository;
use crate::process::Command;

/// The folder that a repository's hooks are in.
pub struct Hooks {
    /// The value of `core.hooksPath`. A relative path starts at the top of the work tree.
    configured: Option<PathBuf>,
    default: PathBuf,
}

impl Repository {
    pub fn hooks(&self) -> Hooks {
        let configured = self.git().text(["config", "--type=path", "--get", "core.hooksPath"]).ok().map(PathBuf::from);
        Hooks { configured, default: self.common_dir.join("hooks") }
    }
}

impl Hooks {
    /// Whether any of these hooks may exist. A folder in the work tree can have other hooks in each commit.
    pub fn may_have(&self, names: &[&str]) -> bool {
        let folder = self.configured.as_ref().unwrap_or(&self.default);
        folder.is_relative() || names.iter().any(|name| is_executable(&folder.join(name)))
    }

    /// Whether a file of the work tree may be a hook, or the settings of one.
    pub fn may_use(&self, path: &TreePath) -> bool {
        let is_hook = self.configured.as_ref().is_some_and(|folder| path.under(Path::new("")).starts_with(folder));
        is_hook || path.as_bytes().starts_with(b".") || path.as_bytes().starts_with(b"lefthook")
    }

    /// The command that runs a hook in `repository`, which is the user's or a copy of it. `None` if there is none.
    pub fn command(&self, name: &str, arguments: &[&str], repository: &Repository) -> Option<Command> {
        let own_folder = repository.common_dir.join("hooks");
        let folder =
            self.configured.as_deref().unwrap_or(own_folder.strip_prefix(&repository.root).unwrap_or(&own_folder));
        let hook = Path::new(".").join(folder).join(name);
        if !is_executable(&repository.root.join(&hook)) {
            return None;
        }
        // As an alias, the hook gets git's own shell and variables. `git hook run` needs git 2.36.
        let alias = format!("alias.daveloop-hook=!{}", shell_words::quote(&hook.to_string_lossy()));
        let git = Git::user(&repository.root).with_setting(&alias);
        Some(git.command(["daveloop-hook"]).args(arguments).env("GIT_EDITOR", ":"))
    }
}

/// On Windows, git runs every hook that exists.
fn is_executable(file: &Path) -> bool {
    if cfg!(windows) { file.is_file() } else { which::which(file).is_ok() }
}
