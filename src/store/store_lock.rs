//! Keeps `clean` from freeing snapshots under a run that does not hold the tree's lock.

use std::fs::File;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::files;
use super::home::Home;

/// Any number of isolated runs share it. `clean` must have it alone.
pub struct StoreLock {
    home: Home,
    taken_at: SystemTime,
    file: File,
}

impl StoreLock {
    /// Waits for a `clean` that is at work.
    pub fn share(home: &Home) -> Result<Self> {
        let lock = Self::open(home)?;
        lock.file.lock_shared().with_context(|| format!("cannot lock {}", home.path().display()))?;
        Ok(lock)
    }

    /// `None` if anybody shares it.
    pub fn take_alone(home: &Home) -> Result<Option<Self>> {
        let lock = Self::open(home)?;
        Ok(lock.file.try_lock().is_ok().then_some(lock))
    }

    fn open(home: &Home) -> Result<Self> {
        let taken_at = SystemTime::now();
        files::create_private_dir(home.path())?;
        Ok(Self { home: home.clone(), taken_at, file: files::open_to_lock(&home.path().join("store-lock"))? })
    }
}

impl Drop for StoreLock {
    fn drop(&mut self) {
        self.home.hand_over_to_owner(self.taken_at);
        let _ = self.file.unlock();
    }
}
