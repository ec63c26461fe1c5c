//! Removes Python's compiled copies of files that have changed.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

pub const BYTECODE_FOLDER: &str = "__pycache__";
/// Where the Python of Apple's developer tools keeps all bytecode, below the home folder. No variable says so.
const APPLE_CACHE: &str = "Library/Caches/com.apple.python";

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
    // Each of these has a tree of folders that mirrors the paths of the sources.
    let central_caches =
        [env::var_os("PYTHONPYCACHEPREFIX").map(PathBuf::from), env::home_dir().map(|home| home.join(APPLE_CACHE))];
    for (folder, modules) in modules_by_folder {
        let mirrored: PathBuf = folder.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        for cache in central_caches.iter().flatten() {
            remove_compiled(&cache.join(&mirrored), &modules);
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
