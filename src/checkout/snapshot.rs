//! Takes snapshots of a checkout.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Checkout;
use super::bytecode::drop_bytecode;
use super::listing::{ProjectListing, in_parallel};
use super::permissions::TreePermissions;
use super::tracker::{MAX_UNTRACKED_FILE_BYTES, Tracker};
use crate::model::ids::TreeId;
use crate::model::place::Place;
use crate::model::snapshot::{Snapshot, Trees};
use crate::snapshots::{Change, Edit, Files, Mode, Repository, TreePath};

/// The files that a snapshot has to examine.
struct TreeScan {
    listing: ProjectListing,
    /// Visible files that may have changed.
    touched: Vec<TreePath>,
}

impl Checkout {
    /// Takes the first snapshot of a new or resumed run, and decides which paths later snapshots exclude.
    ///
    /// `own` lists files and folders that daveloop itself changes, such as the file its output is redirected to. Files
    /// that were ignored in the run's `earlier` snapshot stay ignored.
    pub fn first_snapshot(&mut self, own: &[PathBuf], earlier: Option<&Snapshot>) -> Result<Snapshot> {
        let mut tracker = self.open_tracker(self.own_paths(own), earlier)?;
        let TreeScan { mut listing, touched } = self.scan(&mut tracker)?;
        if let Some(earlier) = earlier {
            let backed_up = self.snapshots.files(&earlier.ignored)?;
            listing.treat_as_ignored(|path| backed_up.contains_key(path));
            let is_in_ignored_folder =
                |path: &TreePath| listing.ignored.iter().any(|folder| folder.is_folder() && path.is_in(folder));
            tracker.wanted_backups = backed_up.into_keys().filter(is_in_ignored_folder).collect();
            if self.place == Place::PrivateCopy {
                // The agent may have added files that are over the size limit for untracked ones.
                let recorded = self.snapshots.files(&earlier.tree)?;
                listing.tracked.extend(listing.untracked.extract_if(.., |path| recorded.contains_key(path)));
            }
        }
        let visible = listing.tracked.iter().chain(&listing.untracked);
        tracker.visible.keep_only(visible.filter(|path| !tracker.excluded.contains(*path)))?;
        tracker.ignored.keep_only(&listing.ignored)?;
        // In a new copy, both of these read every file, so they run in parallel.
        let ((), snapshot) = in_parallel(|| self.refresh_git(), || tracker.update(&listing, touched));
        let snapshot = snapshot?;

        tracker.record_missing_backups(&listing.ignored);
        tracker.excluded.extend(listing.ignored);
        self.save_exclusions(&tracker.excluded)?;
        self.tracker = Some(tracker);
        self.snapshots.warm_up();
        Ok(self.with_branch(snapshot))
    }

