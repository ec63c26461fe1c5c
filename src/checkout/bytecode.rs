//! Removes Python's compiled copies of a file that has changed.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// Python trusts a `.pyc` whose source has the same size and was written in the same second.
pub fn drop_bytecode(source: &Path) {
    if source.extension().is_none_or(|extension| extension != "py") {
        return;
    }
    let Some(folder) = source.parent() else { return };
    let Some(module) = source.file_stem() else { return };
    let prefix = format!("{}.", module.display());
    if let Some(cache_root) = std::env::var_os("PYTHONPYCACHEPREFIX") {
        let mirrored: PathBuf = folder.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        remove_compiled(&Path::new(&cache_root).join(mirrored), &prefix);
    }
    remove_compiled(&folder.join("__pycache__"), &prefix);
}

/// Also removes `cache`, if that leaves it empty.
fn remove_compiled(cache: &Path, prefix: &str) {
    let Ok(files) = fs::read_dir(cache) else { return };
    for file in files.flatten() {
        if file.file_name().to_str().is_some_and(|name| name.starts_with(prefix) && name.ends_with(".pyc")) {
            let _ = fs::remove_file(file.path());
        }
    }
    let _ = fs::remove_dir(cache);
}
