//! The snapshot that a folder would have without the change since a commit.
//!
//! It starts from the folder's real snapshot, so a file that git takes to be unchanged keeps its bytes, whatever
//! line ends or filters a fresh checkout would give it.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};

use super::objects::EMPTY_TREE;
use super::work_tree::{Committed, Found, WorkTree};
use super::write::Disk;
use super::{Checkout, Entry, Mode, TreePath};
use crate::model::snapshot::Snapshot;

type Files = BTreeMap<TreePath, Entry>;

impl Checkout {
    /// `now`, with every path that differs from `commit` put back as a checkout would write it.
    pub fn snapshot_at(&self, commit: &str, now: &Snapshot) -> Result<Snapshot> {
        ensure!(self.repository.is_some(), "this folder is not a git repository");
        let files = self.tree_changes(EMPTY_TREE, &now.tree)?;
        let files = files.into_iter().filter_map(|change| Some((change.path, change.to?))).collect();
        let edits = Comparison::new(self, TreePath(Vec::new()), commit, files)?.edits()?;
        Ok(Snapshot { tree: self.edit_tree(&now.tree, &edits)?, ignored: now.ignored.clone() })
    }
}

/// The repository or one of its submodules, beside one of its commits. Paths are relative to `folder`.
struct Comparison<'a> {
    checkout: &'a Checkout,
    /// With a closing `/`, or empty for the top.
    folder: TreePath,
    work_tree: WorkTree,
    commit: &'a str,
    committed: Committed,
    found: Found,
    now: Files,
}

impl<'a> Comparison<'a> {
    fn new(checkout: &'a Checkout, folder: TreePath, commit: &'a str, now: Files) -> Result<Self> {
        let work_tree = WorkTree::at(&folder.under(&checkout.root));
        let committed = work_tree.committed(commit).with_context(|| format!("cannot read the commit {commit}"))?;
        let found = work_tree.files()?;
        Ok(Self { checkout, folder, work_tree, commit, committed, found, now })
    }

    /// The edits that take the snapshot back to the commit. Their paths are relative to the checkout's root.
    fn edits(mut self) -> Result<Vec<(TreePath, Option<Entry>)>> {
        let mut edits = self.edits_in_submodules()?;
        self.leave_untracked_repositories();
        for added in self.now.keys().filter(|path| !self.committed.files.contains_key(*path)) {
            edits.push((self.folder.join(added), None));
        }
        let touched = self.work_tree.touched_since(self.commit)?;
        let same_contents = self.with_committed_contents(touched.keys())?;
        let skipped: HashSet<_> = self.found.skipped.iter().collect();
        for (path, mode_to_git) in &touched {
            let Some(committed) = self.committed.files.get(path) else { continue };
            let restored = match self.now.get(path) {
                None if skipped.contains(path) || self.is_excluded(path) => continue,
                None => self.restore(path, committed, committed.mode)?,
                Some(now) => {
                    // With `core.fileMode` off, git sees no change in a mode that differs on disk.
                    let mode = if *mode_to_git == Some(committed.mode) { now.mode } else { committed.mode };
                    if same_contents.contains(path) {
                        Entry { mode, ..now.clone() }
                    } else {
                        self.restore(path, committed, mode)?
                    }
                }
            };
            edits.push((self.folder.join(path), Some(restored)));
        }
        Ok(edits)
    }

    /// Also takes the files of the commit's submodules out of `now`.
    fn edits_in_submodules(&mut self) -> Result<Vec<(TreePath, Option<Entry>)>> {
        let mut edits = Vec::new();
        for (submodule, commit) in &self.committed.submodules {
            let folder = self.folder.join(submodule);
            let on_disk = folder.under(&self.checkout.root);
            let inside = self.now.extract_if(.., |path, _| path.0.starts_with(&submodule.0));
            let files = inside.map(|(path, entry)| (TreePath(path.0[submodule.0.len()..].into()), entry)).collect();
            if !on_disk.join(".git").exists() {
                // One that was never checked out is empty with and without the change.
                ensure!(
                    self.found.submodules.contains(submodule),
                    "the submodule {folder} has been removed, so its files at {commit} cannot be read; \
                     compare with a commit that is without it too"
                );
                continue;
            }
            ensure!(
                WorkTree::at(&on_disk).commit_named(commit).is_some(),
                "the submodule {folder} lacks the commit {commit}; run `git fetch origin {commit}` in it"
            );
            edits.extend(Comparison::new(self.checkout, folder, commit, files)?.edits()?);
        }
        Ok(edits)
    }

    fn leave_untracked_repositories(&mut self) {
        for folder in &self.found.untracked_repositories {
            let is_outside = |path: &TreePath, _: &mut Entry| ![&path.0[..], b"/"].concat().starts_with(&folder.0);
            self.now.retain(is_outside);
            self.committed.files.retain(is_outside);
        }
    }

    /// Those of `paths` whose contents git would store as they are in the commit.
    fn with_committed_contents<'p>(&self, paths: impl Iterator<Item = &'p TreePath>) -> Result<HashSet<&'p TreePath>> {
        let is_regular = |files: &Files, path| files.get(path).is_some_and(|entry| entry.mode != Mode::Link);
        let paths: Vec<_> =
            paths.filter(|path| is_regular(&self.now, *path) && is_regular(&self.committed.files, *path)).collect();
        let ids = self.work_tree.ids_if_added(&paths)?;
        let mut same = HashSet::new();
        for (path, id) in paths.into_iter().zip(ids) {
            if self.committed.files[path].blob == id {
                same.insert(path);
            }
        }
        Ok(same)
    }

    /// Whether a file that the snapshot lacks was left out of it, rather than deleted.
    fn is_excluded(&self, path: &TreePath) -> bool {
        let path = self.folder.join(path);
        let is_on_disk = Disk::new(&self.checkout.root).size(&path).is_some();
        is_on_disk || self.checkout.tracker.as_ref().is_some_and(|tracker| tracker.spared.contains(&path))
    }

    fn restore(&self, path: &TreePath, committed: &Entry, mode: Mode) -> Result<Entry> {
        self.checkout.entry_for(&self.work_tree.checked_out(self.commit, path, committed)?, mode)
    }
}