    /// Takes a snapshot after the first one.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        self.snapshot_after(None, MAX_UNTRACKED_FILE_BYTES)
    }

    /// Like [`Self::snapshot`]. In a new process, `earlier` supplies the permissions of files that have been deleted.
    pub(super) fn snapshot_after(&mut self, earlier: Option<&Snapshot>, max_new_file_bytes: u64) -> Result<Snapshot> {
        let mut tracker = self.take_tracker(earlier)?;
        tracker.max_new_file_bytes = max_new_file_bytes;
        let TreeScan { mut listing, touched } = self.rescan(&mut tracker)?;
        let moved_backups = self.moved_backups(&tracker, &listing)?;
        for path in self.moved_without_backup(&tracker, &listing)? {
            if !moved_backups.contains(&path) {
                tracker.leave_out(&path);
            }
        }
        listing.treat_as_ignored(|path| moved_backups.contains(path) || tracker.ignored.known().contains(path));
        // The next test must see these changes, even if they came within a second of the previous ones.
        drop_bytecode(touched.iter().map(|path| path.under(&self.root)));
        let snapshot = tracker.update(&listing, touched)?;
        self.tracker = Some(tracker);
        Ok(self.with_branch(snapshot))
    }

    fn with_branch(&self, snapshot: Snapshot) -> Snapshot {
        Snapshot { branch: self.repository.as_ref().and_then(Repository::branch), ..snapshot }
    }

    /// Builds two snapshots of only these files: `base` with their current contents, and `head` with the given ones.
    pub fn trees_for_new_contents(&self, files: &[(TreePath, Vec<u8>)]) -> Result<Trees> {
        self.snapshots.create()?;
        let present = self.capture(files.iter().map(|(path, _)| path))?;
        let mut wanted = Files::new();
        for (path, contents) in files {
            let mode = present.get(path).map_or(Mode::File, |entry| entry.mode);
            wanted.insert(path.clone(), self.snapshots.entry_for(contents, mode)?);
        }
        let snapshot_of = |files| -> Result<Snapshot> {
            let tree = self.snapshots.edit_tree(&TreeId::empty(), &Edit::from_files(files))?;
            Ok(Snapshot::of_tree(tree))
        };
        Ok(Trees { base: snapshot_of(present)?, mark: None, head: snapshot_of(wanted)? })
    }

    /// The edits that have been made to the visible files of `changes` since those changes were applied.
    pub fn edits_since(&self, changes: &[Change]) -> Result<Vec<Edit>> {
        let visible: Vec<_> = changes.iter().filter(|change| !change.ignored).collect();
        let mut on_disk = self.capture(visible.iter().map(|change| &change.path))?;
        let mut edits = Vec::new();
        for change in visible {
            let entry = on_disk.remove(&change.path);
            if entry != change.to {
                edits.push(Edit { path: change.path.clone(), entry });
            }
        }
        Ok(edits)
    }

    /// The ignored files and folders that were not there when work began.
    pub fn new_ignored(&mut self) -> Result<Vec<TreePath>> {
        let tracker = self.take_tracker(None)?;
        let paths = self.list()?.ignored.iter().filter(|path| tracker.is_new(path)).cloned().collect();
        self.tracker = Some(tracker);
        Ok(paths)
    }

    /// Deletes ignored files and folders that were not there when work began. Only for trees that daveloop owns.
    pub fn remove_new_ignored(&mut self) -> Result<()> {
        self.ensure_no_write_is_unfinished()?;
        let paths = self.new_ignored()?;
        // The next snapshot starts afresh.
        self.tracker = None;
        for path in paths {
            let path = path.under(&self.root);
            if fs::remove_file(&path).is_err() {
                fs::remove_dir_all(&path).with_context(|| format!("cannot remove {}", path.display()))?;
            }
        }
        Ok(())
    }

    /// Returns the files that snapshots have excluded since the last call, such as oversized or unreadable ones.
    pub fn take_left_out(&mut self) -> Vec<String> {
        let Some(tracker) = &mut self.tracker else { return Vec::new() };
        tracker.take_left_out().iter().map(TreePath::to_string).collect()
    }

    /// Ignored files and folders that have no backup in any snapshot. Caches are not included.
    pub fn ignored_without_backup(&self) -> &[TreePath] {
        self.tracker.as_ref().map_or(&[], |tracker| &tracker.ignored_without_backup)
    }

    /// The files and folders of daveloop's own that are inside the tree.
    fn own_paths(&self, locations: &[PathBuf]) -> HashSet<TreePath> {
        let mut own = HashSet::new();
        for location in locations.iter().map(PathBuf::as_path).chain([self.snapshots.home(), &self.records]) {
            if let Some(path) = self.in_tree(location) {
                own.extend([path.as_folder(), path]);
            }
        }
        own
    }

    fn in_tree(&self, location: &Path) -> Option<TreePath> {
        location.strip_prefix(&self.root).ok().map(TreePath::new)
    }

    fn open_tracker(&self, excluded: HashSet<TreePath>, earlier: Option<&Snapshot>) -> Result<Tracker> {
        let mut tracker = Tracker::open(&self.snapshots, &self.root, &self.records, excluded)?;
        if let Some(earlier) = earlier {
            tracker.permissions = TreePermissions::of(earlier, &self.snapshots)?;
        }
        Ok(tracker)
    }

    /// Takes the tracker. In a new process, as after a crash, it is reopened from the last `first_snapshot`.
    fn take_tracker(&mut self, earlier: Option<&Snapshot>) -> Result<Tracker> {
        match self.tracker.take() {
            Some(tracker) => Ok(tracker),
            None => self.open_tracker(self.load_exclusions()?, earlier),
        }
    }

    fn save_exclusions(&self, excluded: &HashSet<TreePath>) -> Result<()> {
        let paths: Vec<_> = excluded.iter().map(TreePath::as_bytes).collect();
        let partial = self.exclusion_file().with_extension("partial");
        let saved = fs::write(&partial, paths.join(&0)).and_then(|()| fs::rename(&partial, self.exclusion_file()));
        saved.context("cannot save the snapshot")
    }

    fn load_exclusions(&self) -> Result<HashSet<TreePath>> {
        let saved = fs::read(self.exclusion_file()).context("the snapshot store is damaged")?;
        Ok(saved.split(|byte| *byte == 0).filter(|path| !path.is_empty()).map(TreePath::from_bytes).collect())
    }

    fn scan(&self, tracker: &mut Tracker) -> Result<TreeScan> {
        self.ensure_no_write_is_unfinished()?;
        let visible = &mut tracker.visible;
        let (touched, listing) = in_parallel(|| visible.touched(), || self.list());
        Ok(TreeScan { listing: listing?, touched: touched? })
    }

    /// Like [`Self::scan`], but leaves the listing empty if there are no new files to classify.
    fn rescan(&self, tracker: &mut Tracker) -> Result<TreeScan> {
        if tracker.needs_listing() {
            return self.scan(tracker);
        }
        self.ensure_no_write_is_unfinished()?;
        Ok(TreeScan { listing: ProjectListing::default(), touched: tracker.visible.touched()? })
    }

    pub(super) fn list(&self) -> Result<ProjectListing> {
        let work_tree = match &self.repository {
            Some(repository) => repository.work_tree(),
            None => self.snapshots.plain_folder(&self.root),
        };
        let mut listing = ProjectListing::of(&work_tree, &self.root).context("cannot list the project's files")?;
        if let Some(log_dir) = self.in_tree(&self.logs.folder) {
            listing.drop_own(|path| self.is_log(path, &log_dir));
        }
        Ok(listing)
    }

    pub(super) fn is_log_file(&self, file: &Path) -> bool {
        let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else { return false };
        folder == self.logs.folder && self.is_name_of_log(name.as_encoded_bytes())
    }

    fn is_name_of_log(&self, name: &[u8]) -> bool {
        self.logs.runs.iter().any(|id| name.starts_with(id.as_bytes()))
    }

    fn is_log(&self, path: &TreePath, log_dir: &TreePath) -> bool {
        let folder = path.folders().last().and_then(|folder| folder.strip_suffix(b"/")).unwrap_or_default();
        folder == log_dir.as_bytes() && self.is_name_of_log(path.name())
    }

    fn ensure_no_write_is_unfinished(&self) -> Result<()> {
        ensure!(!self.has_unfinished_write(), "a write to the files is unfinished; run `daveloop list` to finish it");
        Ok(())
    }
}
