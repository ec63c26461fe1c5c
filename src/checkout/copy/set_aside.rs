//! Temporarily removes files from a copy.
//!
//! They are only renamed, which is much faster than a swap. No record is needed, because the copy is deleted after a
//! crash anyway.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::PrivateCopy;
use crate::snapshots::TreePath;

impl PrivateCopy {
    /// Runs `work` with these files removed from the copy.
    pub async fn without<T>(&self, paths: &[TreePath], work: impl Future<Output = T>) -> Result<T> {
        let aside_folder = self.copy_folder.join("aside");
        fs::create_dir_all(&aside_folder).context("cannot write to the private copy")?;
        let mut moved: Vec<(PathBuf, PathBuf)> = Vec::new();
        for (number, path) in paths.iter().enumerate() {
            let (place, aside) = (path.under(&self.place.path), aside_folder.join(number.to_string()));
            // A file in a read-only folder cannot be moved. It stays, which makes the test weaker.
            if fs::rename(&place, &aside).is_ok() {
                moved.push((place, aside));
            }
        }
        let outcome = work.await;
        for (place, aside) in moved {
            if fs::rename(&aside, &place).is_ok() {
                continue;
            }
            // The work has removed the file's folder, or created a folder at the file's path.
            let _ = fs::remove_dir_all(&place);
            let put_back =
                fs::create_dir_all(place.parent().unwrap_or(&place)).and_then(|()| fs::rename(aside, &place));
            put_back.with_context(|| format!("cannot put {} back", place.display()))?;
        }
        Ok(outcome)
    }
}
