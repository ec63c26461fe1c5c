//! Merges a run's changes into an index, keeping everything else that the index holds.

use std::fs;

use anyhow::{Context, Result, bail};

use super::Committer;
use crate::snapshots::change::{Change, Entry};
use crate::snapshots::index::Index;
use crate::snapshots::merge3::Sides;

enum Resolution {
    /// The merged version. `None` means that the file does not exist.
    Merged(Option<Entry>),
    Conflict,
}

impl Committer<'_> {
    /// Merges `changes` with the contents of `index`, and returns the changes to make to the index. Changes that it
    /// already has are left out.
    pub(super) fn merged_into(&self, index: &Index, changes: &[Change]) -> Result<Vec<Change>> {
        let mut merged = Vec::new();
        if changes.is_empty() {
            return Ok(merged);
        }
        let mut files = index.files()?;
        for change in changes {
            let current = files.remove(&change.path);
            match self.merge(Sides { base: &change.from, ours: &current, theirs: &change.to })? {
                Resolution::Merged(entry) if entry == current => {}
                Resolution::Merged(entry) => merged.push(Change { from: current, to: entry, ..change.clone() }),
                Resolution::Conflict => bail!("the change to {} overlaps your uncommitted work", change.path),
            }
        }
        Ok(merged)
    }

    /// Runs git's three-way merge on versions that are stored in the user's repository.
    fn merge(&self, sides: Sides<&Option<Entry>>) -> Result<Resolution> {
        if let Some(version) = sides.uncontested() {
            return Ok(Resolution::Merged(version.clone()));
        }
        let Some(files) = sides.regular_files() else { return Ok(Resolution::Conflict) };
        let folder = self.snapshots.scratch_folder()?;
        let mut merge = self.snapshots.git.command(["merge-file", "--stdout"]);
        for (name, entry) in [("ours", files.ours), ("base", files.base), ("theirs", files.theirs)] {
            let file = folder.path().join(name);
            fs::write(&file, self.git.read_blob(entry)?)?;
            merge = merge.arg(file);
        }
        let merged = merge.output(&[]).context("cannot run git")?;
        if !merged.status.success() {
            return Ok(Resolution::Conflict);
        }
        let blob = self.git.write_blob(&merged.stdout, None)?;
        Ok(Resolution::Merged(Some(Entry { mode: files.merged_mode(), blob })))
    }
}
