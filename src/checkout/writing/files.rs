//! Puts stored versions on the disk, one whole file at a time and never through a link.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::Planned;
use super::step::Step;
use crate::checkout::bytecode::{BYTECODE_FOLDER, drop_bytecode};
use crate::checkout::disk::{TEMPORARY, folder_itself};
use crate::checkout::{Checkout, os};
use crate::snapshots::{Entry, Mode, TreePath};

/// For an ignored file whose permissions are not known, since it may hold secrets.
const OWNER_ONLY: u32 = 0o600;

/// What became of one step.
#[derive(PartialEq)]
enum Taken {
    Yes,
    /// The file is no longer as it was found, so it was left alone.
    FileWasSaved,
}

impl Checkout {
    /// Returns the steps that were passed over, because their file has been saved since it was found.
    pub(in crate::checkout) fn replace_files(&self, plan: Vec<Planned>) -> Result<Vec<Step>> {
        let mut removals = Vec::new();
        let mut writes = Vec::new();
        for planned in &plan {
            match planned.step.wanted() {
                wanted if *wanted == planned.found.entry => self.correct_permissions(planned),
                Some(entry) => writes.push((planned, entry)),
                None => removals.push(planned),
            }
        }
        drop_bytecode(plan.iter().map(|planned| planned.step.path().under(&self.root)));

        // Removals come first, since a file may take the place of a folder.
        let mut passed_over = self.remove_all(&removals)?;
        let mut real_folders = HashSet::new();
        self.snapshots.read_each(&writes, |&planned, entry, contents| {
            let cannot_write = || self.cannot_write(planned.step.path());
            self.create_folders_above(&planned.step, &mut real_folders).with_context(cannot_write)?;
            if self.write_file(planned, entry, contents).with_context(cannot_write)? == Taken::FileWasSaved {
                passed_over.push(planned.step.clone());
            }
            Ok(())
        })?;
        Ok(passed_over)
    }

    /// Removes what a crash in the middle of a file's writing has left beside it.
    pub(super) fn remove_temporary_files(&self, steps: &[Step]) {
        let folders: HashSet<_> = steps.iter().map(|step| step.path().folders().last().unwrap_or_default()).collect();
        let mut disk = self.disk();
        for folder in folders {
            let temporary = TreePath::from_bytes(&[folder, TEMPORARY.as_bytes()].concat());
            if disk.has(&temporary) {
                let _ = fs::remove_file(temporary.under(&self.root));
            }
        }
    }

    fn cannot_write(&self, path: &TreePath) -> String {
        format!("cannot write {}", path.under(&self.root).display())
    }

    /// For a file that has the wanted contents already.
    fn correct_permissions(&self, Planned { step, found }: &Planned) {
        if let (Some(wanted), Some(present)) = (step.permissions, found.permissions)
            && wanted != present
            && wanted & 0o100 == present & 0o100
        {
            os::set_permissions(&step.path().under(&self.root), wanted);
        }
    }

    /// Also removes the folders that this leaves empty, but never the one that daveloop itself runs in.
    fn remove_all(&self, removals: &[&Planned]) -> Result<Vec<Step>> {
        let mut passed_over = Vec::new();
        let mut folders = BTreeSet::new();
        let mut disk = self.disk();
        for Planned { step, found } in removals {
            if !found.is_still(disk.metadata(step.path()).as_ref()) {
                passed_over.push(step.clone());
                continue;
            }
            fs::remove_file(step.path().under(&self.root)).with_context(|| self.cannot_write(step.path()))?;
            folders.extend(step.path().folders());
        }
        let current_dir = std::env::current_dir().ok();
        for folder in folders.into_iter().rev() {
            let folder = folder_itself(folder, &self.root);
            if Some(&folder) != current_dir.as_ref() {
                let _ = fs::remove_dir(folder);
            }
        }
        Ok(passed_over)
    }

    fn write_file(&self, Planned { step, found }: &Planned, entry: &Entry, contents: &[u8]) -> io::Result<Taken> {
        let file = step.path().under(&self.root);
        let mut replaced = fs::symlink_metadata(&file).ok();
        if replaced.take_if(|replaced| replaced.is_dir()).is_some() {
            remove_if_hollow(&file)?;
        }
        if !found.is_still(replaced.as_ref()) {
            return Ok(Taken::FileWasSaved);
        }
        let permissions = step.permissions.or(found.permissions).or(step.is_ignored().then_some(OWNER_ONLY));
        let replaced = replaced.filter(Metadata::is_file);
        let temporary = file.with_file_name(TEMPORARY);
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
        Ok(Taken::Yes)
    }

    fn create_folders_above<'a>(&self, step: &'a Step, real_folders: &mut HashSet<&'a [u8]>) -> io::Result<()> {
        for (depth, folder) in step.path().folders().enumerate() {
            if !real_folders.insert(folder) {
                continue;
            }
            let folder = folder_itself(folder, &self.root);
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
                        // Its owner must be able to put the files into it.
                        os::set_permissions(&folder, bits | 0o700);
                    }
                }
            }
        }
        Ok(())
    }
}

/// Removes a folder that holds nothing but more folders, and Python's bytecode.
fn remove_if_hollow(folder: &Path) -> io::Result<()> {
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
            remove_if_hollow(&entry.path())?;
        }
    }
    fs::remove_dir(folder)
}
