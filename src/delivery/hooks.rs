//! Runs the project's git hooks in a private copy that holds the fix, so that they check the fix and not the user's
//! folder.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, bail, ensure};

use crate::lab::Lab;
use crate::model::ids::{CommitId, TreeId};
use crate::model::text;
use crate::process::Captured;
use crate::snapshots::{CommitMessage, Edit, Hooks, Remote, Repository, TreePath};

pub const COMMIT_HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];
/// A formatter rewrites files and fails, and a second one may do the same to its result.
const MAX_PRE_COMMIT_RUNS: usize = 3;
const MESSAGE_FILE: &str = ".git/COMMIT_EDITMSG";
const MAX_OUTPUT_BYTES: usize = 1000;

/// The hooks of a project, and the lab in which they are to run.
pub struct HookRunner<'a> {
    hooks: &'a Hooks,
    lab: &'a Lab,
    /// The user's untracked files that are in the lab only for the hooks' sake.
    files_for_hooks: Vec<TreePath>,
}

impl<'a> HookRunner<'a> {
    pub fn in_users_folder(hooks: &'a Hooks, lab: &'a Lab) -> Self {
        Self { hooks, lab, files_for_hooks: Vec::new() }
    }

    /// Prepares a copy that holds `tree`. Hooks and their settings may be untracked, so they come from `users_tree`.
    pub fn in_copy(hooks: &'a Hooks, lab: &'a Lab, tree: &TreeId, users_tree: &TreeId) -> Result<Self> {
        let mut settings = lab.checkout().snapshots().tree_changes(tree, users_tree)?;
        settings.retain(|change| change.from.is_none() && hooks.may_use(&change.path));
        lab.checkout().force_files(&settings)?;
        Ok(Self { hooks, lab, files_for_hooks: settings.into_iter().map(|change| change.path).collect() })
    }

    /// Runs `pre-commit`, and returns `tree` with what the hook has staged or has changed in the staged files.
    ///
    /// The lab must hold `tree`, with HEAD and the index at `parent`, whose files are `committed`.
    pub async fn pre_commit(&self, parent: Option<&CommitId>, committed: &TreeId, tree: &TreeId) -> Result<TreeId> {
        let checkout = self.lab.checkout();
        let repository = self.repository()?;
        let snapshots = checkout.snapshots();
        let mut paths: BTreeSet<_> =
            snapshots.tree_changes(committed, tree)?.into_iter().map(|change| change.path).collect();
        let mut tree = tree.clone();
        for _ in 0..MAX_PRE_COMMIT_RUNS {
            repository.stage(&paths)?;
            let Some(done) = self.run("pre-commit", &[], None).await? else { return Ok(tree) };
            if let Some(parent) = parent {
                let staged = repository.work_tree().staged_since(parent)?;
                paths.extend(staged.into_iter().filter(|path| !self.files_for_hooks.contains(path)));
            }
            let mut on_disk = checkout.capture(&paths)?;
            let edits: Vec<_> =
                paths.iter().map(|path| Edit { path: path.clone(), entry: on_disk.remove(path) }).collect();
            let after_hook = snapshots.edit_tree(&tree, &edits)?;
            if done.succeeded() || after_hook == tree {
                return refuse_if_failed("pre-commit", &done).map(|()| after_hook);
            }
            tree = after_hook;
        }
        bail!("the pre-commit hook changed the files each of the {MAX_PRE_COMMIT_RUNS} times that it ran")
    }

    /// Runs the hooks that edit or check a commit's message, and returns the message as they leave it.
    pub async fn edit_message(&self, message: &CommitMessage) -> Result<CommitMessage> {
        let file = self.lab.checkout().root().join(MESSAGE_FILE);
        fs::write(&file, message.to_text())?;
        self.require("prepare-commit-msg", &[MESSAGE_FILE, "message"], None).await?;
        self.require("commit-msg", &[MESSAGE_FILE], None).await?;
        Ok(CommitMessage::parse(&fs::read_to_string(file)?))
    }

    /// Runs `post-commit`. As with git, its failure does not matter.
    pub async fn post_commit(&self) {
        let _ = self.run("post-commit", &[], None).await;
    }

    /// Runs `pre-push` for a new branch. The lab must hold `commit`.
    pub async fn pre_push(&self, remote: &Remote, branch: &str, commit: &CommitId) -> Result<()> {
        let update = format!("refs/heads/{branch} {commit} refs/heads/{branch} {}\n", "0".repeat(commit.len()));
        self.require("pre-push", &[&remote.name, &remote.address], Some(update)).await
    }

    async fn require(&self, name: &str, arguments: &[&str], input: Option<String>) -> Result<()> {
        self.run(name, arguments, input).await?.map_or(Ok(()), |done| refuse_if_failed(name, &done))
    }

    /// Returns `None` if the project has no such hook.
    async fn run(&self, name: &str, arguments: &[&str], input: Option<String>) -> Result<Option<Captured>> {
        let Some(command) = self.hooks.command(name, arguments, self.repository()?) else { return Ok(None) };
        let command = match name {
            // The push itself uploads the files in LFS, once nothing has refused it.
            "pre-push" => command.env("GIT_LFS_SKIP_PUSH", "1"),
            // A hook that pushes every commit would publish the branch before it has been searched for leaks.
            "post-commit" if self.lab.copy().is_some() => command.env("GIT_ALLOW_PROTOCOL", "none"),
            _ => command,
        };
        Ok(Some(self.lab.run_hook(command, input).await?))
    }

    fn repository(&self) -> Result<&Repository> {
        self.lab.checkout().repository().context("the project is not a git repository")
    }
}

fn refuse_if_failed(hook: &str, done: &Captured) -> Result<()> {
    if done.succeeded() {
        return Ok(());
    }
    ensure!(!done.output.trim().is_empty(), "the {hook} hook refused the fix, and printed no reason");
    bail!("the {hook} hook refused the fix: {}", text::failure_first(done.output.trim(), MAX_OUTPUT_BYTES))
}
