//! Which files make up the project. The user's own repository is asked, so that its ignore rules apply.

use std::path::Path;

use anyhow::Result;

use super::TreePath;
use super::git::{Git, records, tabbed};

/// Left out even where no ignore rule says so, unless they are tracked.
pub const CACHES: [&str; 22] = [
    ".daveloop",
    super::write::TEMPORARY,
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
    /// Files, and whole folders with a closing `/`.
    pub ignored: Vec<TreePath>,
}

impl Listing {
    /// `git` is the user's repository, or for a plain folder the private one with an empty index.
    pub fn of(git: &Git, root: &Path) -> Result<Self> {
        let mut listing = Self::default();
        listing.add(git, root, b"")?;
        listing.set_caches_aside();
        Ok(listing)
    }

    fn add(&mut self, git: &Git, root: &Path, prefix: &[u8]) -> Result<()> {
        let folder = TreePath(prefix.into()).under(root);
        let builds_in_target = ["Cargo.toml", "pom.xml"].iter().any(|name| folder.join(name).exists());
        let excluded = CACHES.iter().copied().chain(builds_in_target.then_some("/target/"));
        let common: Vec<_> = excluded.flat_map(|pattern| ["-x", pattern]).collect();
        let list = |flags: &[&str]| {
            git.run([&["ls-files", "-z", "--others", "--exclude-standard"], flags, &common].concat(), &[])
        };
        let (files, ignored) = both(|| list(&["-t", "--stage"]), || list(&["--ignored", "--directory"]));
        let full = |path: &[u8]| TreePath([prefix, path].concat());

        let mut nested = Vec::new();
        for record in records(&files?) {
            match (record.strip_prefix(b"? "), tabbed(record)) {
                (Some(path), _) if path.ends_with(b"/") => nested.push(full(path)),
                (Some(path), _) => self.untracked.push(full(path)),
                (None, Some((fields, path))) if fields.contains(" 160000 ") => {
                    nested.push(full(&[path, b"/"].concat()))
                }
                (None, Some((_, path))) => self.tracked.push(full(path)),
                (None, None) => {}
            }
        }
        // git also names a folder that merely has nothing but ignored files in it, just before those files.
        let ignored = ignored?;
        let mut ignored = records(&ignored).peekable();
        while let Some(path) = ignored.next() {
            if !(path.ends_with(b"/") && ignored.peek().is_some_and(|next| next.starts_with(path))) {
                self.ignored.push(full(path));
            }
        }
        for repository in nested.iter().filter(|path| path.under(root).join(".git").exists()) {
            // One that git cannot read is treated as an ignored folder rather than ending the run.
            if self.add(&Git::user(&repository.under(root)), root, &repository.0).is_err() {
                self.ignored.push(repository.clone());
            }
        }
        Ok(())
    }

    /// Treats these untracked files as ignored, whatever the rules say now.
    pub fn hide(&mut self, is_secret: impl Fn(&TreePath) -> bool) {
        self.ignored.extend(self.untracked.extract_if(.., |path| is_secret(path)));
    }

    fn set_caches_aside(&mut self) {
        let marked = self.untracked.iter().filter(|path| CACHE_MARKERS.contains(&path.name()));
        let caches: Vec<_> = marked.filter_map(|path| Some(TreePath(path.folders().last()?.into()))).collect();
        let outside =
            |path: &TreePath| !is_log(path.name()) && !caches.iter().any(|cache| path.0.starts_with(&cache.0));
        self.untracked.retain(outside);
        self.ignored.retain(outside);
        self.ignored.extend(caches);
    }
}

/// One of daveloop's own, which `--log-dir` can put anywhere: `YYYYMMDD_HHMMSS`, and then what it is.
fn is_log(name: &[u8]) -> bool {
    let Some((id, rest)) = name.split_at_checked(15) else { return false };
    let is_id = id.iter().enumerate().all(|(at, byte)| if at == 8 { *byte == b'_' } else { byte.is_ascii_digit() });
    let kinds = ["_iteration_", "_stream.jsonl", "_summary.", "_report.txt", ".patch"];
    is_id && kinds.iter().any(|kind| memchr::memmem::find(rest, kind.as_bytes()).is_some())
}

/// Runs two pieces of work side by side.
pub fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}
