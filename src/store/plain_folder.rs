//! Finds the records of a folder that is not a repository. They stay with the folder when it is renamed, and are not
//! inherited by another folder that takes its name.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::files;
use super::user_dir::UserDir;
use crate::model::text;

/// The file in the records that identifies their project folder.
const IDENTITY_FILE: &str = "folder.json";
/// The file in the project folder that names its records.
const POINTER_FILE: &str = ".daveloop/records";

#[derive(PartialEq, Serialize, Deserialize)]
struct Identity {
    path: PathBuf,
    inode: Option<u64>,
    /// A new folder often gets the inode of one that has just been deleted.
    created: Option<SystemTime>,
}

impl Identity {
    fn of(root: &Path) -> Self {
        let metadata = fs::metadata(root).ok();
        #[cfg(unix)]
        let inode = metadata.as_ref().map(std::os::unix::fs::MetadataExt::ino);
        #[cfg(windows)]
        let inode = None;
        Self { path: root.into(), inode, created: metadata.and_then(|folder| folder.created().ok()) }
    }

    fn stored_in(records: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(records.join(IDENTITY_FILE)).ok()?).ok()
    }

    /// Whether `stored` identifies this folder, under its current name or an earlier one.
    fn is_same_folder_as(&self, stored: &Self) -> bool {
        let is_alike = self.inode == stored.inode && self.created == stored.created;
        let could_have_moved = self.inode.is_some() && self.created.is_some();
        is_alike && (self.path == stored.path || could_have_moved)
    }
}

/// The folder that holds the records of `root`, or the one to create if it has none yet.
pub fn find_records(root: &Path) -> Result<PathBuf> {
    let all = UserDir::State.path()?.join("folders");
    let identity = Identity::of(root);

    // The pointer survives a move to another disk and a restore from a backup. A copy of the folder has it too, so the
    // pointer is ignored if the original is a different folder that still exists.
    if let Ok(name) = fs::read_to_string(root.join(POINTER_FILE))
        && let Some(records) = Path::new(&name).file_name().map(|name| all.join(name))
        && let Some(stored) = Identity::stored_in(&records)
        && (stored.path == root || !stored.path.exists() || identity.is_same_folder_as(&stored))
    {
        return Ok(records);
    }
    // The agent may have deleted the pointer.
    for entry in files::entries_in(&all) {
        if Identity::stored_in(&entry.path()).is_some_and(|stored| identity.is_same_folder_as(&stored)) {
            return Ok(entry.path());
        }
    }

    // Records without an identity file are matched by the folder's path alone.
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let hash = text::stable_hash(root.as_os_str().as_encoded_bytes());
    let by_path = format!("{}-{hash:016x}", text::clip(&name, 40));
    let mut records = all.join(&by_path);
    let mut number = 1;
    while Identity::stored_in(&records).is_some() {
        number += 1;
        records = all.join(format!("{by_path}-{number}"));
    }
    Ok(records)
}

/// Links `records` and the folder `root` to each other.
pub fn link(records: &Path, root: &Path) -> Result<()> {
    let identity = Identity::of(root);
    if Identity::stored_in(records).as_ref() != Some(&identity) {
        let json = serde_json::to_vec(&identity).context("the project's path is not valid Unicode; rename it")?;
        files::write_atomically(&records.join(IDENTITY_FILE), json)?;
    }
    // Writing the pointer fails if there is no `.daveloop/`. The records are then found by the identity alone.
    let _ =
        files::write_atomically(&root.join(POINTER_FILE), records.file_name().unwrap_or_default().as_encoded_bytes());
    Ok(())
}
