//! Paths as text, the way that they stand in a command line or a tree, and temporary folders.

use anyhow::{Context, Result};
use tempfile::TempDir;

/// The last part of `path`. Either kind of slash divides it, since a command may have been written for Windows.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

pub fn temporary_folder() -> Result<TempDir> {
    tempfile::tempdir().context("cannot create a temporary folder; check TMPDIR and free space")
}
