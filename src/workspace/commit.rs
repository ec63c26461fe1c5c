//! Commits a run's changes and nothing else: they are merged into HEAD and into the index separately.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::change::native;
use super::git::Git;
use super::{Change, Entry, Mode, TreePath, Workspace};
use crate::model::snapshot::Snapshot;
use crate::model::text;
use crate::process::{Capture, Stop};

const HOOK_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Commit {
    pub id: String,
    /// Files that a hook staged again, so that they are not as daveloop made them.
    pub altered: Vec<String>,
}

impl Workspace {
    /// Returns the new commit, or `None` if HEAD has the changes already. On an error nothing was committed.
    pub async fn commit(&self, from: &Snapshot, to: &Snapshot, message: &str, stop: &Stop) -> Result<Option<Commit>> {
        let repository = self.repository.as_ref().context("this folder is not a git repository")?;
        let busy = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "index.lock"];
        if let Some(sign) = busy.iter().find(|sign| repository.git_dir.join(sign).exists()) {
            bail!("another git operation is in progress ({sign} exists)");
        }
        let changes = self.tree_changes(&from.tree, &to.tree)?;
        let changes = changes.iter().map(|change| self.as_git_sees_it(change)).collect::<Result<Vec<_>>>()?;

        let folder = tempfile::tempdir_in(&self.home)?;
        let (real, staging) = (repository.git(), repository.git().with_index(&folder.path().join("index")));
        staging.run(["read-tree", if repository.head().is_some() { "HEAD" } else { "--empty" }], &[])?;
        let (for_head, for_index) = (self.merge_into(&staging, &changes)?, self.merge_into(&real, &changes)?);
        if for_head.is_empty() {
            return Ok(None);
        }
        staging.edit_index(&for_head, repository.id_length)?;

        // The real `git commit`, so that the user's hooks and signing apply.
        let commit = staging.command(["commit", "--quiet", "--cleanup=whitespace", "--file=-"]);
        let (before, mut intended) = (repository.head(), staging.index_entries()?);
        let done = Capture { input: Some(message.into()), ..Capture::within(HOOK_TIMEOUT, stop) }.run(commit).await;
        let Some(after) = repository.head().filter(|after| Some(after) != before.as_ref()) else {
            bail!("git or a commit hook refused: {}", text::excerpt(&done?.output, 1000));
        };
        real.edit_index(&for_index, repository.id_length)?;

        let mut by_hooks = Vec::new();
        for (path, entry) in staging.index_entries()? {
            let change = Change { from: intended.remove(&path), to: Some(entry), path, ignored: false };
            by_hooks.extend(Some(change).filter(|change| change.from != change.to));
        }
        // Otherwise the index would stage the reverse of what they did. The commit stands either way.
        if let Some(Ok(edits)) = (!by_hooks.is_empty()).then(|| self.merge_into(&real, &by_hooks)) {
            real.edit_index(&edits, repository.id_length)?;
        }
        Ok(Some(Commit { id: after, altered: by_hooks.iter().map(|change| change.path.to_string()).collect() }))
    }

    /// The change with both sides in the user's repository, after its line-end and other filters.
    fn as_git_sees_it(&self, change: &Change) -> Result<Change> {
        let nested = change.path.folders().any(|folder| self.root.join(native(folder)).join(".git").exists());
        ensure!(!nested, "{} belongs to a submodule or nested repository", change.path);
        let (git, path) = (Git::user(&self.root), native(&change.path.0));
        let convert = |entry: &Entry| {
            let blob = git.store(&self.read(entry)?, (entry.mode != Mode::Link).then_some(&path))?;
            anyhow::Ok(Entry { mode: entry.mode, blob })
        };
        let (from, to) = (change.from.as_ref().map(convert).transpose()?, change.to.as_ref().map(convert).transpose()?);
        Ok(Change { from, to, ..change.clone() })
    }

    /// The edits that make `changes` in this git's index.
    fn merge_into(&self, git: &Git, changes: &[Change]) -> Result<Vec<(TreePath, Option<Entry>)>> {
        let (mut entries, mut edits) = (git.index_entries()?, Vec::new());
        for change in changes {
            let current = entries.remove(&change.path);
            let merged = self.merge(git, [&change.from, &current, &change.to])?;
            let merged =
                merged.with_context(|| format!("the change to {} overlaps your uncommitted work", change.path))?;
            edits.extend((merged != current).then(|| (change.path.clone(), merged)));
        }
        Ok(edits)
    }
}
