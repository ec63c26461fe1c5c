//! Copies versions of files from the snapshot store into the user's repository, as `git add` would store them.
//!
//! The attributes are those of the commit that the changes are built on, and not of whatever the user has checked out.
//! Otherwise a file that a filter should encrypt could be stored in clear.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::Committer;
use crate::model::ids::CommitId;
use crate::snapshots::change::{Change, Edit, Entry, Files, Mode};
use crate::snapshots::git::Git;
use crate::snapshots::index::Index;
use crate::snapshots::path::TreePath;
use crate::snapshots::work_tree::WorkTree;

const ATTRIBUTES_FILE: &[u8] = b".gitattributes";

/// A temporary work tree that has only the attributes for the files that are imported.
struct ImportFolder<'a> {
    path: &'a Path,
    git: Git,
    /// The commit that the changes are built on, and its files.
    parent: Option<&'a CommitId>,
    committed: &'a Files,
}

impl Committer<'_> {
    /// Imports both versions of each changed file, and returns the changes with their ids in the user's repository.
    /// `committed` has the files of `parent`.
    pub(super) fn import(
        &self,
        changes: &[Change],
        parent: Option<&CommitId>,
        committed: &Files,
    ) -> Result<Vec<Change>> {
        let mut before = Files::new();
        let mut after = Files::new();
        for Change { path, from, to, .. } in changes {
            let is_in_this_repository = path.nested_repository(&self.repository.root).is_none();
            ensure!(is_in_this_repository, "{path} belongs to a submodule or nested repository");
            before.extend(from.clone().map(|entry| (path.clone(), entry)));
            after.extend(to.clone().map(|entry| (path.clone(), entry)));
        }
        let scratch = self.snapshots.scratch_folder()?;
        let path = scratch.path().join("files");
        // Without an index of its own, git would take a missing `.gitattributes` from the user's index.
        let git = Git::user_with_work_tree(&self.repository.git_dir, &path).with_index(&scratch.path().join("index"));
        let folder = ImportFolder { path: &path, git, committed, parent };
        let mut before = self.import_files(before, &Files::new(), &folder)?;
        let mut after = self.import_files(after.clone(), &after, &folder)?;

        let mut imported = Vec::new();
        for change in changes {
            imported.push(Change {
                from: before.remove(&change.path),
                to: after.remove(&change.path),
                ..change.clone()
            });
        }
        Ok(imported)
    }

    /// Imports `files`. An attributes file in `changed` takes the place of the commit's own.
    fn import_files(&self, files: Files, changed: &Files, folder: &ImportFolder) -> Result<Files> {
        if files.is_empty() {
            return Ok(files);
        }
        let _ = fs::remove_dir_all(folder.path);
        self.write_attributes(&files, changed, folder)?;
        let filtering = self.choose_filtering(&files, folder)?;
        let mut imported = Files::new();
        let mut unfiltered = Files::new();
        for (path, entry) in files {
            let blob = match filtering.get(&path) {
                _ if entry.mode == Mode::Link => self.git.write_blob(&self.snapshots.read(&entry)?, None)?,
                Some(git) => git.write_blob(&self.snapshots.read(&entry)?, Some(&path))?,
                None => {
                    unfiltered.insert(path, entry);
                    continue;
                }
            };
            imported.insert(path, Entry { mode: entry.mode, blob });
        }
        if !unfiltered.is_empty() {
            imported.extend(self.import_together(&unfiltered, folder)?);
        }
        Ok(imported)
    }

    /// Makes the files' folders, each with its `.gitattributes`.
    fn write_attributes(&self, files: &Files, changed: &Files, into: &ImportFolder) -> Result<()> {
        let mut folders = BTreeSet::from([TreePath::ROOT]);
        for path in files.keys() {
            folders.extend(path.folders().map(TreePath::from_bytes));
        }
        for folder in folders {
            fs::create_dir_all(folder.under(into.path))?;
            let path = folder.join(&TreePath::from_bytes(ATTRIBUTES_FILE));
            let attributes = match (changed.get(&path), into.committed.get(&path)) {
                (Some(entry), _) => self.snapshots.read(entry)?,
                (None, Some(entry)) => self.git.read_blob(entry)?,
                (None, None) => continue,
            };
            fs::write(path.under(into.path), attributes)?;
        }
        Ok(())
    }

    /// A filter program has to run in the user's own folder, where other attributes may apply. For each filtered file,
    /// this finds a git that uses the right filter there.
    fn choose_filtering(&self, files: &Files, folder: &ImportFolder) -> Result<BTreeMap<TreePath, Git>> {
        let mut filtering = BTreeMap::new();
        for (path, filter) in WorkTree::with_git(folder.git.clone()).filters(files.keys())? {
            let uses_filter = |git: &Git| {
                WorkTree::with_git(git.clone())
                    .filters([&path].into_iter())
                    .is_ok_and(|found| found.get(&path) == Some(&filter))
            };
            let candidates = folder.parent.map(|parent| self.git.with_attributes_of(parent)).into_iter();
            let git = candidates.chain([self.git.clone()]).find(uses_filter).with_context(|| {
                format!(
                    "{path} must pass through the git filter {filter}, which the attributes in your folder do not ask \
                     for; check out the run's branch, or add that rule to .gitattributes"
                )
            })?;
            filtering.insert(path, git);
        }
        Ok(filtering)
    }

    /// Writes the files to the temporary folder, so that a single git process can import them all.
    fn import_together(&self, files: &Files, folder: &ImportFolder) -> Result<Files> {
        let all: Vec<_> = files.iter().collect();
        self.snapshots.read_each(&all, |path, _, contents| Ok(fs::write(path.under(folder.path), contents)?))?;

        let index = Index::scratch(&folder.git, self.repository.id_length, self.snapshots.scratch_folder()?);
        // Start from the committed versions, because git keeps the line endings of a file that it has with CRLF.
        let mut known = Vec::new();
        for path in files.keys() {
            if let Some(entry) = folder.committed.get(path) {
                known.push(Edit { path: path.clone(), entry: Some(entry.with_mode(Mode::File)) });
            }
        }
        index.edit(&known)?;
        index.add(files.keys())?;

        let mut imported = index.files()?;
        for (path, entry) in files {
            let Some(added) = imported.get_mut(path) else { bail!("git does not accept the file name {path}") };
            added.mode = entry.mode;
        }
        Ok(imported)
    }
}
