//! Distinguishes a live run from a dead one, using a lock that the system releases even on SIGKILL.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::files;
use crate::process::FileLock;

/// How long to wait for the lock, which `is_live` in another process may hold briefly.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

/// A lock that is held for as long as a process is responsible for a run.
pub struct Liveness {
    _lock: FileLock,
}

impl Liveness {
    pub fn claim(run_dir: &Path) -> Result<Self> {
        let file = files::open_to_lock(&path(run_dir))?;
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _lock: FileLock(file) }),
                Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", run_dir.display()),
                Err(TryLockError::WouldBlock) if Instant::now() > deadline => {
                    let id = run_dir.file_name().unwrap_or_default().display();
                    bail!("run {id} is still running; use `daveloop wait` or `daveloop stop`");
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
            }
        }
    }
}

pub fn is_live(run_dir: &Path) -> bool {
    let Ok(file) = File::open(path(run_dir)) else { return false };
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

fn path(run_dir: &Path) -> PathBuf {
    run_dir.join("live")
}
