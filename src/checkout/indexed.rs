//! A set of files that is followed from one snapshot to the next. Only those that are new or look touched are read.
//!
//! In a small project, starting git costs more than its work. So there the files are compared by their [`Stamps`], and
//! edits to their contents go straight into the tree. All else goes through git's index.

use std::collections::{BTreeSet, HashSet};
use std::mem;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::disk::Disk;
use super::stamps::Stamps;
use crate::model::ids::TreeId;
use crate::snapshots::{Edit, Files, Index, Snapshots, TreePath};

/// With more files than this, git is the quicker at looking them over.
pub const SMALL_PROJECT: usize = 2000;
/// With more files than this, git is the quicker at reading them through its index.
const MOST_DIRECT_READS: usize = 100;

pub struct IndexedFiles {
    root: PathBuf,
    snapshots: Snapshots,
    index: Index,
    /// Once a file is here it stays until it is deleted, so a new ignore rule cannot make it look deleted.
    known: HashSet<TreePath>,
    /// The files as of the last update. `None` before it, unless there are none.
    tree: Option<TreeId>,
    /// `None` in a large project, and until the index has first been asked what is touched.
    stamps: Option<Stamps>,
    /// Versions that went straight into `tree`. If daveloop dies before the index has them, git finds them touched.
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
        if self.known.len() > SMALL_PROJECT {
            self.stamps = None;
            return self.index.touched();
        }
        let mut disk = Disk::new(&self.root);
        let Some(stamps) = &mut self.stamps else {
            self.stamps.insert(Stamps::new(self.snapshots.home())).renew(&mut disk, &self.known);
            return if self.known.is_empty() { Ok(Vec::new()) } else { self.index.touched() };
        };
        if self.known.is_empty() {
            return Ok(Vec::new());
        }
        let findings = stamps.renew(&mut disk, &self.known);
        let mut touched = BTreeSet::from_iter(findings.touched);
        // git tells a file that is gone from one in a folder that cannot be opened.
        let mut must_ask_git = findings.some_missing;
        for path in findings.doubtful {
            // git settles a doubt by comparing contents, but only with the version that its index has.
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

    /// Forgets all other files. Only for use before the first update.
    pub fn keep_only<'a>(&mut self, wanted: impl IntoIterator<Item = &'a TreePath>) -> Result<()> {
        let wanted: HashSet<_> = wanted.into_iter().collect();
        let stale: Vec<_> = self.known.extract_if(|path| !wanted.contains(path)).collect();
        self.index.remove(&stale)
    }

    /// Reads the files that are `touched` or `new`, and returns the tree of all.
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

        let only_edits = new.is_empty() && gone.is_empty();
        let direct = if only_edits { self.read_directly(disk, &edited) } else { None };
        let tree = match direct {
            Some(tree) => tree,
            None => self.read_through_index(disk, &edited, new, &gone).context("cannot take a snapshot")?,
        };
        self.tree = Some(tree.clone());
        Ok(tree)
    }

    fn forget_stamp(&mut self, path: &TreePath) {
        if let Some(stamps) = &mut self.stamps {
            stamps.forget(path);
        }
    }

    /// The tree with these edits. `None` leaves them to the index, which takes every case and explains any failure.
    fn read_directly(&mut self, disk: &mut Disk, edited: &[TreePath]) -> Option<TreeId> {
        let tree = self.tree.as_ref()?;
        if edited.is_empty() {
            return Some(tree.clone());
        }
        if self.stamps.is_none() || edited.len() > MOST_DIRECT_READS {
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
        if self.known.len() + new.len() > SMALL_PROJECT {
            self.stamps = None;
        }
        if let Some(stamps) = &mut self.stamps {
            stamps.renew(disk, &new);
        }
        self.index.edit(&Edit::setting_all(mem::take(&mut self.ahead_of_index)))?;
        self.index.remove(gone)?;
        self.index.add(edited.iter().chain(&new))?;
        for path in gone {
            self.known.remove(path);
        }
        self.known.extend(new);
        self.index.write_tree()
    }
}
