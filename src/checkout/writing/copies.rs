//! Keeps backup copies of files that are replaced or removed. Each write gets its own folder, so no copy is
//! overwritten.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::checkout::Checkout;
use crate::snapshots::{Change, Entry, TreePath, native_path};

pub struct Copies<'a> {
    checkout: &'a Checkout,
    /// Created for the first copy.
    folder: Option<PathBuf>,
    /// The backup folder for each folder of the tree.
    subfolders: HashMap<Vec<u8>, PathBuf>,
}

impl Checkout {
    pub(in crate::checkout) fn new_copies(&self) -> Copies<'_> {
        Copies { checkout: self, folder: None, subfolders: HashMap::new() }
    }

    /// Saves a copy of the `to` version of each change. Returns the folder that holds the copies, if there are any.
    pub fn keep_results_of(&self, changes: &[Change]) -> Result<Option<PathBuf>> {
        let mut copies = self.new_copies();
        for change in changes {
            if let Some(entry) = &change.to {
                copies.keep_version(&change.path, entry)?;
            }
        }
        Ok(copies.into_folder())
    }

    /// The run's folders of backup copies, oldest first.
    pub fn folders_of_copies(&self) -> Vec<PathBuf> {
        (1..).map(|number| self.folder_of_copies(number)).take_while(|folder| folder.exists()).collect()
    }

    fn folder_of_copies(&self, number: usize) -> PathBuf {
        self.backups.join(if number == 1 { "replaced".into() } else { format!("replaced-{number}") })
    }
}

impl Copies<'_> {
    /// Keeps a copy of a file that is about to be replaced. `entry` is its current version.
    pub fn keep_file(&mut self, path: &TreePath, entry: &Entry) -> Result<()> {
        let destination = self.unused_destination(path)?;
        // A hard link is instant and takes no space, so it works even on a disk that is nearly full.
        if fs::hard_link(path.under(&self.checkout.root), destination).is_ok() {
            return Ok(());
        }
        self.keep_version(path, entry)
    }

    pub fn keep_version(&mut self, path: &TreePath, entry: &Entry) -> Result<()> {
        let destination = self.unused_destination(path)?;
        if let Err(error) = fs::write(&destination, self.checkout.snapshots.read(entry)?) {
            let _ = fs::remove_file(&destination);
            return Err(error).with_context(|| format!("cannot keep a copy at {}", destination.display()));
        }
        Ok(())
    }

    /// The folder that holds the copies. `None` if no copy was kept.
    pub fn into_folder(self) -> Option<PathBuf> {
        self.folder
    }

    fn unused_destination(&mut self, path: &TreePath) -> Result<PathBuf> {
        let cannot_keep = || format!("cannot keep a copy of {path} in {}", self.checkout.backups.display());
        let mut parent = match &self.folder {
            Some(folder) => folder.clone(),
            None => self.folder.insert(create_next_folder(self.checkout).with_context(cannot_keep)?).clone(),
        };
        for folder in path.folders() {
            if let Some(known) = self.subfolders.get(folder) {
                parent.clone_from(known);
                continue;
            }
            parent = unused(parent.join(native_path(TreePath::from_bytes(folder).folder_name().unwrap_or_default())));
            fs::create_dir(&parent).with_context(cannot_keep)?;
            self.subfolders.insert(folder.into(), parent.clone());
        }
        Ok(unused(parent.join(native_path(path.name()))))
    }
}

fn create_next_folder(checkout: &Checkout) -> io::Result<PathBuf> {
    let mut number = 1;
    loop {
        let folder = checkout.folder_of_copies(number);
        match fs::create_dir(&folder) {
            Ok(()) => return Ok(folder),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(error),
        }
    }
}

/// Appends `~` to the path until it is unused, so that several versions of one file can be kept.
fn unused(mut path: PathBuf) -> PathBuf {
    while path.symlink_metadata().is_ok() {
        path.as_mut_os_string().push("~");
    }
    path
}
