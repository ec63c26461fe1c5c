//! Finds new files that are moved or copied ignored files. They are still the user's, and may hold secrets.

use std::collections::HashSet;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;

use super::Checkout;
use super::listing::ProjectListing;
use super::tracker::{MAX_IGNORED_FILE_BYTES, MAX_UNTRACKED_FILE_BYTES, Tracker};
use crate::snapshots::{Entry, Files, TreePath};

impl Checkout {
    /// New files that are a moved ignored file with a backup, or a copy of `.env`.
    pub(super) fn moved_backups(&self, tracker: &Tracker, listing: &ProjectListing) -> Result<Vec<TreePath>> {
        let mut disk = self.disk();
        let mut new = new_untracked(tracker, listing);
        new.retain(|path| disk.size(path).is_some_and(|size| (1..=MAX_IGNORED_FILE_BYTES).contains(&size)));
        let mut may_be_source = |path: &TreePath| path.is_dotenv() || !disk.has(path);
        if new.is_empty() || !tracker.ignored.known().iter().any(&mut may_be_source) {
            return Ok(Vec::new());
        }
        let mut sources = tracker.ignored.files()?;
        sources.retain(|path, _| may_be_source(path));
        let source_contents = contents_of(&sources);

        let mut copies = self.capture_readable(new)?;
        copies.retain(|_, entry| source_contents.contains(entry.contents_id()));
        unless_visible(tracker, copies)
    }

    /// New files that may be a moved excluded file with no backup, such as a database. `undo` would delete the only
    /// copy. A move preserves the modification time, so such files are older than the run.
    pub(super) fn moved_without_backup(&self, tracker: &Tracker, listing: &ProjectListing) -> Result<Vec<TreePath>> {
        let Some(work_began) = modified(&self.exclusion_file()) else { return Ok(Vec::new()) };
        let mut disk = self.disk();
        let mut old = new_untracked(tracker, listing);
        old.retain(|path| modified(&path.under(&self.root)).is_some_and(|saved| saved < work_began));
        old.retain(|path| disk.size(path).is_some_and(|size| size <= MAX_UNTRACKED_FILE_BYTES));
        if old.is_empty() || !tracker.excluded.iter().any(|path| self.may_have_moved(path)) {
            return Ok(Vec::new());
        }
        unless_visible(tracker, self.capture_readable(old)?)
    }

    fn may_have_moved(&self, excluded: &TreePath) -> bool {
        // daveloop itself removes stale bytecode.
        let is_bytecode = excluded.as_bytes().ends_with(b"__pycache__/");
        !is_bytecode && excluded.under(&self.root).symlink_metadata().is_err()
    }

    fn capture_readable(&self, paths: Vec<&TreePath>) -> Result<Files> {
        let mut disk = self.disk();
        self.capture(paths.into_iter().filter(|path| !disk.is_unreadable(path)))
    }
}

fn new_untracked<'a>(tracker: &Tracker, listing: &'a ProjectListing) -> Vec<&'a TreePath> {
    listing.untracked.iter().filter(|path| tracker.is_new(path)).collect()
}

/// The `files` whose contents differ from those of every visible file.
fn unless_visible(tracker: &Tracker, mut files: Files) -> Result<Vec<TreePath>> {
    if !files.is_empty() {
        let visible = tracker.visible.files()?;
        let visible_contents = contents_of(&visible);
        files.retain(|_, entry| !visible_contents.contains(entry.contents_id()));
    }
    Ok(files.into_keys().collect())
}

fn contents_of(files: &Files) -> HashSet<&str> {
    files.values().map(Entry::contents_id).collect()
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok()?.modified().ok()
}
