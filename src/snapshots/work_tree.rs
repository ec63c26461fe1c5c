//! Queries about a work tree and its commits, using the user's git configuration. Nothing here writes to the
//! repository.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::Path;
use std::process::Output;

use anyhow::{Context, Result};

use super::change::{Change, Entry, Files, Mode};
use super::formats::{self, PlumbingRow, records};
use super::git::Git;
use super::path::TreePath;
use crate::model::ids::CommitId;

const SUBMODULE_MODE: &str = "160000";

/// The top folder of a repository, a submodule or a nested repository, as the user's git sees it.
pub struct WorkTree {
    git: Git,
}

/// The files and submodules of a commit. The ids are those of the user's repository, not of the store.
#[derive(Default)]
pub struct CommitContents {
    pub files: Files,
    /// Each submodule's folder, and the commit that is recorded for it.
    pub submodules: BTreeMap<TreePath, CommitId>,
}

/// The paths that git lists in a work tree, apart from ignored ones.
#[derive(Default)]
pub struct WorkTreeFiles {
    pub tracked: Vec<TreePath>,
    /// The tracked files that git does not look for on disk, as in a sparse checkout.
    pub skipped: Vec<TreePath>,
    pub untracked: Vec<TreePath>,
    pub submodules: Vec<TreePath>,
    pub untracked_repositories: Vec<TreePath>,
    /// Folders that git has no permission to read.
    pub unreadable: Vec<TreePath>,
}

impl WorkTree {
    pub fn at(root: &Path) -> Self {
        Self::with_git(Git::user(root))
    }

    pub(super) fn with_git(git: Git) -> Self {
        Self { git }
    }

    /// Lists the files that are not ignored. `more_rules` are ignore rules to apply in addition to the user's.
    pub fn files(&self, more_rules: &[&str]) -> Result<WorkTreeFiles> {
        let output = self.list(&["-t", "--stage"], more_rules)?;
        let mut found =
            WorkTreeFiles { unreadable: formats::unreadable_folders(&output.stderr), ..WorkTreeFiles::default() };
        for record in records(&output.stdout) {
            if let Some(path) = record.strip_prefix(b"? ") {
                found.add_untracked(TreePath::from_bytes(path));
            } else if let Some(row) = PlumbingRow::parse(record) {
                found.add_tracked(&row);
            }
        }
        Ok(found)
    }

    /// Lists ignored files, and folders that are ignored as a whole.
    pub fn ignored(&self, more_rules: &[&str]) -> Result<Vec<TreePath>> {
        let output = self.list(&["--ignored", "--directory"], more_rules)?;
        let mut listed = formats::paths(&output.stdout).into_iter().peekable();
        let mut ignored = Vec::new();
        while let Some(path) = listed.next() {
            // git also lists a folder that is not ignored but contains only ignored files, just before those files.
            let is_mere_parent = path.is_folder() && listed.peek().is_some_and(|next| next.is_in(&path));
            if !is_mere_parent {
                ignored.push(path);
            }
        }
        Ok(ignored)
    }

    /// What `git status` lists. A new folder is named instead of its files.
    pub fn uncommitted(&self) -> Result<Vec<TreePath>> {
        let output = self.git.run(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"])?;
        // Two letters for the status, and a space, come before each path.
        Ok(records(&output).filter_map(|record| record.get(3..)).map(TreePath::from_bytes).collect())
    }

    fn list(&self, flags: &[&str], more_rules: &[&str]) -> Result<Output> {
        let mut args = [&["ls-files", "-z", "--others", "--exclude-standard"], flags].concat();
        for rule in more_rules {
            args.extend(["-x", rule]);
        }
        self.git.run_with_warnings(args)
    }

    /// The full id of the commit that `revision` names, if any. `revision` may be arbitrary text.
    pub fn commit_named(&self, revision: &str) -> Option<CommitId> {
        let resolve = |name: &str| self.git.text(["rev-parse", "--verify", "--quiet", "--end-of-options", name]).ok();
        // Resolve in two steps, because the `^{commit}` suffix would become part of a search such as `:/message`.
        let object = resolve(revision)?;
        // git also accepts `^main`, which excludes a commit instead of naming one.
        if !object.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        resolve(&format!("{object}^{{commit}}")).map(CommitId::new)
    }

    pub fn committed(&self, commit: &CommitId) -> Result<CommitContents> {
        Ok(CommitContents::parse(&self.git.run(["ls-tree", "-z", "-r", "--", commit])?))
    }

    pub(super) fn committed_file(&self, commit: &CommitId, path: &TreePath) -> Result<Option<Entry>> {
        let mut args = Vec::from(["--literal-pathspecs", "ls-tree", "-z", "--", commit].map(OsString::from));
        args.push(path.as_argument());
        Ok(CommitContents::parse(&self.git.run(args)?).files.remove(path))
    }

    /// The unfiltered contents of each path in `commit`, or `None` for a missing file. No path may contain a line
    /// break.
    pub fn committed_contents(&self, commit: &str, paths: &[TreePath]) -> Result<Vec<Option<Vec<u8>>>> {
        let names: String = paths.iter().map(|path| format!("{commit}:{path}\n")).collect();
        let output = self.git.run_with_input(["cat-file", "--batch"], names.as_bytes())?;
        let mut answers = output.as_slice();
        paths.iter().map(|_| formats::read_object(&mut answers)).collect()
    }

    /// The paths that may differ from `commit`, each with its mode according to git if it is still tracked. This
    /// includes files in which only the timestamp has changed.
    pub fn touched_since(&self, commit: &CommitId) -> Result<BTreeMap<TreePath, Option<Mode>>> {
        // `git diff` is avoided because it rewrites the index.
        let args = ["diff-index", "-z", "--raw", "--no-renames", "--ignore-submodules=all", commit, "--"];
        let changes = formats::changes(&self.git.run(args)?);
        Ok(changes.into_iter().map(|change| (change.path, change.to.map(|entry| entry.mode))).collect())
    }

    /// The id that each of these regular files would get if it were added, after line-end and other filters.
    pub fn ids_if_added(&self, paths: &[&TreePath]) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let input: String = paths.iter().map(|path| formats::path_line(path.as_bytes())).collect();
        let ids = self.git.run_with_input(["hash-object", "--stdin-paths"], input.as_bytes())?;
        Ok(String::from_utf8_lossy(&ids).lines().map(String::from).collect())
    }

