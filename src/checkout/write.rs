//! Writes snapshot contents to the working tree, one whole file at a time and never through a link.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::bytecode::drop_bytecode;
use super::disk::{TEMPORARY, folder_itself};
use super::{Checkout, os};
use crate::snapshots::{Change, Mode, TreePath};

/// For an ignored file that has to be created, since it may hold secrets.
const OWNER_ONLY: u32 = 0o600;

impl Checkout {
    /// Brings each path to its `to` state. Safe to repeat after a crash.
    pub(super) fn apply(&self, changes: &[Change]) -> Result<()> {
        self.apply_with(changes, |change| change.ignored.then_some(OWNER_ONLY))
    }

    /// `permissions` are for files that have to be created; others keep their own.
    pub(super) fn apply_with(&self, changes: &[Change], permissions: impl Fn(&Change) -> Option<u32>) -> Result<()> {
        // Removals first, since a file may take the place of a folder.
        let mut disk = self.disk();
        for change in changes {
            if change.to.is_none() && disk.has(&change.path) {
                self.remove(&change.path).with_context(|| self.cannot_write(&change.path))?;
            }
        }
        for change in changes {
            let Some(entry) = &change.to else { continue };
            let path = &change.path;
            let bytes = self.snapshots.find(entry)?.with_context(|| format!("the snapshot store has lost {path}"))?;
            self.write(path, &bytes, entry.mode, permissions(change)).with_context(|| self.cannot_write(path))?;
        }
        Ok(())
    }

    fn cannot_write(&self, path: &TreePath) -> String {
        format!("cannot write {}", path.under(&self.root).display())
    }

    /// Also removes the folders that this leaves empty, but never the one that daveloop itself runs in.
    fn remove(&self, path: &TreePath) -> io::Result<()> {
        let file = path.under(&self.root);
        fs::remove_file(&file)?;
        drop_bytecode(&file);
        let current_dir = std::env::current_dir().ok();
        for folder in file.ancestors().skip(1) {
            if folder == self.root || Some(folder) == current_dir.as_deref() || fs::remove_dir(folder).is_err() {
                break;
            }
        }
        Ok(())
    }

    fn write(&self, path: &TreePath, bytes: &[u8], mode: Mode, permissions: Option<u32>) -> io::Result<()> {
        self.create_folders_above(path)?;
        let file = path.under(&self.root);
        let replaced = fs::symlink_metadata(&file).ok();
        if replaced.as_ref().is_some_and(Metadata::is_dir) {
            remove_if_hollow(&file)?;
        }
        let temporary = file.with_file_name(TEMPORARY);
        let _ = fs::remove_file(&temporary);
        let written = if mode == Mode::Link {
            os::link(bytes, &temporary)
        } else {
            let replaced = replaced.filter(Metadata::is_file);
            os::create(&temporary, mode, replaced.as_ref(), permissions).and_then(|mut new| new.write_all(bytes))
        };
        if let Err(error) = written.and_then(|()| fs::rename(&temporary, &file)) {
            let _ = fs::remove_file(&temporary);
            return Err(error);
        }
        drop_bytecode(&file);
        Ok(())
    }

    fn create_folders_above(&self, path: &TreePath) -> io::Result<()> {
        for folder in path.folders() {
            let folder = folder_itself(folder, &self.root);
            match fs::symlink_metadata(&folder) {
                Ok(found) if found.is_dir() => {}
                Ok(_) => return Err(io::Error::other(format!("{} is in the way; move it", folder.display()))),
                Err(_) => fs::create_dir(&folder)?,
            }
        }
        Ok(())
    }
}

/// Removes a folder that holds nothing but more folders.
fn remove_if_hollow(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        if !entry.file_type()?.is_dir() {
            return Err(io::Error::new(ErrorKind::DirectoryNotEmpty, "a folder of that name is in the way; move it"));
        }
        remove_if_hollow(&entry.path())?;
    }
    fs::remove_dir(folder)
}
