//! A set of files that is tracked across snapshots. Only files that are new or may have changed are read.
//!
//! In a small project, starting git takes longer than the work it does. So files there are compared by their
//! [`Stamps`], and content edits are written directly to the tree. Everything else goes through git's index.

use std::collections::{BTreeSet, HashSet};
use std::mem;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::disk::Disk;
use super::stamps::Stamps;
use crate::model::ids::TreeId;
use crate::snapshots::{Edit, Files, Index, Snapshots, TreePath};

/// Above this many files, git finds the changed ones faster than comparing stamps does.
pub const MAX_SMALL_PROJECT_FILES: usize = 2000;
/// Above this many edited files, reading them through git's index is faster than reading them directly.
const MAX_DIRECT_READS: usize = 100;

pub struct IndexedFiles {
    root: PathBuf,
    snapshots: Snapshots,
    index: Index,
    /// The files in the set. A file stays until it is deleted, so a new ignore rule cannot make it look deleted.
    known: HashSet<TreePath>,
    /// The tree as of the last update. `None` before the first update, unless the set is empty.
    tree: Option<TreeId>,
    /// `None` in a large project, and before the first call to `touched`.
    stamps: Option<Stamps>,
    /// Versions that are in `tree` but not yet in the index. After a crash, git reports these files as touched.
    ahead_of_index: Files,
}

impl IndexedFiles {
    pub fn open(snapshots: &Snapshots, index: Index, root: &Path) -> Result<Self> {
        let known: HashSet<_> = index.recover()?.into_iter().collect();
        Ok(Self {
            root: root.into(),
            snapshots: snapshots.clone(),
            index,
            tree: known.is_empty().then(TreeId::empty),
            known,
            stamps: None,
            ahead_of_index: Files::new(),
        })
    }

    pub fn known(&self) -> &HashSet<TreePath> {
        &self.known
    }

    /// Each file as of the last update.
    pub fn files(&self) -> Result<Files> {
        let mut files = self.index.files()?;
        files.extend(self.ahead_of_index.clone());
        Ok(files)
    }

    /// Known files that may have changed or gone. They must be passed to the next `update`.
    pub fn touched(&mut self) -> Result<Vec<TreePath>> {
        let mut touched = self.edited_or_deleted()?;
        // git finds a file under its old name after a rename in case, and reports no change.
        let mut disk = Disk::new(&self.root);
        touched.extend(self.known.iter().filter(|path| disk.in_other_case(path).is_some()).cloned());
        Ok(touched)
    }

    fn edited_or_deleted(&mut self) -> Result<Vec<TreePath>> {
        if self.known.len() > MAX_SMALL_PROJECT_FILES {
            self.stamps = None;
            return self.index.touched();
        }
        let mut disk = Disk::new(&self.root);
        let Some(stamps) = &mut self.stamps else {
            self.stamps.insert(Stamps::new(self.snapshots.home())).refresh(&mut disk, &self.known);
            return if self.known.is_empty() { Ok(Vec::new()) } else { self.index.touched() };
        };
        if self.known.is_empty() {
            return Ok(Vec::new());
        }
        let changes = stamps.refresh(&mut disk, &self.known);
        let mut touched = BTreeSet::from_iter(changes.touched);
        // Only git can tell a deleted file from one in a folder that cannot be opened.
        let mut must_ask_git = changes.some_missing;
        for path in changes.racy {
            // git checks a racy file by comparing contents, but only against the version in its index.
            if self.ahead_of_index.contains_key(&path) {
                touched.insert(path);
            } else {
                must_ask_git = true;
            }
        }
        if must_ask_git {
            touched.extend(self.index.touched()?);
        }
        Ok(touched.into_iter().collect())
    }

    /// Removes every file except `wanted` from the set. Call it only before the first update.
    pub fn keep_only<'a>(&mut self, wanted: impl IntoIterator<Item = &'a TreePath>) -> Result<()> {
        let wanted: HashSet<_> = wanted.into_iter().collect();
        let stale: Vec<_> = self.known.extract_if(|path| !wanted.contains(path)).collect();
        self.index.remove(&stale)
    }

    /// Reads the files that are `touched` or `new`, and returns the tree of the whole set.
    pub fn update(&mut self, disk: &mut Disk, touched: Vec<TreePath>, mut new: Vec<TreePath>) -> Result<TreeId> {
        let mut edited = Vec::new();
        let mut gone = Vec::new();
        for path in touched {
            if !self.known.contains(&path) {
                continue;
            }
            if disk.is_unreadable(&path) {
                // It keeps its last known contents until it can be read again.
                self.forget_stamp(&path);
            } else if disk.has(&path) {
                edited.push(path);
            } else {
                gone.push(path);
            }
        }
        new.retain(|path| disk.has(path));
        self.drop_unicode_duplicates(disk, &mut new);

        let only_edits = new.is_empty() && gone.is_empty();
        let direct = if only_edits { self.read_directly(disk, &edited) } else { None };
        let tree = match direct {
            Some(tree) => tree,
            None => self.read_through_index(disk, &edited, new, &gone).context("cannot take a snapshot")?,
        };
        self.tree = Some(tree.clone());
        Ok(tree)
    }

    /// Drops each path from `new` that names a file which the set has in another Unicode form. Otherwise `undo` would
    /// take the file for an added one, and delete it.
    fn drop_unicode_duplicates(&self, disk: &mut Disk, new: &mut Vec<TreePath>) {
        let is_non_ascii = |path: &TreePath| !path.as_bytes().is_ascii();
        if !new.iter().any(is_non_ascii) {
            return;
        }
        let mut files = HashSet::new();
        for path in self.known.iter().filter(|path| is_non_ascii(path)) {
            if disk.has(path) {
                files.insert(disk.spelling(path));
            }
        }
        new.retain(|path| !is_non_ascii(path) || files.insert(disk.spelling(path)));
    }

    fn forget_stamp(&mut self, path: &TreePath) {
        if let Some(stamps) = &mut self.stamps {
            stamps.forget(path);
        }
    }

    /// Writes the edited files to the tree without using the index. On `None`, the caller falls back to the index,
    /// which handles every case and reports any error.
    fn read_directly(&mut self, disk: &mut Disk, edited: &[TreePath]) -> Option<TreeId> {
        let tree = self.tree.as_ref()?;
        if edited.is_empty() {
            return Some(tree.clone());
        }
        if self.stamps.is_none() || edited.len() > MAX_DIRECT_READS {
            return None;
        }
        let mut files = Files::new();
        for path in edited {
            let entry = self.snapshots.entry_for_file(&path.under(&self.root), disk.file_mode(path)?).ok()?;
            files.insert(path.clone(), entry);
        }
        let tree = self.snapshots.replace_contents(tree, &files).ok()?;
        self.ahead_of_index.extend(files);
        Some(tree)
    }

    fn read_through_index(
        &mut self,
        disk: &mut Disk,
        edited: &[TreePath],
        new: Vec<TreePath>,
        gone: &[TreePath],
    ) -> Result<TreeId> {
        if self.known.len() + new.len() > MAX_SMALL_PROJECT_FILES {
            self.stamps = None;
        }
        if let Some(stamps) = &mut self.stamps {
            stamps.refresh(disk, &new);
        }
        self.index.edit(&Edit::from_files(mem::take(&mut self.ahead_of_index)))?;
        self.index.remove(gone)?;
        self.index.add(edited.iter().chain(&new))?;
        for path in gone {
            self.known.remove(path);
        }
        self.known.extend(new);
        self.index.write_tree()
    }
}