    /// The bytes that a checkout of `commit` would write for `entry`, which is its file at `path`.
    pub fn checked_out(&self, commit: &CommitId, path: &TreePath, entry: &Entry) -> Result<Vec<u8>> {
        if entry.mode == Mode::Link {
            return self.git.read_blob(entry);
        }
        let args = ["cat-file".into(), "--filters".into(), "--path".into(), path.as_argument(), (&entry.blob).into()];
        self.git.with_attributes_of(commit).run(args).with_context(|| format!("cannot read {path} at {commit}"))
    }

    /// The paths that differ between two commits.
    pub fn differences(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        Ok(formats::changes(&self.git.run(["diff-tree", "-r", "-z", "--raw", "--no-renames", from, to])?))
    }

    /// The changes that `commit` makes to its parent.
    pub fn changes_in(&self, commit: &CommitId) -> Result<Vec<Change>> {
        let args = ["diff-tree", "-r", "-z", "--raw", "--no-renames", "--root", "--no-commit-id", commit];
        Ok(formats::changes(&self.git.run(args)?))
    }

    /// The paths in which the index differs from `commit`.
    pub fn staged_since(&self, commit: &CommitId) -> Result<Vec<TreePath>> {
        Ok(formats::paths(&self.git.run([
            "diff-index",
            "--cached",
            "-z",
            "--name-only",
            "--no-renames",
            commit,
            "--",
        ])?))
    }

    /// The files whose edits git does not look for, because they are marked `assume-unchanged` or `skip-worktree`.
    pub fn hidden_from_status(&self) -> Result<HashSet<TreePath>> {
        let output = self.git.run(["ls-files", "-z", "-v"])?;
        let marked = records(&output)
            .filter(|record| record.first().is_some_and(|tag| *tag == b'S' || tag.is_ascii_lowercase()));
        Ok(marked.filter_map(|record| record.get(2..)).map(TreePath::from_bytes).collect())
    }

    pub fn tracks(&self, path: &TreePath) -> bool {
        let args = ["--literal-pathspecs", "ls-files", "--error-unmatch", "--"].map(OsString::from);
        self.git.run(args.into_iter().chain([path.as_argument()])).is_ok()
    }

    /// Whether any file of `commit` contains `text`.
    pub fn commit_contains(&self, commit: &CommitId, text: &str) -> bool {
        // The text may be a secret, so it is kept out of the arguments, which other users can see.
        self.git
            .run_with_input(["grep", "--quiet", "--fixed-strings", "-f", "-", commit, "--"], text.as_bytes())
            .is_ok()
    }

    /// The contents of a file in the repository, as it is stored.
    pub fn stored(&self, entry: &Entry) -> Result<Vec<u8>> {
        self.git.read_blob(entry)
    }

    /// The name of the filter program, such as `lfs`, for each of `paths` that has one.
    pub(super) fn filters<'a>(&self, paths: impl Iterator<Item = &'a TreePath>) -> Result<BTreeMap<TreePath, String>> {
        let output =
            self.git.run_with_input(["check-attr", "-z", "--stdin", "filter"], &formats::path_records(paths))?;
        let fields: Vec<_> = output.split(|byte| *byte == 0).collect();
        let mut filters = BTreeMap::new();
        for [path, _attribute, value] in fields.as_chunks().0 {
            if !matches!(*value, b"unspecified" | b"unset") {
                filters.insert(TreePath::from_bytes(path), String::from_utf8_lossy(value).into_owned());
            }
        }
        Ok(filters)
    }
}

impl WorkTreeFiles {
    fn add_untracked(&mut self, path: TreePath) {
        // git lists a folder only if it is a repository. For any other folder, it lists the files.
        if path.is_folder() {
            self.untracked_repositories.push(path);
        } else {
            self.untracked.push(path);
        }
    }

    fn add_tracked(&mut self, row: &PlumbingRow) {
        let path = TreePath::from_bytes(row.path);
        let status = row.field(0);
        let mode = row.field(1);
        if mode == SUBMODULE_MODE {
            self.submodules.push(path.as_folder());
            return;
        }
        if status == "S" {
            self.skipped.push(path.clone());
        }
        self.tracked.push(path);
    }
}

impl CommitContents {
    /// Parses the output of `ls-tree -z`.
    fn parse(output: &[u8]) -> Self {
        let mut committed = Self::default();
        for row in records(output).filter_map(PlumbingRow::parse) {
            let path = TreePath::from_bytes(row.path);
            let mode = row.field(0);
            let id = row.field(2);
            if mode == SUBMODULE_MODE {
                committed.submodules.insert(path.as_folder(), CommitId::new(id));
            } else if let Some(entry) = Entry::parse(mode, id) {
                committed.files.insert(path, entry);
            }
        }
        committed
    }
}
