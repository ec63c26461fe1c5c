//! Which files make up the project. The user's own repository is asked, so that its ignore rules apply.

use std::path::Path;

use anyhow::Result;

use super::disk::TEMPORARY;
use crate::snapshots::{TreePath, WorkTree};

/// Left out even where no ignore rule says so, unless they are tracked.
pub const CACHES: [&str; 22] = [
    ".daveloop",
    TEMPORARY,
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
    "etch-reports",
];

/// A folder that holds one of these is a cache or an environment, whatever it is called.
const CACHE_MARKERS: [&[u8]; 3] = [b"CACHEDIR.TAG", b"pyvenv.cfg", b".rustc_info.json"];

#[derive(Default)]
pub struct Listing {
    pub tracked: Vec<TreePath>,
    pub untracked: Vec<TreePath>,
    /// Files, and whole folders.
    pub ignored: Vec<TreePath>,
}

impl Listing {
    /// Submodules and nested repositories are listed too, each by its own rules.
    pub fn of(work_tree: &WorkTree, root: &Path) -> Result<Self> {
        let mut listing = Self::default();
        listing.add(work_tree, root, &TreePath::ROOT)?;
        listing.set_caches_aside();
        Ok(listing)
    }

    /// `work_tree` is at `folder`, below `root`.
    fn add(&mut self, work_tree: &WorkTree, root: &Path, folder: &TreePath) -> Result<()> {
        let mut rules = CACHES.to_vec();
        let builds_in_target = ["Cargo.toml", "pom.xml"].iter().any(|name| folder.under(root).join(name).exists());
        if builds_in_target {
            rules.push("/target/");
        }
        let (found, ignored) = side_by_side(|| work_tree.files(&rules), || work_tree.ignored(&rules));
        let found = found?;
        self.tracked.extend(found.tracked.iter().map(|path| folder.join(path)));
        self.untracked.extend(found.untracked.iter().map(|path| folder.join(path)));
        self.ignored.extend(ignored?.iter().map(|path| folder.join(path)));

        for nested in found.untracked_repositories.iter().chain(&found.submodules) {
            let nested = folder.join(nested);
            if !nested.is_repository(root) {
                continue;
            }
            // One that git cannot read is treated as an ignored folder rather than ending the run.
            if self.add(&WorkTree::at(&nested.under(root)), root, &nested).is_err() {
                self.ignored.push(nested);
            }
        }
        Ok(())
    }

    /// Treats these untracked files as ignored, whatever the rules say now.
    pub fn hide(&mut self, is_secret: impl Fn(&TreePath) -> bool) {
        self.ignored.extend(self.untracked.extract_if(.., |path| is_secret(path)));
    }

    /// Treats the folders that are marked as caches as ignored, and drops daveloop's logs.
    fn set_caches_aside(&mut self) {
        let markers = self.untracked.iter().filter(|path| CACHE_MARKERS.contains(&path.name()));
        let caches: Vec<_> = markers.filter_map(|marker| marker.folders().last()).map(TreePath::from_bytes).collect();
        let stays = |path: &TreePath| !is_log(path.name()) && !caches.iter().any(|cache| path.is_in(cache));
        self.untracked.retain(stays);
        self.ignored.retain(stays);
        self.ignored.extend(caches);
    }
}

/// One of daveloop's own, which `--log-dir` can put anywhere: `YYYYMMDD_HHMMSS`, and then what it is.
fn is_log(name: &[u8]) -> bool {
    const KINDS: [&str; 5] = ["_iteration_", "_stream.jsonl", "_summary.", "_report.txt", ".patch"];
    let Some((id, rest)) = name.split_at_checked(15) else { return false };
    let is_id = id[..8].iter().all(u8::is_ascii_digit) && id[8] == b'_' && id[9..].iter().all(u8::is_ascii_digit);
    is_id && KINDS.iter().any(|kind| memchr::memmem::find(rest, kind.as_bytes()).is_some())
}

/// Runs two pieces of work at once, and returns the result of each.
pub fn side_by_side<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let thread = scope.spawn(first);
        let second_result = second();
        match thread.join() {
            Ok(first_result) => (first_result, second_result),
            Err(panic) => std::panic::resume_unwind(panic),
        }
    })
}
