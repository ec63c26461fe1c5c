//! Finds what the agent has written that no snapshot holds: files in ignored folders, and empty folders.
//!
//! Most of that is build output, but a fix may need some of it. Only a test can tell, so this module just lists it.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use ignore::{DirEntry, WalkBuilder};

use super::listing::is_cache;
use super::tracker::{MAX_IGNORED_FILE_BYTES, MAX_UNTRACKED_FILE_BYTES, is_database, is_generated};
use super::{Checkout, copy, os};
use crate::model::place::Place;
use crate::model::snapshot::Snapshot;
use crate::snapshots::{Change, Mode, TreePath};

/// git cannot hold an empty folder, so such a folder is delivered with an empty file of this name in it.
pub(super) const PLACEHOLDER: &[u8] = b".gitkeep";
/// A folder in which the agent has written more than this holds a build, and is never delivered.
const MAX_GROUP_FILES: usize = 200;
const MAX_GROUP_BYTES: u64 = 100 << 20;
/// File times can lag this far behind the system clock.
const CLOCK_LAG: Duration = Duration::from_millis(10);

/// Files that git would not commit, and that are delivered together or not at all.
#[derive(Clone)]
pub struct FileGroup {
    /// The ignored folder that holds the files, or the only file.
    pub name: TreePath,
    /// Empty if the files cannot be delivered, because they are too many or one of them is the user's database.
    pub changes: Vec<Change>,
    /// Whether all the files are certain to be the agent's, and not edited files of the user's.
    pub is_new: bool,
}

impl FileGroup {
    pub fn changes_of(groups: &[Self]) -> Vec<Change> {
        groups.iter().flat_map(|group| group.changes.clone()).collect()
    }

    /// Groups new files by their folder. Any other change is a group of its own.
    pub fn by_folder(changes: Vec<Change>) -> Vec<Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for change in changes {
            let name = match change.path.folders().last() {
                Some(folder) if are_additions(std::slice::from_ref(&change)) => TreePath::from_bytes(folder),
                _ => change.path.clone(),
            };
            groups.entry(name).or_default().push(change);
        }
        groups.into_iter().map(|(name, changes)| Self { is_new: are_additions(&changes), name, changes }).collect()
    }
}

/// A `.env` file holds the user's settings, even if the agent has made it.
fn are_additions(changes: &[Change]) -> bool {
    changes.iter().all(|change| change.from.is_none() && !change.path.is_dotenv())
}

fn was_created_during(periods: &[Range<SystemTime>], path: &Path) -> bool {
    path.symlink_metadata().and_then(|found| found.created()).is_ok_and(|created| is_during(periods, created))
}

/// Whether `time` lies in one of the periods.
fn is_during(periods: &[Range<SystemTime>], time: SystemTime) -> bool {
    periods.iter().any(|period| (period.start - CLOCK_LAG..period.end).contains(&time))
}

impl Checkout {
    /// What was written during `turns` and is not in `snapshot`. `original` is the user's own checkout, which may be
    /// this one. Only files that were created are found there, and they seem to have no earlier version.
    pub fn unrecorded_files(
        &self,
        original: &Self,
        snapshot: &Snapshot,
        turns: &[Range<SystemTime>],
    ) -> Result<Vec<FileGroup>> {
        if turns.is_empty() {
            return Ok(Vec::new());
        }
        let mut written = self.written_during(turns, original.root());
        for tree in [&snapshot.tree, &snapshot.ignored] {
            if !written.is_empty() {
                let recorded = self.snapshots.files(tree)?;
                written.retain(|path| !recorded.contains_key(path));
            }
        }
        if written.is_empty() {
            return Ok(Vec::new());
        }
        let ignored = self.list()?.ignored;
        let mut by_name = BTreeMap::<TreePath, Vec<TreePath>>::new();
        for path in written {
            let folder = ignored.iter().find(|folder| folder.is_folder() && path.is_in(folder));
            by_name.entry(folder.unwrap_or(&path).clone()).or_default().push(path);
        }
        let mut groups = Vec::new();
        for (name, paths) in by_name {
            let changes = self.changes_from(original, &paths)?;
            // Many editors save by replacing the file, so in the user's folder only a new folder shows what is new.
            let is_new_folder = name.is_folder() && was_created_during(turns, &name.under(&self.root));
            let is_new = are_additions(&changes) && (self.place == Place::PrivateCopy || is_new_folder);
            groups.push(FileGroup { name, changes, is_new });
        }
        Ok(groups)
    }

