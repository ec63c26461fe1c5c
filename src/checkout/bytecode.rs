//! Removes Python's compiled copies of files that have changed.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

pub const BYTECODE_FOLDER: &str = "__pycache__";

/// Removes the `.pyc` files of these sources. Python would reuse a stale one if its source changed within the same
/// second and kept its size.
pub fn drop_bytecode(sources: impl IntoIterator<Item = PathBuf>) {
    let mut modules_by_folder = HashMap::<PathBuf, HashSet<OsString>>::new();
    for source in sources {
        if source.extension().is_some_and(|extension| extension == "py")
            && let (Some(folder), Some(module)) = (source.parent(), source.file_prefix())
        {
            modules_by_folder.entry(folder.into()).or_default().insert(module.into());
        }
    }
    for (folder, modules) in modules_by_folder {
        if let Some(cache_root) = std::env::var_os("PYTHONPYCACHEPREFIX") {
            let mirrored: PathBuf = folder.components().filter(|part| matches!(part, Component::Normal(_))).collect();
            remove_compiled(&Path::new(&cache_root).join(mirrored), &modules);
        }
        remove_compiled(&folder.join(BYTECODE_FOLDER), &modules);
    }
}

/// Removes the `.pyc` files of `modules` from `cache`, and `cache` itself if it is then empty.
fn remove_compiled(cache: &Path, modules: &HashSet<OsString>) {
    let Ok(files) = fs::read_dir(cache) else { return };
    for file in files.flatten() {
        let path = file.path();
        let is_compiled = path.extension().is_some_and(|extension| extension == "pyc");
        if is_compiled && path.file_prefix().is_some_and(|module| modules.contains(module)) {
            let _ = fs::remove_file(path);
        }
    }
    let _ = fs::remove_dir(cache);
}
