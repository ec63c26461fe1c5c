//! Commits a run's changes and nothing else: they are merged into HEAD and into the index separately.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::change::native;
use super::git::Git;
use super::objects::EMPTY_TREE;
use super::{Change, Checkout, Entry, Mode, TreePath};
use crate::model::snapshot::Snapshot;
use crate::model::text;
use crate::process::{Capture, Stop};

const HOOK_TIMEOUT: Duration = Duration::from_secs(600);

impl Checkout {
    /// Returns the new commit, or `None` if HEAD has the changes already. On an error nothing was committed.
    pub async fn commit(&self, from: &Snapshot, to: &Snapshot, message: &str, stop: &Stop) -> Result<Option<String>> {
        let repository = self.repository.as_ref().context("this folder is not a git repository")?;
        let busy = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "index.lock"];
        if let Some(sign) = busy.iter().find(|sign| repository.git_dir.join(sign).exists()) {
            bail!("another git operation is in progress ({sign} exists)");
        }
        let changes = self.as_git_sees_them(&self.tree_changes(&from.tree, &to.tree)?)?;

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
        let (before, intended) = (repository.head(), staging.index_entries()?);
        let done = Capture { input: Some(message.into()), ..Capture::within(HOOK_TIMEOUT, stop) }.run(commit).await;
        let Some(after) = repository.head().filter(|after| Some(after) != before.as_ref()) else {
            bail!("git or a commit hook refused: {}", text::excerpt(&done?.output, 1000));
        };
        let by_hooks = differences(&intended, &staging.index_entries()?);
        let theirs = self.with_uncommitted_work(&by_hooks, to)?;
        if !theirs.is_empty() {
            let back = before.as_deref().map_or(["-d", "HEAD"], |before| ["HEAD", before]);
            real.run([&["update-ref", "-m", "daveloop: take a commit back"], &back[..], &[&after]].concat(), &[])?;
            bail!("a commit hook added your work in {} to the commit, so it was taken back", text::list(&theirs, 10));
        }
        real.edit_index(&for_index, repository.id_length)?;
        // Otherwise the index would stage the reverse of what they did. The commit stands either way.
        if let Some(Ok(edits)) = (!by_hooks.is_empty()).then(|| self.merge_into(&real, &by_hooks)) {
            real.edit_index(&edits, repository.id_length)?;
        }
        Ok(Some(after))
    }

    /// Of the files that hooks have `staged`, those that differed from the intended commit before the hooks ran.
    fn with_uncommitted_work(&self, staged: &[Change], tree: &Snapshot) -> Result<Vec<TreePath>> {
        let mut files = if staged.is_empty() { Vec::new() } else { self.tree_changes(EMPTY_TREE, &tree.tree)? };
        files.retain(|file| staged.iter().any(|change| change.path == file.path));
        let files = self.as_git_sees_them(&files)?;
        let blob = |entry: &Option<Entry>| entry.as_ref().map(|entry| entry.blob.clone());
        let in_tree = |path: &TreePath| files.iter().find(|file| file.path == *path).and_then(|file| blob(&file.to));
        Ok(staged.iter().filter(|it| in_tree(&it.path) != blob(&it.from)).map(|it| it.path.clone()).collect())
    }

    /// The changes with both sides in the user's repository, after its line-end and other filters.
    fn as_git_sees_them(&self, changes: &[Change]) -> Result<Vec<Change>> {
        let git = Git::user(&self.root);
        let one = |change: &Change| {
            ensure!(
                self.nested_repository(&change.path).is_none(),
                "{} belongs to a submodule or nested repository",
                change.path
            );
            let path = native(&change.path.0);
            // `git add` leaves line ends alone in a file that it has with CRLF already. `hash-object` does not look.
            let line_ends = git.text(["--literal-pathspecs", "ls-files", "--eol", "--", &change.path.text()])?;
            let keeps_crlf = ["i/crlf", "i/mixed"].iter().any(|ends| line_ends.starts_with(ends));
            let convert = |entry: &Entry| {
                let blob = git.store(&self.read(entry)?, (entry.mode != Mode::Link && !keeps_crlf).then_some(&path))?;
                anyhow::Ok(Entry { mode: entry.mode, blob })
            };
            let (from, to) =
                (change.from.as_ref().map(convert).transpose()?, change.to.as_ref().map(convert).transpose()?);
            Ok(Change { from, to, ..change.clone() })
        };
        changes.iter().map(one).collect()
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

    /// Three-way merge of one path, in the repository `git`. `None` is a conflict.
    fn merge(&self, git: &Git, [ancestor, ours, theirs]: [&Option<Entry>; 3]) -> Result<Option<Option<Entry>>> {
        if ours == theirs || ancestor == theirs {
            return Ok(Some(ours.clone()));
        }
        if ancestor == ours {
            return Ok(Some(theirs.clone()));
        }
        let (Some(ancestor), Some(ours), Some(theirs)) = (ancestor, ours, theirs) else { return Ok(None) };
        let Some(mode) = Mode::merged([ancestor, ours, theirs]) else { return Ok(None) };
        let folder = tempfile::tempdir_in(&self.home)?;
        let mut merge = self.git.command(["merge-file", "--stdout"]);
        for (name, entry) in [("ours", ours), ("ancestor", ancestor), ("theirs", theirs)] {
            std::fs::write(folder.path().join(name), git.blob(entry)?)?;
            merge = merge.arg(folder.path().join(name));
        }
        let merged = merge.output(&[])?;
        merged.status.success().then(|| Ok(Some(Entry { mode, blob: git.store(&merged.stdout, None)? }))).transpose()
    }
}

fn differences(from: &BTreeMap<TreePath, Entry>, to: &BTreeMap<TreePath, Entry>) -> Vec<Change> {
    let paths: BTreeSet<_> = from.keys().chain(to.keys()).filter(|path| from.get(*path) != to.get(*path)).collect();
    let change = |path: &TreePath| Change {
        path: path.clone(),
        from: from.get(path).cloned(),
        to: to.get(path).cloned(),
        ignored: false,
    };
    paths.into_iter().map(change).collect()
}