    /// The files and empty folders that were written during `turns`, apart from caches and installed packages.
    fn written_during(&self, turns: &[Range<SystemTime>], original: &Path) -> Vec<TreePath> {
        let was_written = |file: &Metadata| {
            let edited = if self.place == Place::PrivateCopy { os::status_time(file) } else { None };
            file.created().ok().into_iter().chain(edited).any(|time| is_during(turns, time))
        };
        // An overlay lacks the files that mark a cache, so the original is asked too.
        let roots = [self.root.clone(), original.to_owned()];
        let mut walk = WalkBuilder::new(&self.root);
        walk.standard_filters(false).filter_entry(move |entry| may_hold_source(entry, &roots));
        let mut written = Vec::new();
        for entry in walk.build().flatten().filter(|entry| entry.depth() > 0) {
            let (Ok(file), Some(path)) = (entry.metadata(), tree_path(&entry, &self.root)) else { continue };
            let is_wanted = if file.is_dir() {
                is_new_empty_folder(&path, &self.root, turns)
            } else {
                (file.is_file() || file.is_symlink()) && !is_generated(&path) && !self.is_log_file(entry.path())
            };
            if is_wanted && was_written(&file) {
                written.push(path);
            }
        }
        written
    }

    /// The changes that would bring these files and empty folders to `original`. Empty if they cannot be delivered.
    fn changes_from(&self, original: &Self, paths: &[TreePath]) -> Result<Vec<Change>> {
        let (folders, files): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.is_folder());
        let (mut disk, mut users_disk) = (self.disk(), original.disk());
        let mut edited = files.clone();
        edited.retain(|path| self.place == Place::PrivateCopy && users_disk.has(path));
        let edits_users_data =
            edited.iter().any(|path| is_database(path) || users_disk.size(path) > Some(MAX_IGNORED_FILE_BYTES));
        let bytes: u64 = files.iter().filter_map(|path| disk.size(path)).sum();
        if edits_users_data || paths.len() > MAX_GROUP_FILES || bytes > MAX_GROUP_BYTES {
            return Ok(Vec::new());
        }
        let mut before = original.capture(edited)?;
        let mut after = self.capture(files)?;
        for folder in folders {
            after.insert(folder.join(&TreePath::from_bytes(PLACEHOLDER)), self.snapshots.entry_for(&[], Mode::File)?);
        }
        let change = |(path, entry)| Change { from: before.remove(&path), to: Some(entry), path, ignored: true };
        Ok(after.into_iter().map(change).collect())
    }

    /// Makes later snapshots hold the files of `changes` as ignored files.
    pub fn start_tracking(&mut self, changes: &[Change]) -> Result<()> {
        let mut disk = self.disk();
        let placeholders: Vec<_> = changes.iter().filter(|change| !disk.has(&change.path)).cloned().collect();
        self.force_files(&placeholders)?;
        if let Some(tracker) = &mut self.tracker {
            tracker.wanted_backups.extend(changes.iter().map(|change| change.path.clone()));
        }
        Ok(())
    }

    /// The readable untracked files that are too large for a snapshot, and were not saved during the `periods`.
    pub fn large_untracked_files(&self, periods: &[Range<SystemTime>]) -> Result<Vec<TreePath>> {
        let mut disk = self.disk();
        let mut paths = self.list()?.untracked;
        paths.retain(|path| {
            let Some(file) = disk.metadata(path) else { return false };
            file.len() > MAX_UNTRACKED_FILE_BYTES
                && !file.modified().is_ok_and(|saved| is_during(periods, saved))
                && !disk.is_unreadable(path)
        });
        Ok(paths)
    }

    /// The files that git does not ignore, and that were saved during one of the `periods`.
    pub fn saved_during(&self, periods: &[Range<SystemTime>]) -> Result<Vec<TreePath>> {
        let listing = self.list()?;
        let mut disk = self.disk();
        let mut paths = [listing.tracked, listing.untracked].concat();
        paths.retain(|path| {
            disk.metadata(path).and_then(|file| file.modified().ok()).is_some_and(|saved| is_during(periods, saved))
        });
        Ok(paths)
    }
}

fn tree_path(entry: &DirEntry, root: &Path) -> Option<TreePath> {
    let path = TreePath::new(entry.path().strip_prefix(root).ok()?);
    Some(if entry.file_type()?.is_dir() { path.as_folder() } else { path })
}

fn may_hold_source(entry: &DirEntry, roots: &[PathBuf; 2]) -> bool {
    let Some(path) = tree_path(entry, &roots[0]) else { return false };
    let is_derived =
        |root: &PathBuf| is_cache(&path, root) || (path.is_folder() && copy::holds_packages(&path.under(root)));
    entry.depth() == 0 || (entry.file_name() != ".git" && !roots.iter().any(is_derived))
}

/// Hidden folders do not count, because agents and other tools leave empty ones behind.
fn is_new_empty_folder(folder: &TreePath, root: &Path, turns: &[Range<SystemTime>]) -> bool {
    let is_hidden = folder.text().split('/').any(|name| name.starts_with('.'));
    !is_hidden
        && was_created_during(turns, &folder.under(root))
        && fs::read_dir(folder.under(root)).is_ok_and(|mut entries| entries.next().is_none())
}
