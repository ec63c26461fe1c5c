//! Takes snapshots of a checkout.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Checkout;
use super::bytecode::drop_bytecode;
use super::listing::{Listing, side_by_side};
use super::permissions::Permissions;
use super::tracker::Tracker;
use crate::model::ids::TreeId;
use crate::model::snapshot::{Snapshot, Trees};
use crate::snapshots::{Change, Edit, Files, Mode, Repository, TreePath};

/// What a snapshot has to look into.
struct Survey {
    listing: Listing,
    /// Visible files that may have changed.
    touched: Vec<TreePath>,
}

impl Checkout {
    /// The first snapshot of a run, or of its resumption. It settles what later ones leave alone.
    ///
    /// `own` are files and folders that change because daveloop runs, such as the one its output is redirected to.
    /// What was ignored in the run's `earlier` snapshot stays so.
    pub fn first_snapshot(&mut self, own: &[PathBuf], earlier: Option<&Snapshot>) -> Result<Snapshot> {
        let mut tracker = self.open_tracker(self.own_paths(own), earlier)?;
        let Survey { mut listing, touched } = self.survey(&mut tracker)?;
        if let Some(earlier) = earlier {
            let backed_up = self.snapshots.files(&earlier.ignored)?;
            listing.hide(|path| backed_up.contains_key(path));
        }
        let visible = listing.tracked.iter().chain(&listing.untracked);
        tracker.visible.keep_only(visible.filter(|path| !tracker.excluded.contains(*path)))?;
        tracker.ignored.keep_only(&listing.ignored)?;
        // In a new copy, both read every file.
        let ((), snapshot) = side_by_side(|| self.refresh_git(), || tracker.update(&listing, touched));
        let snapshot = snapshot?;

        tracker.note_unguarded(&listing.ignored);
        tracker.excluded.extend(listing.ignored);
        self.save_exclusions(&tracker.excluded)?;
        self.tracker = Some(tracker);
        self.snapshots.warm_up();
        Ok(self.with_branch(snapshot))
    }

    /// A later snapshot.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        self.snapshot_after(None)
    }

    /// The same. In a new process, `earlier` tells of the permissions of files that are gone by now.
    pub(super) fn snapshot_after(&mut self, earlier: Option<&Snapshot>) -> Result<Snapshot> {
        let mut tracker = self.take_tracker(earlier)?;
        let Survey { mut listing, touched } = self.survey_again(&mut tracker)?;
        let moved_backups = self.moved_backups(&tracker, &listing)?;
        for path in self.moved_without_backup(&tracker, &listing)? {
            if !moved_backups.contains(&path) {
                tracker.leave_out(&path);
            }
        }
        listing.hide(|path| moved_backups.contains(path) || tracker.ignored.known().contains(path));
        // The next test must see these changes, however little time they took.
        drop_bytecode(touched.iter().map(|path| path.under(&self.root)));
        let snapshot = tracker.update(&listing, touched)?;
        self.tracker = Some(tracker);
        Ok(self.with_branch(snapshot))
    }

    fn with_branch(&self, snapshot: Snapshot) -> Snapshot {
        Snapshot { branch: self.repository.as_ref().and_then(Repository::branch), ..snapshot }
    }

    /// Two snapshots of these files alone: as they are, and as they would be with these contents.
    pub fn trees_for_new_contents(&self, files: &[(TreePath, Vec<u8>)]) -> Result<Trees> {
        self.snapshots.create()?;
        let present = self.capture(files.iter().map(|(path, _)| path))?;
        let mut wanted = Files::new();
        for (path, contents) in files {
            let mode = present.get(path).map_or(Mode::File, |entry| entry.mode);
            wanted.insert(path.clone(), self.snapshots.entry_for(contents, mode)?);
        }
        let snapshot_of = |files| -> Result<Snapshot> {
            let tree = self.snapshots.edit_tree(&TreeId::empty(), &Edit::setting_all(files))?;
            Ok(Snapshot::of_tree(tree))
        };
        Ok(Trees { base: snapshot_of(present)?, mark: None, head: snapshot_of(wanted)? })
    }

    /// What has happened to the visible files of `changes` since they were left so.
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

    /// Deletes ignored files and folders that were not there when work began. Only for trees that daveloop owns.
    pub fn remove_new_ignored(&mut self) -> Result<()> {
        let tracker = self.take_tracker(None)?;
        self.ensure_no_write_is_unfinished()?;
        for path in self.list()?.ignored.iter().filter(|path| tracker.is_new(path)) {
            let path = path.under(&self.root);
            if fs::remove_file(&path).is_err() {
                fs::remove_dir_all(&path).with_context(|| format!("cannot remove {}", path.display()))?;
            }
        }
        Ok(())
    }

    /// Files that snapshots have had to leave out since the last call.
    pub fn take_left_out(&mut self) -> Vec<String> {
        let Some(tracker) = &mut self.tracker else { return Vec::new() };
        tracker.take_left_out().iter().map(TreePath::to_string).collect()
    }

    /// Ignored files and folders that no snapshot holds, caches aside.
    pub fn unguarded(&self) -> &[TreePath] {
        self.tracker.as_ref().map_or(&[], |tracker| &tracker.unguarded)
    }

    /// Those of daveloop's own files and folders that are in the tree.
    fn own_paths(&self, places: &[PathBuf]) -> HashSet<TreePath> {
        let mut own = HashSet::new();
        for place in places.iter().map(PathBuf::as_path).chain([self.snapshots.home(), &self.records]) {
            if let Some(path) = self.in_tree(place) {
                own.extend([path.as_folder(), path]);
            }
        }
        own
    }

    fn in_tree(&self, place: &Path) -> Option<TreePath> {
        place.strip_prefix(&self.root).ok().map(TreePath::new)
    }

    fn open_tracker(&self, excluded: HashSet<TreePath>, earlier: Option<&Snapshot>) -> Result<Tracker> {
        let mut tracker = Tracker::open(&self.snapshots, &self.root, &self.records, excluded)?;
        if let Some(earlier) = earlier {
            tracker.permissions = Permissions::of(earlier, &self.snapshots)?;
        }
        Ok(tracker)
    }

    /// In a new process, as after a crash, the tracker goes on from the last `first_snapshot`.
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

    fn survey(&self, tracker: &mut Tracker) -> Result<Survey> {
        self.ensure_no_write_is_unfinished()?;
        let visible = &mut tracker.visible;
        let (touched, listing) = side_by_side(|| visible.touched(), || self.list());
        Ok(Survey { listing: listing?, touched: touched? })
    }

    /// The same, with an empty listing if there is no new file to sort.
    fn survey_again(&self, tracker: &mut Tracker) -> Result<Survey> {
        if tracker.needs_listing() {
            return self.survey(tracker);
        }
        self.ensure_no_write_is_unfinished()?;
        Ok(Survey { listing: Listing::default(), touched: tracker.visible.touched()? })
    }

    pub(super) fn list(&self) -> Result<Listing> {
        let work_tree = match &self.repository {
            Some(repository) => repository.work_tree(),
            None => self.snapshots.plain_folder(&self.root),
        };
        let mut listing = Listing::of(&work_tree, &self.root).context("cannot list the project's files")?;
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
