//! Keeps `clean` from deleting snapshots that are in use by a run which does not hold the tree's lock.

use std::fs::File;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::files;
use super::records_dir::RecordsDir;

/// A lock on the snapshot store. Any number of isolated runs can share it, but `clean` needs it exclusively.
pub struct StoreLock {
    records_dir: RecordsDir,
    taken_at: SystemTime,
    file: File,
}

impl StoreLock {
    /// Takes a shared lock, waiting for any running `clean` to finish.
    pub fn share(records_dir: &RecordsDir) -> Result<Self> {
        let lock = Self::open(records_dir)?;
        lock.file.lock_shared().with_context(|| format!("cannot lock {}", records_dir.path().display()))?;
        Ok(lock)
    }

    /// Takes the lock exclusively. Returns `None` if it is already held.
    pub fn try_exclusive(records_dir: &RecordsDir) -> Result<Option<Self>> {
        let lock = Self::open(records_dir)?;
        Ok(lock.file.try_lock().is_ok().then_some(lock))
    }

    fn open(records_dir: &RecordsDir) -> Result<Self> {
        let taken_at = SystemTime::now();
        files::create_private_dir(records_dir.path())?;
        Ok(Self {
            records_dir: records_dir.clone(),
            taken_at,
            file: files::open_to_lock(&records_dir.path().join("store-lock"))?,
        })
    }
}

impl Drop for StoreLock {
    fn drop(&mut self) {
        self.records_dir.hand_over_to_owner(self.taken_at);
        let _ = self.file.unlock();
    }
}
