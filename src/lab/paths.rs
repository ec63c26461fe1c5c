//! Helpers for temporary folders, and for paths written as text in a command line or a tree.

use anyhow::{Context, Result};
use tempfile::TempDir;

/// The last component of `path`. Both `/` and `\` are separators, since a command may have been written for Windows.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The names of the folders above a file in a tree, outermost first.
pub fn folders_of(path: &str) -> Vec<&str> {
    path.rsplit_once('/').map_or(Vec::new(), |(folders, _)| folders.split('/').collect())
}

pub fn temporary_folder() -> Result<TempDir> {
    tempfile::tempdir().context("cannot create a temporary folder; check TMPDIR and free space")
}
