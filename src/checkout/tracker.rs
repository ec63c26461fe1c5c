//! What is carried from one snapshot to the next, and the rules for which new files go into one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io, mem};

use anyhow::{Result, ensure};

use super::disk::Disk;
use super::indexed::{IndexedFiles, SMALL_PROJECT};
use super::listing::{Listing, is_cache};
use super::permissions::Permissions;
use crate::model::snapshot::Snapshot;
use crate::snapshots::{Snapshots, TreePath};

pub const LARGEST_UNTRACKED: u64 = 10 << 20;
const MOST_UNTRACKED_BYTES: u64 = 2 << 30;
pub const LARGEST_IGNORED: u64 = 1 << 20;
const MOST_IGNORED: usize = 1000;
/// Ignored files with these endings are made by tools, so putting an old copy back would do harm.
const REBUILT: [&str; 17] = [
    "o", "obj", "a", "so", "dylib", "dll", "exe", "d", "class", "pyc", "log", "pid", "tmp", "swp", "map", "coverage",
    "DS_Store",
];
/// Those with these endings are in use by some program, so the same goes for them.
const LIVE: [&str; 5] = ["db", "sqlite", "sqlite3", "db-wal", "db-journal"];

pub struct Tracker {
    root: PathBuf,
    pub visible: IndexedFiles,
    /// Backups of small ignored files.
    pub ignored: IndexedFiles,
    /// What was ignored or too big when work began. If the agent drops an ignore rule, these would otherwise look
    /// like its own additions, and `undo` would delete them.
    pub excluded: HashSet<TreePath>,
    /// Files that were excluded, and that the user has yet to be told of.
    left_out: Vec<TreePath>,
    /// What was ignored when work began, and has neither a backup nor the look of a cache.
    pub unguarded: Vec<TreePath>,
    /// As of the last snapshot. `None` before any.
    pub permissions: Option<Permissions>,
    /// The id of `permissions` in the store. `None` until they have been compared with every file.
    permissions_id: Option<String>,
    snapshots: Snapshots,
}

impl Tracker {
    pub fn open(snapshots: &Snapshots, root: &Path, records: &Path, excluded: HashSet<TreePath>) -> Result<Self> {
        snapshots.create()?;
        Ok(Self {
            root: root.into(),
            visible: IndexedFiles::open(snapshots, snapshots.index("visible", records, root), root)?,
            ignored: IndexedFiles::open(snapshots, snapshots.index("ignored", records, root), root)?,
            excluded,
            left_out: Vec::new(),
            unguarded: Vec::new(),
            permissions: None,
            permissions_id: None,
            snapshots: snapshots.clone(),
        })
    }

    /// Whether a path is neither in the visible tree nor excluded from it.
    pub fn is_new(&self, path: &TreePath) -> bool {
        !self.visible.known().contains(path)
            && !self.excluded.contains(path)
            && !path.folders().any(|folder| self.excluded.contains(folder))
    }

    pub fn is_small_project(&self) -> bool {
        self.visible.known().len() + self.excluded.len() <= SMALL_PROJECT
    }

    /// A [`Listing`] serves only to sort new files. Where there is none, it does not matter what has become of the
    /// ignore rules or the user's index.
    pub fn needs_listing(&self) -> bool {
        !self.is_small_project() || self.has_new_file(&TreePath::ROOT).unwrap_or(true)
    }

