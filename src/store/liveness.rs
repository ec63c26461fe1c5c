//! Tells a live run from a dead one, by a lock that the system frees even on SIGKILL.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files;

/// Held for as long as a process is responsible for a run.
pub struct Liveness {
    file: File,
}

impl Liveness {
    pub fn claim(run_dir: &Path) -> Result<Self> {
        let file = files::open_to_lock(&path(run_dir))?;
        file.lock().with_context(|| format!("cannot lock {}", run_dir.display()))?;
        Ok(Self { file })
    }
}

impl Drop for Liveness {
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

pub fn is_live(run_dir: &Path) -> bool {
    let Ok(file) = File::open(path(run_dir)) else { return false };
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

fn path(run_dir: &Path) -> PathBuf {
    run_dir.join("live")
}
