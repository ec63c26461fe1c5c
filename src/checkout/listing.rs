//! Lists the project's files. It asks the user's own repository, so that the user's ignore rules apply.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::disk::{Disk, TEMP_FILE_NAME};
use crate::snapshots::{TreePath, WorkTree};

/// Patterns that are ignored even without an ignore rule, unless the files are tracked.
pub const CACHES: [&str; 21] = [
    ".daveloop",
    TEMP_FILE_NAME,
    "__pycache__",
    "*.pyc",
    "*.egg-info",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".coverage",
    ".tox",
    ".nox",
    ".venv",
    "node_modules",
    ".nyc_output",
    ".gradle",
    ".DS_Store",
    ".*.swp",
    ".claw",
    ".sandbox-home",
    ".sandbox-tmp",
];

/// A folder that holds one of these is a cache or an environment, whatever it is called.
const CACHE_MARKERS: [&[u8]; 3] = [b"CACHEDIR.TAG", b"pyvenv.cfg", b".rustc_info.json"];

/// What Python and its installers put at the top of a virtual environment.
const ENVIRONMENT_PARTS: [&str; 12] = [
    "pyvenv.cfg",
    "CACHEDIR.TAG",
    "bin",
    "Scripts",
    "lib",
    "Lib",
    "lib64",
    "include",
    "Include",
    "share",
    "etc",
    "man",
];

#[derive(Default)]
pub struct ProjectListing {
    pub tracked: Vec<TreePath>,
    pub untracked: Vec<TreePath>,
    /// Files, and whole folders.
    pub ignored: Vec<TreePath>,
    /// Folders whose files could not be listed.
    pub unreadable: Vec<TreePath>,
}

impl ProjectListing {
    /// Lists the files below `root`. Submodules and nested repositories are included, each with its own ignore rules.
    pub fn of(work_tree: &WorkTree, root: &Path) -> Result<Self> {
        let mut listing = Self::default();
        listing.add(work_tree, root, &TreePath::ROOT)?;
        listing.use_case_of_disk(root);
        listing.ignore_marked_caches(root);
        listing.add_prompts(root);
        Ok(listing)
    }

    /// Adds the files of `work_tree`, which is at `folder` below `root`.
    fn add(&mut self, work_tree: &WorkTree, root: &Path, folder: &TreePath) -> Result<()> {
        let mut rules = CACHES.to_vec();
        let builds_in_target = ["Cargo.toml", "pom.xml"].iter().any(|name| folder.under(root).join(name).exists());
        if builds_in_target {
            rules.push("/target/");
        }
        let (found, ignored) = in_parallel(|| work_tree.files(&rules), || work_tree.ignored(&rules));
        let found = found?;
        self.tracked.extend(found.tracked.iter().map(|path| folder.join(path)));
        self.untracked.extend(found.untracked.iter().map(|path| folder.join(path)));
        self.unreadable.extend(found.unreadable.iter().map(|path| folder.join(path)));
        self.ignored.extend(ignored?.iter().map(|path| folder.join(path)));

        for nested in found.untracked_repositories.iter().chain(&found.submodules) {
            let nested = folder.join(nested);
            if !nested.is_repository(root) {
                continue;
            }
            // A repository that git cannot read is treated as an ignored folder, so that it does not end the run.
            if self.add(&WorkTree::at(&nested.under(root)), root, &nested).is_err() {
                self.ignored.push(nested);
            }
        }
        Ok(())
    }

    /// Where the file system ignores case, git goes on listing a tracked file by its old name after a rename.
    fn use_case_of_disk(&mut self, root: &Path) {
        let mut disk = Disk::new(root);
        for path in &mut self.tracked {
            if let Some(renamed) = disk.in_other_case(path) {
                *path = renamed;
            }
        }
    }

    /// Treats the matching untracked files as ignored, whatever the current ignore rules say.
    pub fn treat_as_ignored(&mut self, is_secret: impl Fn(&TreePath) -> bool) {
        self.ignored.extend(self.untracked.extract_if(.., |path| is_secret(path)));
    }

    /// Removes daveloop's own files from the listing, unless they are tracked.
    pub fn drop_own(&mut self, is_own: impl Fn(&TreePath) -> bool) {
        self.untracked.retain(|path| !is_own(path));
        self.ignored.retain(|path| !is_own(path));
    }

    /// Lists the user's prompts in `.daveloop/prompts/` as untracked. The rest of `.daveloop/` stays ignored.
    fn add_prompts(&mut self, root: &Path) {
        for folder in self.ignored.iter().filter(|path| path.folder_name() == Some(b".daveloop")) {
            let prompts = folder.join(&TreePath::from_bytes(b"prompts/"));
            for file in fs::read_dir(prompts.under(root)).into_iter().flatten().flatten() {
                self.untracked.push(prompts.join(&TreePath::new(file.file_name().as_ref())));
            }
        }
    }

    /// Treats the folders that are marked as caches as ignored.
    fn ignore_marked_caches(&mut self, root: &Path) {
        let mut caches = Vec::new();
        for marker in self.untracked.iter().filter(|path| CACHE_MARKERS.contains(&path.name())) {
            let Some(folder) = marker.folders().last().map(TreePath::from_bytes) else { continue };
            if is_cache(&folder, root) {
                caches.push(folder);
            } else {
                let parts = ENVIRONMENT_PARTS.iter().map(|part| folder.join(&TreePath::from_bytes(part.as_bytes())));
                let existing =
                    parts.filter_map(|part| Some((part.under(root).symlink_metadata().ok()?.is_dir(), part)));
                caches.extend(existing.map(|(is_folder, part)| if is_folder { part.as_folder() } else { part }));
            }
        }
        let is_part_of = |path: &TreePath, cache: &TreePath| path == cache || (cache.is_folder() && path.is_in(cache));
        let stays = |path: &TreePath| !caches.iter().any(|cache| is_part_of(path, cache));
        self.untracked.retain(stays);
        self.ignored.retain(stays);
        self.ignored.extend(caches);
    }
}

/// Whether an ignored file or folder is a cache that tools can regenerate.
pub fn is_cache(path: &TreePath, root: &Path) -> bool {
    let name = String::from_utf8_lossy(path.folder_name().unwrap_or(path.name()));
    let has_the_name = CACHES.iter().any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == *pattern,
    });
    let is_marked = |marker: &&[u8]| path.join(&TreePath::from_bytes(marker)).under(root).exists();
    has_the_name
        || (path.is_folder() && CACHE_MARKERS.iter().any(is_marked) && !mixes_environment_and_source(path, root))
}

/// Whether a folder holds a virtual environment and other files too, as after `python -m venv .` in a source folder.
fn mixes_environment_and_source(folder: &TreePath, root: &Path) -> bool {
    let folder = folder.under(root);
    let is_foreign = |entry: fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        !name.starts_with('.') && !ENVIRONMENT_PARTS.contains(&name.as_str())
    };
    folder.join("pyvenv.cfg").exists() && fs::read_dir(folder).is_ok_and(|entries| entries.flatten().any(is_foreign))
}

/// Runs two closures in parallel, and returns both results.
pub fn in_parallel<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let thread = scope.spawn(first);
        let second_result = second();
        match thread.join() {
            Ok(first_result) => (first_result, second_result),
            Err(panic) => std::panic::resume_unwind(panic),
        }
    })
}
