//! Writes stored versions to disk, one whole file at a time and never through a symlink.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::PlannedStep;
use super::step::WriteStep;
use crate::checkout::bytecode::{BYTECODE_FOLDER, drop_bytecode};
use crate::checkout::disk::{TEMP_FILE_NAME, path_without_slash};
use crate::checkout::{Checkout, os};
use crate::snapshots::{Entry, Mode, TreePath};

/// The permissions for an ignored file whose own are unknown, because it may hold secrets.
const OWNER_ONLY: u32 = 0o600;

/// The result of one step.
#[derive(PartialEq)]
enum WriteStepOutcome {
    Applied,
    /// The file has changed since it was read, so it was left alone.
    FileWasSaved,
}

impl Checkout {
    /// Applies the steps. Returns those that were skipped because their file has been saved since it was read.
    pub(in crate::checkout) fn replace_files(&self, plan: Vec<PlannedStep>) -> Result<Vec<WriteStep>> {
        let mut removals = Vec::new();
        let mut writes = Vec::new();
        for planned in &plan {
            match &planned.step.change.wanted {
                wanted if *wanted == planned.found.entry => self.correct_permissions(planned),
                Some(entry) => writes.push((planned, entry)),
                None => removals.push(planned),
            }
        }
        drop_bytecode(plan.iter().map(|planned| planned.step.path().under(&self.root)));

        // Removals come first, since a file may take the place of a folder.
        let mut skipped = self.remove_all(&removals)?;
        self.correct_case_of_folders(&writes)?;
        let mut real_folders = HashSet::new();
        self.snapshots.read_each(&writes, |&planned, entry, contents| {
            let cannot_write = || self.cannot_write(planned.step.path());
            self.create_folders_above(&planned.step, &mut real_folders).with_context(cannot_write)?;
            if self.write_file(planned, entry, contents).with_context(cannot_write)? == WriteStepOutcome::FileWasSaved {
                skipped.push(planned.step.clone());
            }
            Ok(())
        })?;
        Ok(skipped)
    }

    /// Renames each folder that the disk spells in another case than the files to be written do. Such a folder is left
    /// over from a rename if it also holds ignored files.
    fn correct_case_of_folders(&self, writes: &[(&PlannedStep, &Entry)]) -> Result<()> {
        let folders: BTreeSet<_> = writes.iter().flat_map(|(planned, _)| planned.step.path().folders()).collect();
        let mut disk = self.disk();
        for folder in folders.into_iter().map(TreePath::from_bytes) {
            if let Some(on_disk) = disk.in_other_case(&folder)
                && disk.is_real_folder(on_disk.as_bytes())
            {
                let [from, to] = [&on_disk, &folder].map(|path| path_without_slash(path.as_bytes(), &self.root));
                fs::rename(from, to).with_context(|| self.cannot_write(&folder))?;
                disk = self.disk();
            }
        }
        Ok(())
    }

    /// Removes the temporary files that a crash during these steps may have left.
    pub(super) fn remove_temporary_files(&self, steps: &[WriteStep]) {
        let folders: HashSet<_> = steps.iter().map(|step| step.path().folders().last().unwrap_or_default()).collect();
        let mut disk = self.disk();
        for folder in folders {
            let temporary = TreePath::from_bytes(&[folder, TEMP_FILE_NAME.as_bytes()].concat());
            if disk.has(&temporary) {
                let _ = fs::remove_file(temporary.under(&self.root));
            }
        }
    }

    fn cannot_write(&self, path: &TreePath) -> String {
        format!("cannot write {}", path.under(&self.root).display())
    }

    /// Sets the permissions of a file that already has the wanted contents.
    fn correct_permissions(&self, PlannedStep { step, found }: &PlannedStep) {
        if let (Some(wanted), Some(present)) = (step.permissions, found.permissions)
            && wanted != present
            && wanted & 0o100 == present & 0o100
        {
            os::set_permissions(&step.path().under(&self.root), wanted);
        }
    }

    /// Removes the files, and any folder that this leaves empty except daveloop's working directory. Returns the
    /// skipped steps.
    fn remove_all(&self, removals: &[&PlannedStep]) -> Result<Vec<WriteStep>> {
        let mut skipped = Vec::new();
        let mut folders = BTreeSet::new();
        let mut disk = self.disk();
        for PlannedStep { step, found } in removals {
            if !found.is_unchanged(disk.metadata(step.path()).as_ref()) {
                skipped.push(step.clone());
                continue;
            }
            fs::remove_file(step.path().under(&self.root)).with_context(|| self.cannot_write(step.path()))?;
            folders.extend(step.path().folders());
        }
        let current_dir = std::env::current_dir().ok();
        for folder in folders.into_iter().rev() {
            let folder = path_without_slash(folder, &self.root);
            if Some(&folder) != current_dir.as_ref() {
                let _ = fs::remove_dir(folder);
            }
        }
        Ok(skipped)
    }

    fn write_file(
        &self,
        PlannedStep { step, found }: &PlannedStep,
        entry: &Entry,
        contents: &[u8],
    ) -> io::Result<WriteStepOutcome> {
        let file = step.path().under(&self.root);
        let mut replaced = fs::symlink_metadata(&file).ok();
        if replaced.take_if(|replaced| replaced.is_dir()).is_some() {
            remove_if_no_files(&file)?;
        }
        if !found.is_unchanged(replaced.as_ref()) {
            return Ok(WriteStepOutcome::FileWasSaved);
        }
        let permissions = step.permissions.or(found.permissions).or(step.is_ignored().then_some(OWNER_ONLY));
        let replaced = replaced.filter(Metadata::is_file);
        let temporary = file.with_file_name(TEMP_FILE_NAME);
        let create = || match entry.mode {
            Mode::Link => os::link(contents, &temporary),
            mode => os::create(&temporary, mode, replaced.as_ref(), permissions)?.write_all(contents),
        };
        let mut created = create();
        if created.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
            fs::remove_file(&temporary)?;
            created = create();
        }
        if let Err(error) = created.and_then(|()| fs::rename(&temporary, &file)) {
            let _ = fs::remove_file(&temporary);
            return Err(error);
        }
        Ok(WriteStepOutcome::Applied)
    }

    fn create_folders_above<'a>(&self, step: &'a WriteStep, real_folders: &mut HashSet<&'a [u8]>) -> io::Result<()> {
        for (depth, folder) in step.path().folders().enumerate() {
            if !real_folders.insert(folder) {
                continue;
            }
            let folder = path_without_slash(folder, &self.root);
            match fs::symlink_metadata(&folder) {
                Ok(found) if found.is_dir() => {}
                Ok(_) => {
                    return Err(io::Error::other(format!(
                        "{} is in the way of a folder with the same name; move it",
                        folder.display()
                    )));
                }
                Err(_) => {
                    fs::create_dir(&folder)?;
                    if let Some(bits) = step.folder_permissions.get(depth) {
                        // The owner must be able to create files in the folder.
                        os::set_permissions(&folder, bits | 0o700);
                    }
                }
            }
        }
        Ok(())
    }
}

/// Removes a folder if it holds only other folders and Python bytecode, and fails otherwise.
fn remove_if_no_files(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        if !entry.file_type()?.is_dir() {
            return Err(io::Error::new(
                ErrorKind::DirectoryNotEmpty,
                "a folder with the same name is in the way; move it",
            ));
        }
        if entry.file_name() == BYTECODE_FOLDER {
            fs::remove_dir_all(entry.path())?;
        } else {
            remove_if_no_files(&entry.path())?;
        }
    }
    fs::remove_dir(folder)
}
