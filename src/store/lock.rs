//! One run per working tree: a lock that the system frees even on SIGKILL, and a note of which run is at work.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::files;
use super::home::Home;
use crate::process;

/// Longer than a dead run's keepers take to end what it started.
const PATIENCE: Duration = Duration::from_secs(10);

/// The right to change a tree and its records.
pub struct TreeLock {
    file: File,
}

impl TreeLock {
    /// Refuses at once if a run is live. Waits for a short command, or for the last processes of a dead run.
    pub fn take(home: &Home) -> Result<Self> {
        files::create_private_dir(home.path())?;
        let path = home.path().join("lock");
        let file = files::open_to_lock(&path)?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", path.display()),
                Err(TryLockError::WouldBlock) => {}
            }
            if let Some(id) = active_run(home)
                && home.is_live(&id)
            {
                bail!("run {id} is working in this tree; use `daveloop wait` or `daveloop stop`, or another worktree");
            }
            if Instant::now() > deadline {
                bail!("a process of an earlier run still holds {}; end it, or delete that file", path.display());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        process::share_with_children(&file);
        Ok(Self { file })
    }
}

impl Drop for TreeLock {
    /// Closing the file would not do: a daemon started by a git hook has inherited it, and would keep the lock.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

/// The run that is working in the tree, or that was when its process died.
pub fn active_run(home: &Home) -> Option<String> {
    fs::read_to_string(active_file(home)).ok()
}

pub fn set_active_run(home: &Home, id: &str) -> Result<()> {
    files::write_whole(&active_file(home), id)
}

pub fn clear_active_run(home: &Home) {
    let _ = fs::remove_file(active_file(home));
}

fn active_file(home: &Home) -> PathBuf {
    home.path().join("active")
}
