//! Checkouts for benchmark tasks, and the hidden tests that grade them.

use std::fs;
use std::path::{Component, Path};

use anyhow::{Context, Result};

use super::bytecode::drop_bytecode;
use crate::snapshots::clones;
pub use crate::snapshots::clones::{apply, create, fill_cache};

const DATA_EXTENSIONS: [&str; 17] = [
    "json", "png", "csv", "txt", "md", "jpg", "jpeg", "pkl", "yml", "yaml", "toml", "rst", "xml", "html", "svg", "ini",
    "cfg",
];

/// Applies the hidden tests as the official harness does: the files they touch are first reset to `commit`. Returns the
/// test files that can be run.
pub fn apply_tests(dir: &Path, commit: &str, patch: &str) -> Result<Vec<String>> {
    if patch.trim().is_empty() {
        return Ok(Vec::new());
    }
    let patch = format!("{}\n", patch.trim_end_matches('\n'));
    let mut files = clones::patched_paths(dir, &patch)?;
    for path in &files {
        if stays_inside(path) && clones::restore(dir, commit, path).is_err() {
            let _ = fs::remove_file(dir.join(path));
        }
        drop_bytecode([dir.join(path)]);
    }
    apply(dir, &patch).context("cannot apply test_patch")?;
    // A runner that is given a deleted file, or a data file, runs nothing.
    files.retain(|path| is_code(path) && dir.join(path).is_file());
    Ok(files)
}

fn stays_inside(path: &str) -> bool {
    Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

fn is_code(path: &str) -> bool {
    Path::new(path).extension().is_some_and(|extension| !DATA_EXTENSIONS.iter().any(|data| extension == *data))
}
