//! Updates a run's paths after its project has moved. A run belongs to the project that holds its records.

use std::path::{Path, PathBuf};

use super::logs;
use crate::model::header::Header;

/// Rewrites the paths in `header` to point into the tree at `root`, in case the project has been moved or copied.
pub fn update_paths(header: &mut Header, root: &Path) {
    let old_root = header.root.clone().unwrap_or_else(|| likely_root(&header.dir, root));
    header.root = Some(root.into());
    if old_root == root {
        return;
    }
    let moved = |path: &Path| Some(root.join(path.strip_prefix(&old_root).ok()?).components().collect::<PathBuf>());
    header.dir = moved(&header.dir).unwrap_or_else(|| root.into());
    let is_inside = header.log_dir.starts_with(&old_root) && !header.log_dir.iter().any(|part| part == "..");
    if !is_inside && old_root.exists() {
        // This project is a copy, and the logs in a folder outside it are the original's.
        header.log_dir = logs::default_dir(&header.dir);
    } else if let Some(log_dir) = moved(&header.log_dir) {
        header.log_dir = log_dir;
    }
}

/// Guesses the old root for a journal that records only `dir`. It is the highest ancestor of `dir` for which the rest
/// of the path also exists under `root`.
fn likely_root(dir: &Path, root: &Path) -> PathBuf {
    if dir.starts_with(root) {
        return root.into();
    }
    let leads_to_a_folder = |top: &&Path| dir.strip_prefix(top).is_ok_and(|below| root.join(below).is_dir());
    dir.ancestors().filter(leads_to_a_folder).last().unwrap_or(dir).into()
}
