//! One run per working tree, and a way to tell a live run from a dead one. The system frees both on SIGKILL.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::{Home, files};

/// Longer than a dead run's keepers take to end what it started.
const PATIENCE: Duration = Duration::from_secs(10);

/// The right to change a tree and its records.
pub struct TreeLock(File);

impl TreeLock {
    /// Refuses at once if a run is live. Waits for a short command, or for the last processes of a dead run.
    pub fn take(home: &Home) -> Result<Self> {
        files::create_private_dir(home.path())?;
        let path = home.path().join("lock");
        let file = open(&path)?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", path.display()),
                Err(TryLockError::WouldBlock) => {}
            }
            if let Some(id) = active_run(home).filter(|id| home.is_live(id)) {
                bail!("run {id} is working in this tree; use `daveloop wait` or `daveloop stop`, or another worktree");
            }
            if Instant::now() > deadline {
                bail!("a process of an earlier run still holds {}; end it, or delete that file", path.display());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        crate::process::share_with_children(&file);
        Ok(Self(file))
    }
}

impl Drop for TreeLock {
    /// Explicitly, so that a daemon started by a git hook cannot keep it.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Held for as long as a process is responsible for a run.
pub struct Liveness(File);

impl Liveness {
    pub fn claim(run_dir: &Path) -> Result<Self> {
        let file = open(&run_dir.join("live"))?;
        file.lock().with_context(|| format!("cannot lock {}", run_dir.display()))?;
        Ok(Self(file))
    }
}

impl Drop for Liveness {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

pub(super) fn is_live(run_dir: &Path) -> bool {
    File::open(run_dir.join("live")).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The run that is working in the tree, or that was when its process died.
pub fn active_run(home: &Home) -> Option<String> {
    fs::read_to_string(home.path().join("active")).ok()
}

pub fn set_active_run(home: &Home, id: &str) -> Result<()> {
    files::write_whole(&home.path().join("active"), id)
}

pub fn clear_active_run(home: &Home) {
    let _ = fs::remove_file(home.path().join("active"));
}

fn open(path: &Path) -> Result<File> {
    files::private().write(true).create(true).open(path).with_context(|| format!("cannot open {}", path.display()))
}
