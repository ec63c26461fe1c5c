//! Commits a run's changes and nothing else: they are merged into HEAD and into the index separately.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::change::{Change, Edit, Entry, Files, Mode};
use super::git::Git;
use super::index::Index;
use super::merge3::Sides;
use super::path::TreePath;
use super::repository::Repository;
use super::store::{EMPTY_TREE, Snapshots};
use crate::model::snapshot::Snapshot;
use crate::model::text;
use crate::process::{Capture, Stop};

const HOOK_TIMEOUT: Duration = Duration::from_secs(600);
/// Files in the git directory that show another operation to be under way.
const BUSY_SIGNS: [&str; 4] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "index.lock"];

impl Snapshots {
    /// Commits the changes between two snapshots of the repository's work tree. Returns the new commit, or `None` if
    /// HEAD has the changes already. On an error nothing was committed.
    pub async fn commit(
        &self,
        repository: &Repository,
        from: &Snapshot,
        to: &Snapshot,
        message: &str,
        stop: &Stop,
    ) -> Result<Option<String>> {
        Committer { snapshots: self, repository, git: repository.git() }.commit(from, to, message, stop).await
    }
}

struct Committer<'a> {
    snapshots: &'a Snapshots,
    repository: &'a Repository,
    /// On the user's repository.
    git: Git,
}

enum Resolution {
    /// `None` is a file that is not there.
    Merged(Option<Entry>),
    Conflict,
}

