//! Computes the snapshot that a folder would have without the changes made since a commit.
//!
//! It starts from the folder's real snapshot, so a file that git considers unchanged keeps its bytes, even if line
//! ending conversion or filters would change them in a fresh checkout.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};

use super::Checkout;
use crate::model::ids::CommitId;
use crate::model::snapshot::Snapshot;
use crate::snapshots::{CommitContents, Edit, Entry, Files, GitSpellings, Mode, TreePath, WorkTree, WorkTreeFiles};

impl Checkout {
    /// Returns `now` with every path that differs from `commit` restored as `git checkout` would write it.
    pub fn snapshot_at(&self, commit: &CommitId, now: &Snapshot) -> Result<Snapshot> {
        ensure!(self.repository.is_some(), "this folder is not a git repository");
        let files = self.snapshots.files(&now.tree)?;
        let edits = CommitComparison::new(self, TreePath::ROOT, commit, files)?.edits()?;
        Ok(Snapshot { tree: self.snapshots.edit_tree(&now.tree, &edits)?, ..now.clone() })
    }
}

/// Compares the repository, or one of its submodules, with one of its commits. Paths are relative to `folder`.
struct CommitComparison<'a> {
    checkout: &'a Checkout,
    folder: TreePath,
    work_tree: WorkTree,
    commit: &'a CommitId,
    committed: CommitContents,
    found: WorkTreeFiles,
    /// The snapshot's files, by git's spelling of their names.
    now: Files,
    /// The snapshot's own spelling of each name in `now` that differs.
    spelt_on_disk: HashMap<TreePath, TreePath>,
}

impl<'a> CommitComparison<'a> {
    fn new(checkout: &'a Checkout, folder: TreePath, commit: &'a CommitId, files: Files) -> Result<Self> {
        let work_tree = WorkTree::at(&folder.under(&checkout.root));
        let committed = work_tree.committed(commit).with_context(|| format!("cannot read the commit {commit}"))?;
        let found = work_tree.files(&[])?;
        let spellings = GitSpellings::new(&checkout.root, &found.tracked, &Vec::from_iter(files.keys()));
        let mut now = Files::new();
        let mut spelt_on_disk = HashMap::new();
        for (path, entry) in files {
            let in_git = if committed.files.contains_key(&path) { path.clone() } else { spellings.of(&path) };
            now.insert(in_git.clone(), entry);
            if in_git != path {
                spelt_on_disk.insert(in_git, path);
            }
        }
        Ok(Self { checkout, folder, work_tree, commit, committed, found, now, spelt_on_disk })
    }

    /// The path of one of git's files in the checkout's snapshots.
    fn path_in_snapshot(&self, path: &TreePath) -> TreePath {
        self.folder.join(self.spelt_on_disk.get(path).unwrap_or(path))
    }

    /// The edits that revert the snapshot to the commit. Their paths are relative to the checkout's root.
    fn edits(mut self) -> Result<Vec<Edit>> {
        let mut edits = self.edits_in_submodules()?;
        self.skip_untracked_repositories();
        for added in self.now.keys().filter(|path| !self.committed.files.contains_key(*path)) {
            edits.push(Edit { path: self.path_in_snapshot(added), entry: None });
        }
        let touched = self.work_tree.touched_since(self.commit)?;
        let same_contents = self.with_committed_contents(touched.keys())?;
        let skipped: HashSet<_> = self.found.skipped.iter().collect();
        for (path, mode_seen_by_git) in &touched {
            let Some(committed) = self.committed.files.get(path) else { continue };
            let restored = match self.now.get(path) {
                None if skipped.contains(path) || self.is_excluded(path) => continue,
                None => self.restore(path, committed, committed.mode)?,
                Some(now) => {
                    // With `core.fileMode` off, git sees no change in a mode that differs on disk.
                    let mode = if *mode_seen_by_git == Some(committed.mode) { now.mode } else { committed.mode };
                    if same_contents.contains(path) {
                        now.with_mode(mode)
                    } else {
                        self.restore(path, committed, mode)?
                    }
                }
            };
            edits.push(Edit { path: self.path_in_snapshot(path), entry: Some(restored) });
        }
        Ok(edits)
    }

    /// The edits that revert the commit's submodules. Also removes the files of those submodules from `now`.
    fn edits_in_submodules(&mut self) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for (submodule, commit) in &self.committed.submodules {
            let folder = self.folder.join(submodule);
            let inside = self.now.extract_if(.., |path, _| path.is_in(submodule));
            let files = inside.map(|(path, entry)| (path.relative_to(submodule), entry)).collect();
            if !folder.is_repository(&self.checkout.root) {
                // A submodule that was never checked out is empty both with and without the change.
                ensure!(
                    self.found.submodules.contains(submodule),
                    "the submodule {folder} has been removed, so its files at {commit} cannot be read; \
                     compare with a commit made after it was removed"
                );
                continue;
            }
            ensure!(
                WorkTree::at(&folder.under(&self.checkout.root)).commit_named(commit).is_some(),
                "the submodule {folder} does not have the commit {commit}; run `git fetch origin {commit}` in it"
            );
            edits.extend(CommitComparison::new(self.checkout, folder, commit, files)?.edits()?);
        }
        Ok(edits)
    }

    fn skip_untracked_repositories(&mut self) {
        for folder in &self.found.untracked_repositories {
            self.now.retain(|path, _| !path.is_in(folder));
            // A committed file with the same path as the repository would overwrite it.
            self.committed.files.retain(|path, _| !path.as_folder().is_in(folder));
        }
    }

    /// The `paths` whose contents, as git would store them, match the commit.
    fn with_committed_contents<'p>(&self, paths: impl Iterator<Item = &'p TreePath>) -> Result<HashSet<&'p TreePath>> {
        let is_regular = |files: &Files, path| files.get(path).is_some_and(|entry| entry.mode != Mode::Link);
        let paths: Vec<_> =
            paths.filter(|path| is_regular(&self.now, *path) && is_regular(&self.committed.files, *path)).collect();
        let ids = self.work_tree.ids_if_added(&paths)?;
        let mut same = HashSet::new();
        for (path, id) in paths.into_iter().zip(ids) {
            if self.committed.files[path].contents_id() == id {
                same.insert(path);
            }
        }
        Ok(same)
    }

    /// Whether a file is missing from the snapshot because it was excluded, rather than deleted.
    fn is_excluded(&self, path: &TreePath) -> bool {
        let path = self.folder.join(path);
        let is_on_disk = self.checkout.disk().has(&path);
        is_on_disk || self.checkout.tracker.as_ref().is_some_and(|tracker| tracker.excluded.contains(&path))
    }

    fn restore(&self, path: &TreePath, committed: &Entry, mode: Mode) -> Result<Entry> {
        self.checkout.snapshots.entry_for(&self.work_tree.checked_out(self.commit, path, committed)?, mode)
    }
}
