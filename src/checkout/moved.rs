//! Finds new files that are ignored ones under another name. They are still the user's, and may hold secrets.

use std::collections::HashSet;

use anyhow::Result;

use super::listing::Listing;
use super::snapshot::{LARGEST_IGNORED, LARGEST_UNTRACKED, Tracker};
use super::write::Disk;
use super::{Checkout, TreePath};

impl Checkout {
    /// Backed-up files that have moved, and copies of `.env`.
    pub(super) fn moved_backups(&self, tracker: &Tracker, listing: &Listing) -> Result<Vec<TreePath>> {
        let mut disk = Disk::new(&self.root);
        let mut new: Vec<_> = listing.untracked.iter().filter(|path| tracker.is_new(path)).collect();
        new.retain(|path| disk.size(path).is_some_and(|size| (1..=LARGEST_IGNORED).contains(&size)));
        let mut is_source = |path: &TreePath| path.is_dotenv() || disk.size(path).is_none();
        if new.is_empty() || !tracker.ignored.known.iter().any(&mut is_source) {
            return Ok(Vec::new());
        }
        let sources = tracker.ignored.git.index_entries()?.into_iter().filter(|(path, _)| is_source(path));
        let blobs: HashSet<_> = sources.map(|(_, entry)| entry.blob).collect();
        self.unless_visible(tracker, new, |blob| blobs.contains(blob))
    }

    /// Files of which there is no backup, such as a database, so that `undo` would delete the only copy.
    /// A move keeps a file's time, so they are older than the run.
    pub(super) fn moved_from_spared(&self, tracker: &Tracker, listing: &Listing) -> Result<Vec<TreePath>> {
        let time = |path: &std::path::Path| path.symlink_metadata().and_then(|file| file.modified()).ok();
        let began = time(&self.spared_file());
        let is_old = |path: &&TreePath| time(&path.under(&self.root)).is_some_and(|saved| Some(saved) < began);
        let mut old: Vec<_> = listing.untracked.iter().filter(|path| tracker.is_new(path)).filter(is_old).collect();
        let mut disk = Disk::new(&self.root);
        old.retain(|path| disk.size(path).is_some_and(|size| size <= LARGEST_UNTRACKED));
        // daveloop itself removes stale bytecode.
        let is_gone = |path: &TreePath| !path.0.ends_with(b"__pycache__/") && time(&path.under(&self.root)).is_none();
        if old.is_empty() || !tracker.spared.iter().any(is_gone) {
            return Ok(Vec::new());
        }
        self.unless_visible(tracker, old, |_| true)
    }

    /// Those `files` whose contents `fit`, and are not also those of a file that is in plain view.
    fn unless_visible(
        &self,
        tracker: &Tracker,
        files: Vec<&TreePath>,
        fit: impl Fn(&str) -> bool,
    ) -> Result<Vec<TreePath>> {
        let mut disk = Disk::new(&self.root);
        let mut files = self.capture(files.into_iter().filter(|path| !disk.is_unreadable(path)))?;
        files.retain(|_, entry| fit(&entry.blob));
        if !files.is_empty() {
            let visible: HashSet<_> = tracker.visible.git.index_entries()?.into_values().map(|it| it.blob).collect();
            files.retain(|_, entry| !visible.contains(&entry.blob));
        }
        Ok(files.into_keys().collect())
    }
}