impl Committer<'_> {
    async fn commit(&self, from: &Snapshot, to: &Snapshot, message: &str, stop: &Stop) -> Result<Option<String>> {
        let repository = self.repository;
        if let Some(sign) = BUSY_SIGNS.iter().find(|sign| repository.git_dir.join(sign).exists()) {
            bail!("another git operation is in progress ({sign} exists)");
        }
        let changes = self.import(&self.snapshots.tree_changes(&from.tree, &to.tree)?)?;

        let users_index = Index::of_repository(self.git.clone(), repository.id_length);
        let staging = Index::scratch(&self.git, repository.id_length, self.snapshots.scratch_folder()?);
        staging.read_tree(repository.head().as_deref())?;
        let edits_to_head = self.edits_that_make(&changes, &staging)?;
        let edits_to_index = self.edits_that_make(&changes, &users_index)?;
        if edits_to_head.is_empty() {
            return Ok(None);
        }
        staging.edit(&edits_to_head)?;

        let parent = repository.head();
        let intended = staging.files()?;
        let capture = Capture { input: Some(message.into()), ..Capture::within(HOOK_TIMEOUT, stop) };
        let attempt = capture.run(staging.commit_command()).await;
        let commit = match repository.head() {
            Some(head) if Some(&head) != parent.as_ref() => head,
            _ => bail!("git or a commit hook refused: {}", text::excerpt(&attempt?.output, 1000)),
        };

        let by_hooks = differences(&intended, &staging.files()?);
        let users_work = self.with_uncommitted_work(&by_hooks, to)?;
        if !users_work.is_empty() {
            self.take_back(&commit, parent.as_deref())?;
            let files = text::list(&users_work, 10);
            bail!("a commit hook added your work in {files} to the commit, so it was taken back");
        }
        users_index.edit(&edits_to_index)?;
        // Without the hooks' changes, the index would stage their reverse. The commit stands even if they conflict.
        if let Ok(edits) = self.edits_that_make(&by_hooks, &users_index) {
            users_index.edit(&edits)?;
        }
        Ok(Some(commit))
    }

    fn take_back(&self, commit: &str, parent: Option<&str>) -> Result<()> {
        let reason = "daveloop: take a commit back";
        match parent {
            Some(parent) => self.git.run(["update-ref", "-m", reason, "HEAD", parent, commit])?,
            None => self.git.run(["update-ref", "-m", reason, "-d", "HEAD", commit])?,
        };
        Ok(())
    }

    /// Of the files that hooks have `staged`, those that differed from the intended commit before the hooks ran.
    fn with_uncommitted_work(&self, staged: &[Change], before_hooks: &Snapshot) -> Result<Vec<TreePath>> {
        if staged.is_empty() {
            return Ok(Vec::new());
        }
        let mut on_disk = self.snapshots.tree_changes(EMPTY_TREE, &before_hooks.tree)?;
        on_disk.retain(|file| staged.iter().any(|change| change.path == file.path));
        let on_disk = self.import(&on_disk)?;

        let mut differing = Vec::new();
        for change in staged {
            let found = on_disk.iter().find(|file| file.path == change.path).and_then(|file| file.to.as_ref());
            if found.map(Entry::contents_id) != change.from.as_ref().map(Entry::contents_id) {
                differing.push(change.path.clone());
            }
        }
        Ok(differing)
    }

    /// Copies both sides of each change into the user's repository, through its line-end and other filters.
    fn import(&self, changes: &[Change]) -> Result<Vec<Change>> {
        let mut imported = Vec::new();
        for change in changes {
            let path = &change.path;
            ensure!(
                path.nested_repository(&self.repository.root).is_none(),
                "{path} belongs to a submodule or nested repository"
            );
            // `git add` leaves line ends alone in a file that it has with CRLF already. `hash-object` does not look.
            let filtered_as = if self.repository.work_tree().is_staged_with_crlf(path)? { None } else { Some(path) };
            imported.push(Change {
                from: self.import_version(change.from.as_ref(), filtered_as)?,
                to: self.import_version(change.to.as_ref(), filtered_as)?,
                ..change.clone()
            });
        }
        Ok(imported)
    }

    fn import_version(&self, version: Option<&Entry>, filtered_as: Option<&TreePath>) -> Result<Option<Entry>> {
        let Some(entry) = version else { return Ok(None) };
        let filtered_as = if entry.mode == Mode::Link { None } else { filtered_as };
        let blob = self.git.write_blob(&self.snapshots.read(entry)?, filtered_as)?;
        Ok(Some(Entry { mode: entry.mode, blob }))
    }

    fn edits_that_make(&self, changes: &[Change], index: &Index) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        if changes.is_empty() {
            return Ok(edits);
        }
        let mut files = index.files()?;
        for change in changes {
            let current = files.remove(&change.path);
            match self.merge(Sides { base: &change.from, ours: &current, theirs: &change.to })? {
                Resolution::Merged(entry) if entry == current => {}
                Resolution::Merged(entry) => edits.push(Edit { path: change.path.clone(), entry }),
                Resolution::Conflict => bail!("the change to {} overlaps your uncommitted work", change.path),
            }
        }
        Ok(edits)
    }

    /// git's own three-way merge, of versions that are in the user's repository.
    fn merge(&self, sides: Sides<&Option<Entry>>) -> Result<Resolution> {
        if let Some(version) = sides.uncontested() {
            return Ok(Resolution::Merged(version.clone()));
        }
        let Some(files) = sides.regular_files() else { return Ok(Resolution::Conflict) };
        let folder = self.snapshots.scratch_folder()?;
        let mut merge = self.snapshots.git.command(["merge-file", "--stdout"]);
        for (name, entry) in [("ours", files.ours), ("base", files.base), ("theirs", files.theirs)] {
            let file = folder.path().join(name);
            fs::write(&file, self.git.read_blob(entry)?)?;
            merge = merge.arg(file);
        }
        let merged = merge.output(&[]).context("cannot run git")?;
        if !merged.status.success() {
            return Ok(Resolution::Conflict);
        }
        let blob = self.git.write_blob(&merged.stdout, None)?;
        Ok(Resolution::Merged(Some(Entry { mode: files.merged_mode(), blob })))
    }
}

fn differences(from: &Files, to: &Files) -> Vec<Change> {
    let paths: BTreeSet<_> = from.keys().chain(to.keys()).filter(|path| from.get(*path) != to.get(*path)).collect();
    let change = |path: &TreePath| Change {
        path: path.clone(),
        from: from.get(path).cloned(),
        to: to.get(path).cloned(),
        ignored: false,
    };
    paths.into_iter().map(change).collect()
}
