//! Copies versions of files from the snapshot store into the user's repository, as `git add` would store them.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::Committer;
use crate::snapshots::change::{Change, Edit, Entry, Files, Mode};
use crate::snapshots::git::Git;
use crate::snapshots::index::Index;
use crate::snapshots::path::TreePath;

impl Committer<'_> {
    /// Imports both versions of each changed file, and returns the changes with their ids in the user's repository.
    pub(super) fn import(&self, changes: &[Change]) -> Result<Vec<Change>> {
        let mut before = Files::new();
        let mut after = Files::new();
        for Change { path, from, to, .. } in changes {
            let is_in_this_repository = path.nested_repository(&self.repository.root).is_none();
            ensure!(is_in_this_repository, "{path} belongs to a submodule or nested repository");
            before.extend(from.clone().map(|entry| (path.clone(), entry)));
            after.extend(to.clone().map(|entry| (path.clone(), entry)));
        }
        let filtered = self.repository.work_tree().filtered(changes.iter().map(|change| &change.path))?;
        let staged = self.users_index().files()?;
        let mut before = self.import_files(before, &filtered, &staged)?;
        let mut after = self.import_files(after, &filtered, &staged)?;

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

    fn import_files(&self, files: Files, filtered: &HashSet<TreePath>, staged: &Files) -> Result<Files> {
        let mut imported = Files::new();
        let mut unfiltered = Files::new();
        for (path, entry) in files {
            if entry.mode != Mode::Link && !filtered.contains(&path) {
                unfiltered.insert(path, entry);
                continue;
            }
            // A filter program has to run in the user's own folder, so each of these files needs its own process.
            let filtered_as = if entry.mode == Mode::Link { None } else { Some(&path) };
            let blob = self.git.write_blob(&self.snapshots.read(&entry)?, filtered_as)?;
            imported.insert(path, Entry { mode: entry.mode, blob });
        }
        if !unfiltered.is_empty() {
            imported.extend(self.import_together(&unfiltered, staged)?);
        }
        Ok(imported)
    }

    /// Writes the files to a temporary folder, so that a single git process can import them all.
    fn import_together(&self, files: &Files, staged: &Files) -> Result<Files> {
        let folder = self.snapshots.scratch_folder()?;
        self.copy_attributes(files, folder.path())?;
        let all: Vec<_> = files.iter().collect();
        self.snapshots.read_each(&all, |path, _, contents| Ok(fs::write(path.under(folder.path()), contents)?))?;

        let git = Git::user_with_work_tree(&self.repository.git_dir, folder.path());
        let index = Index::scratch(&git, self.repository.id_length, self.snapshots.scratch_folder()?);
        // Start from the staged versions, because git keeps the line endings of a file that is already staged with
        // CRLF.
        let mut known = Vec::new();
        for path in files.keys() {
            if let Some(entry) = staged.get(path) {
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

    /// Makes the files' folders in `scratch`, each with its `.gitattributes`.
    fn copy_attributes(&self, files: &Files, scratch: &Path) -> Result<()> {
        let mut folders = BTreeSet::from([TreePath::ROOT]);
        for path in files.keys() {
            folders.extend(path.folders().map(TreePath::from_bytes));
        }
        for folder in folders {
            fs::create_dir_all(folder.under(scratch))?;
            if let Ok(attributes) = fs::read(folder.under(&self.repository.root).join(".gitattributes")) {
                fs::write(folder.under(scratch).join(".gitattributes"), attributes)?;
            }
        }
        Ok(())
    }
}
