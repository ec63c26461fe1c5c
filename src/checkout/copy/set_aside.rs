//! Takes files out of a copy for a moment.
//!
//! They are only renamed, which is far quicker than a swap. No record is needed: after a crash, the copy goes anyway.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::PrivateCopy;
use crate::snapshots::TreePath;

impl PrivateCopy {
    /// Does `work` while the copy lacks these files.
    pub async fn without<T>(&self, paths: &[TreePath], work: impl Future<Output = T>) -> Result<T> {
        let shelf = self.site.join("aside");
        fs::create_dir_all(&shelf).context("cannot write to the private copy")?;
        let mut moved: Vec<(PathBuf, PathBuf)> = Vec::new();
        for (number, path) in paths.iter().enumerate() {
            let (place, aside) = (path.under(&self.place.path), shelf.join(number.to_string()));
            // A file in a read-only folder stays, and the test is the weaker for it.
            if fs::rename(&place, &aside).is_ok() {
                moved.push((place, aside));
            }
        }
        let outcome = work.await;
        for (place, aside) in moved {
            if fs::rename(&aside, &place).is_ok() {
                continue;
            }
            // The work has removed the file's folder, or made one in its place.
            let _ = fs::remove_dir_all(&place);
            let put_back =
                fs::create_dir_all(place.parent().unwrap_or(&place)).and_then(|()| fs::rename(aside, &place));
            put_back.with_context(|| format!("cannot put {} back", place.display()))?;
        }
        Ok(outcome)
    }
}