    fn has_new_file(&self, folder: &TreePath) -> io::Result<bool> {
        for entry in fs::read_dir(folder.under(&self.root))? {
            let entry = entry?;
            let name = entry.file_name();
            if name == ".git" {
                continue;
            }
            let path = folder.join(&TreePath::new(name.as_ref()));
            let found = if entry.file_type()?.is_dir() {
                let inner = path.as_folder();
                !self.excluded.contains(&inner) && self.has_new_file(&inner)?
            } else {
                self.is_new(&path)
            };
            if found {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn leave_out(&mut self, path: &TreePath) {
        self.excluded.insert(path.clone());
        self.left_out.push(path.clone());
    }

    pub fn take_left_out(&mut self) -> Vec<TreePath> {
        mem::take(&mut self.left_out)
    }

    /// Takes a snapshot. `touched` are those of the visible files that may have changed.
    pub fn update(&mut self, listing: &Listing, touched: Vec<TreePath>) -> Result<Snapshot> {
        let root = self.root.clone();
        let mut disk = Disk::new(&root);
        let new = self.admit_new_files(&mut disk, listing)?;
        let mut looked_at = Vec::new();
        if self.permissions_id.is_some() {
            looked_at.extend(touched.iter().chain(&new).cloned());
        }
        let tree = self.visible.update(&mut disk, touched, new)?;

        let new_backups = self.new_backups(&mut disk, listing);
        let touched_backups = self.ignored.touched()?;
        looked_at.extend(touched_backups.iter().chain(&new_backups).cloned());
        let ignored = self.ignored.update(&mut disk, touched_backups, new_backups)?;
        self.update_permissions(&mut disk, &looked_at)?;
        Ok(Snapshot { tree, ignored, permissions: self.permissions_id.clone(), branch: None })
    }

    /// The first time it looks at every file, and later only at those that are `touched`.
    fn update_permissions(&mut self, disk: &mut Disk, touched: &[TreePath]) -> Result<()> {
        if cfg!(windows) {
            return Ok(());
        }
        let all = || self.visible.known().iter().chain(self.ignored.known());
        let permissions = self.permissions.get_or_insert_with(|| Permissions::usual_for(disk, all()));
        if self.permissions_id.is_none() {
            permissions.look_at(disk, all());
        } else if !permissions.look_at(disk, touched.iter()) {
            return Ok(());
        }
        self.permissions_id = Some(permissions.store(&self.snapshots)?);
        Ok(())
    }

    /// Settles which of the `ignored` files and folders the user should know to be without a backup.
    pub fn note_unguarded(&mut self, ignored: &[TreePath]) {
        for path in ignored {
            let is_guarded = self.ignored.known().contains(path) || !self.is_new(path);
            if !is_guarded && !has_ending(path, &REBUILT) && !is_cache(path, &self.root) {
                self.unguarded.push(path.clone());
            }
        }
    }

    /// The new files for the visible tree. Those that are too big or unreadable are left out from now on.
    fn admit_new_files(&mut self, disk: &mut Disk, listing: &Listing) -> Result<Vec<TreePath>> {
        let mut new: Vec<_> = listing.tracked.iter().filter(|path| self.is_new(path)).cloned().collect();
        let mut untracked_bytes = 0;
        for path in &listing.untracked {
            if !self.is_new(path) {
                continue;
            }
            let Some(size) = disk.size(path) else { continue };
            if size > LARGEST_UNTRACKED {
                self.leave_out(path);
                continue;
            }
            untracked_bytes += size;
            ensure!(
                untracked_bytes <= MOST_UNTRACKED_BYTES,
                "{} has over 2 GiB of untracked files, which is too much to snapshot; add them to .gitignore, or use \
                 --no-git",
                self.root.display()
            );
            new.push(path.clone());
        }
        for unreadable in new.extract_if(.., |path| disk.is_unreadable(path)) {
            self.leave_out(&unreadable);
        }
        for folder in &listing.unreadable {
            if self.is_new(folder) {
                self.leave_out(folder);
            }
        }
        Ok(new)
    }

    fn new_backups(&self, disk: &mut Disk, listing: &Listing) -> Vec<TreePath> {
        let backed_up = self.ignored.known();
        let is_wanted = |path: &&TreePath| is_worth_a_backup(path) && self.is_new(path) && !backed_up.contains(*path);
        let mut new: Vec<_> = listing.ignored.iter().filter(is_wanted).cloned().collect();
        // Dot files near the root are the ones that people keep by hand.
        new.sort_by_key(|path| (!path.name().starts_with(b"."), path.folders().count()));
        new.truncate(MOST_IGNORED.saturating_sub(backed_up.len()));
        new.retain(|path| disk.size(path).is_some_and(|size| size <= LARGEST_IGNORED) && !disk.is_unreadable(path));
        new
    }
}

fn is_worth_a_backup(path: &TreePath) -> bool {
    !path.is_folder() && !has_ending(path, &REBUILT) && !has_ending(path, &LIVE)
}

fn has_ending(path: &TreePath, endings: &[&str]) -> bool {
    path.text().rsplit_once('.').is_some_and(|(_, ending)| endings.contains(&ending))
}
