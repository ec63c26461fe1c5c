//! Takes snapshots of a checkout.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Checkout;
use super::bytecode::drop_bytecode;
use super::listing::{Listing, side_by_side};
use super::tracker::Tracker;
use crate::model::snapshot::Snapshot;
use crate::snapshots::{Change, EMPTY_TREE, Edit, TreePath};

/// What a snapshot has to look into.
struct Survey {
    listing: Listing,
    /// Visible files that may have changed.
    touched: Vec<TreePath>,
}

impl Checkout {
    /// The first snapshot of a run, or of its resumption. It settles what later ones leave alone.
    ///
    /// `own` are files that change because daveloop runs, such as the one its output is redirected to.
    /// What was ignored in the run's `earlier` snapshot stays so.
    pub fn first_snapshot(&mut self, own: &[PathBuf], earlier: Option<&Snapshot>) -> Result<Snapshot> {
        let mut tracker = self.open_tracker(self.own_paths(own))?;
        let Survey { mut listing, touched } = self.survey(&mut tracker)?;
        if let Some(earlier) = earlier {
            let backed_up = self.snapshots.files(&earlier.ignored)?;
            listing.hide(|path| backed_up.contains_key(path));
        }
        let visible = listing.tracked.iter().chain(&listing.untracked);
        tracker.visible.keep_only(visible.filter(|path| !tracker.excluded.contains(*path)))?;
        tracker.ignored.keep_only(&listing.ignored)?;
        let snapshot = tracker.update(&listing, touched)?;

        tracker.excluded.extend(listing.ignored);
        self.save_exclusions(&tracker.excluded)?;
        self.tracker = Some(tracker);
        self.snapshots.warm_up();
        Ok(snapshot)
    }

    /// A later snapshot.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        let mut tracker = self.take_tracker()?;
        let Survey { mut listing, touched } = self.survey_again(&mut tracker)?;
        let moved_backups = self.moved_backups(&tracker, &listing)?;
        for path in self.moved_without_backup(&tracker, &listing)? {
            if !moved_backups.contains(&path) {
                tracker.leave_out(&path);
            }
        }
        listing.hide(|path| moved_backups.contains(path) || tracker.ignored.known().contains(path));
        // The next test must see these changes, however little time they took.
        for path in &touched {
            drop_bytecode(&path.under(&self.root));
        }
        let snapshot = tracker.update(&listing, touched)?;
        self.tracker = Some(tracker);
        Ok(snapshot)
    }

    /// A snapshot of these files alone.
    pub fn partial_snapshot(&self, paths: &[TreePath]) -> Result<Snapshot> {
        self.snapshots.create()?;
        let edits = Edit::setting_all(self.capture(paths)?);
        Ok(Snapshot { tree: self.snapshots.edit_tree(EMPTY_TREE, &edits)?, ignored: EMPTY_TREE.into() })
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
        let tracker = self.take_tracker()?;
        self.ensure_not_swapped()?;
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

    /// Those of daveloop's own files and folders that are in the tree.
    fn own_paths(&self, files: &[PathBuf]) -> HashSet<TreePath> {
        let in_tree = |path: &Path| path.strip_prefix(&self.root).ok().map(TreePath::new);
        let mut own: HashSet<_> = files.iter().filter_map(|file| in_tree(file)).collect();
        let folders = [self.snapshots.home(), &self.records];
        own.extend(folders.into_iter().filter_map(in_tree).map(|folder| folder.as_folder()));
        own
    }

    fn open_tracker(&self, excluded: HashSet<TreePath>) -> Result<Tracker> {
        Tracker::open(&self.snapshots, &self.root, &self.records, excluded)
    }

    /// In a new process, as after a crash, the tracker goes on from the last `first_snapshot`.
    fn take_tracker(&mut self) -> Result<Tracker> {
        match self.tracker.take() {
            Some(tracker) => Ok(tracker),
            None => self.open_tracker(self.load_exclusions()?),
        }
    }

    fn save_exclusions(&self, excluded: &HashSet<TreePath>) -> Result<()> {
        let paths: Vec<_> = excluded.iter().map(TreePath::as_bytes).collect();
        fs::write(self.exclusion_file(), paths.join(&0)).context("cannot save the snapshot")
    }

    fn load_exclusions(&self) -> Result<HashSet<TreePath>> {
        let saved = fs::read(self.exclusion_file()).context("the snapshot store is damaged")?;
        Ok(saved.split(|byte| *byte == 0).filter(|path| !path.is_empty()).map(TreePath::from_bytes).collect())
    }

    fn survey(&self, tracker: &mut Tracker) -> Result<Survey> {
        self.ensure_not_swapped()?;
        let visible = &mut tracker.visible;
        let (touched, listing) = side_by_side(|| visible.touched(), || self.list());
        Ok(Survey { listing: listing?, touched: touched? })
    }

    /// The same, with an empty listing if there is no new file to sort.
    fn survey_again(&self, tracker: &mut Tracker) -> Result<Survey> {
        if tracker.needs_listing() {
            return self.survey(tracker);
        }
        self.ensure_not_swapped()?;
        Ok(Survey { listing: Listing::default(), touched: tracker.visible.touched()? })
    }

    fn list(&self) -> Result<Listing> {
        let work_tree = match &self.repository {
            Some(repository) => repository.work_tree(),
            None => self.snapshots.plain_folder(&self.root),
        };
        Listing::of(&work_tree, &self.root).context("cannot list the project's files")
    }

    fn ensure_not_swapped(&self) -> Result<()> {
        ensure!(!self.needs_repair(), "the files of a swap have yet to be put back");
        Ok(())
    }
}
