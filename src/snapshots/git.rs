//! Runs git, either on the private store or on the user's repository.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Output;

use anyhow::{Context, Result, bail};

use super::change::Entry;
use super::path::TreePath;
use crate::model::ids::CommitId;
use crate::model::text;
use crate::process::Command;

/// Git for Windows understands this name too, whereas some of its builds reject `NUL`.
const NULL_DEVICE: &str = "/dev/null";
/// Lets Git for Windows use paths of over 260 characters, which are more likely in a private copy than in the project.
const LONG_PATHS: [&str; 2] = ["-c", "core.longpaths=true"];
/// The variables that tell git which repository to use. When daveloop is started from a git hook, they point to the
/// repository that ran the hook.
pub const LOCATING_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];

pub fn is_installed() -> bool {
    which::which("git").is_ok()
}

pub fn version() -> Result<String> {
    Git { command: Command::new("git") }.text(["--version"])
}

#[derive(Clone)]
pub(super) struct Git {
    command: Command,
}

impl Git {
    /// Runs git in `dir` with the user's own configuration.
    pub fn user(dir: &Path) -> Self {
        let command = Command::new("git")
            .dir(dir)
            .without_env(|name, _| LOCATING_VARIABLES.contains(&name))
            .env("GIT_OPTIONAL_LOCKS", "0")
            .args(["-c", "core.fsmonitor=false"])
            .args(LONG_PATHS);
        Self { command }
    }

    /// Runs git without user or system configuration, so that it stores and restores bytes unchanged.
    pub fn isolated() -> Self {
        let command = Command::new("git")
            .without_env(|name, _| name.starts_with("GIT_") && name != "GIT_EXEC_PATH")
            .env("GIT_CONFIG_GLOBAL", NULL_DEVICE)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_DEFAULT_HASH", "sha1")
            .args(LONG_PATHS);
        Self { command }
    }

    /// Runs git in `dir` on the private store, with no work tree.
    pub fn private(store: &Path, dir: &Path) -> Self {
        let settings = ["-c", "core.quotePath=false", "-c", "core.looseCompression=1"];
        Self { command: Self::isolated().command(settings).dir(dir).env("GIT_DIR", store) }
    }

    pub fn with_work_tree(&self, root: &Path) -> Self {
        Self { command: self.command.clone().dir(root).env("GIT_WORK_TREE", root) }
    }

    /// Runs git on the repository at `git_dir`, with `folder` as its work tree.
    pub fn user_with_work_tree(git_dir: &Path, folder: &Path) -> Self {
        // A split index would leave its shared part in the user's git directory.
        let command = Self::user(folder).command(["-c", "core.splitIndex=false"]).env("GIT_DIR", git_dir);
        Self { command }.with_work_tree(folder)
    }

    pub fn in_folder(&self, dir: &Path) -> Self {
        Self { command: self.command.clone().dir(dir) }
    }

    /// Adds a configuration setting, given as `key=value`.
    pub fn with_setting(&self, setting: &str) -> Self {
        Self { command: self.command(["-c", setting]) }
    }

    pub fn without_hooks(&self) -> Self {
        self.with_setting(&format!("core.hooksPath={NULL_DEVICE}"))
    }

    pub fn with_index(&self, index: &Path) -> Self {
        Self { command: self.command.clone().env("GIT_INDEX_FILE", index) }
    }

    /// Reads `.gitattributes` from `commit`. Before git 2.41, they are still read from the work tree.
    pub fn with_attributes_of(&self, commit: &CommitId) -> Self {
        Self { command: self.command.clone().env("GIT_ATTR_SOURCE", commit.as_str()) }
    }

    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        self.command.clone().args(args)
    }

    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        self.run_with_input(args, &[])
    }

    /// Runs git with `input` on its standard input.
    pub fn run_with_input(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>, input: &[u8]) -> Result<Vec<u8>> {
        Ok(run_checked(&self.command(args), input)?.stdout)
    }

    /// Runs git with its messages in English, and returns stderr as well as stdout.
    pub fn run_with_warnings(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Output> {
        run_checked(&self.command(args).env("LC_ALL", "C"), &[])
    }

    pub fn text(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(args)?).trim().to_owned())
    }

    pub fn read_blob(&self, entry: &Entry) -> Result<Vec<u8>> {
        self.run(["cat-file", "blob", &entry.blob])
    }

    /// Stores bytes, and returns their id. With a path, they pass through the filters that the repository has for it.
    pub fn write_blob(&self, bytes: &[u8], filtered_as: Option<&TreePath>) -> Result<String> {
        let mut args = vec!["hash-object".into(), "-w".into(), "--stdin".into()];
        if let Some(path) = filtered_as {
            args.extend(["--path".into(), path.as_argument()]);
        }
        Ok(String::from_utf8_lossy(&self.run_with_input(args, bytes)?).trim().to_owned())
    }
}

fn run_checked(command: &Command, input: &[u8]) -> Result<Output> {
    let output = command.output(input).context("cannot run git")?;
    if !output.status.success() {
        bail!("git failed: {}", text::error_summary(&String::from_utf8_lossy(&output.stderr)));
    }
    Ok(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_may_use_long_paths() {
        let folder = tempfile::tempdir().unwrap();
        for git in [Git::isolated(), Git::user(folder.path())] {
            assert_eq!(git.text(["config", "core.longpaths"]).unwrap(), "true");
        }
    }
}
