//! Questions to the user's own git about a work tree and its commits. Nothing here writes to the repository.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::git::{Git, records, tabbed};
use super::{Entry, Mode, Repository, TreePath};

const SUBMODULE_MODE: &str = "160000";

/// The top folder of a repository, a submodule or a nested repository, as the user's git sees it.
pub struct WorkTree {
    git: Git,
}

/// What a commit holds. The ids are those of the user's repository, not of the store.
#[derive(Default)]
pub struct Committed {
    pub files: BTreeMap<TreePath, Entry>,
    /// Each submodule's folder, with a closing `/`, and the commit that is recorded for it.
    pub submodules: BTreeMap<TreePath, String>,
}

/// What git finds in a work tree. Folders have a closing `/`.
#[derive(Default)]
pub struct Found {
    pub tracked: Vec<TreePath>,
    /// Those of `tracked` that git does not look for on disk, as in a sparse checkout.
    pub skipped: Vec<TreePath>,
    pub untracked: Vec<TreePath>,
    pub submodules: Vec<TreePath>,
    pub untracked_repositories: Vec<TreePath>,
}

impl WorkTree {
    pub fn at(root: &Path) -> Self {
        Self { git: Git::user(root) }
    }

    /// Everything that is not ignored.
    pub fn files(&self) -> Result<Found> {
        let output = self.git.run(["ls-files", "-z", "--others", "--exclude-standard", "-t", "--stage"], &[])?;
        let mut found = Found::default();
        for record in records(&output) {
            if let Some(path) = record.strip_prefix(b"? ") {
                if path.ends_with(b"/") {
                    found.untracked_repositories.push(TreePath(path.into()));
                } else {
                    found.untracked.push(TreePath(path.into()));
                }
            } else if let Some((fields, path)) = tabbed(record) {
                if fields.split(' ').nth(1) == Some(SUBMODULE_MODE) {
                    found.submodules.push(TreePath([path, b"/"].concat()));
                    continue;
                }
                if fields.starts_with("S ") {
                    found.skipped.push(TreePath(path.into()));
                }
                found.tracked.push(TreePath(path.into()));
            }
        }
        Ok(found)
    }

    /// The full id of the commit that `revision` names, if it names one. It may be any text.
    pub fn commit_named(&self, revision: &str) -> Option<String> {
        let resolve = |name: &str| self.git.text(["rev-parse", "--verify", "--quiet", "--end-of-options", name]).ok();
        // In two steps, since a suffix would become part of a search such as `:/message`.
        let object = resolve(revision)?;
        // git also answers for `^main`, which is no commit but the lack of one.
        if !object.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        resolve(&format!("{object}^{{commit}}"))
    }

    pub fn committed(&self, commit: &str) -> Result<Committed> {
        self.list_commit(&["-r"], commit, None)
    }

    fn list_commit(&self, flags: &[&str], commit: &str, only: Option<&TreePath>) -> Result<Committed> {
        let mut args = Vec::from(["--literal-pathspecs", "ls-tree", "-z"].map(OsString::from));
        args.extend(flags.iter().chain(&["--", commit]).map(OsString::from));
        if let Some(path) = only {
            args.push(path.as_argument());
        }
        let mut committed = Committed::default();
        for (fields, path) in records(&self.git.run(args, &[])?).filter_map(tabbed) {
            let [mode, _kind, id] = fields.split(' ').collect::<Vec<_>>()[..] else { continue };
            if mode == SUBMODULE_MODE {
                committed.submodules.insert(TreePath([path, b"/"].concat()), id.into());
            } else if let Some(entry) = Entry::parse(mode, id) {
                committed.files.insert(TreePath(path.into()), entry);
            }
        }
        Ok(committed)
    }

    /// The paths that may differ from `commit`, each with the mode that git takes it to have, if it is still tracked.
    /// A file that was only touched is among them.
    pub fn touched_since(&self, commit: &str) -> Result<BTreeMap<TreePath, Option<Mode>>> {
        // Not `git diff`, which rewrites the index.
        let args = ["diff-index", "-z", "--raw", "--no-renames", "--ignore-submodules=all", commit, "--"];
        let changes = super::objects::parse_changes(&self.git.run(args, &[])?);
        Ok(changes.into_iter().map(|change| (change.path, change.to.map(|entry| entry.mode))).collect())
    }

    /// The id that each of these regular files would get if it were added, after line-end and other filters.
    pub fn ids_if_added(&self, paths: &[&TreePath]) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let input: String = paths.iter().map(|path| quoted(path) + "\n").collect();
        let ids = self.git.run(["hash-object", "--stdin-paths"], input.as_bytes())?;
        Ok(String::from_utf8_lossy(&ids).lines().map(String::from).collect())
    }

    /// The bytes that a checkout of `commit` would write for `entry`, which is its file at `path`.
    pub fn checked_out(&self, commit: &str, path: &TreePath, entry: &Entry) -> Result<Vec<u8>> {
        if entry.mode == Mode::Link {
            return self.git.blob(entry);
        }
        let mut as_path = OsString::from("--path=");
        as_path.push(path.as_argument());
        let args = ["cat-file".into(), "--filters".into(), as_path, OsString::from(&entry.blob)];
        self.git.with_attributes_of(commit).run(args, &[]).with_context(|| format!("cannot read {path} at {commit}"))
    }
}

/// A path in the quoted form that git reads where it takes one a line.
fn quoted(path: &TreePath) -> String {
    let mut quoted = String::from('"');
    for byte in &path.0 {
        if byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\') {
            quoted.push(char::from(*byte));
        } else {
            quoted.push_str(&format!("\\{byte:03o}"));
        }
    }
    quoted + "\""
}

impl Repository {
    /// The full id of the last commit that `revision` and HEAD have in common.
    pub fn merge_base(&self, revision: &str) -> Result<String> {
        let Some(head) = self.head() else {
            bail!("this repository has no commit yet, so there is nothing to compare with {revision}; commit first");
        };
        let Some(commit) = WorkTree::at(&self.root).commit_named(revision) else {
            let remedy = if self.is_shallow() {
                "fetch it, or run `git fetch --unshallow`, since this is a shallow clone"
            } else {
                "fetch it with `git fetch`"
            };
            bail!("unknown revision: {revision}; check the name, or {remedy}");
        };
        if let Ok(base) = self.git().text(["merge-base", &commit, &head]) {
            return Ok(base);
        }
        ensure!(
            !self.is_shallow(),
            "{revision} and HEAD have no history in common in this shallow clone; run `git fetch --unshallow`"
        );
        bail!("{revision} and HEAD have no history in common; name a revision that this branch was started from")
    }

    /// The file as a checkout of `commit` would have it; for a link, its target. `None` if the commit has no such file.
    pub fn file_at(&self, commit: &str, path: &TreePath) -> Result<Option<Vec<u8>>> {
        let work_tree = WorkTree::at(&self.root);
        let committed = work_tree.list_commit(&[], commit, Some(path))?;
        let Some(entry) = committed.files.get(path) else { return Ok(None) };
        Ok(Some(work_tree.checked_out(commit, path, entry)?))
    }

    fn is_shallow(&self) -> bool {
        self.git().text(["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
    }
}
