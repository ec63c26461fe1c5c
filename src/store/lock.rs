//! Allows one run per working tree, with a lock that the system releases even on SIGKILL, and a file that names the
//! active run.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};

use super::files;
use super::nesting::NestingMarkers;
use super::records_dir::RecordsDir;
use crate::model::ids::RunId;
use crate::process;

/// How long to wait for the lock. This is longer than a dead run's keepers take to end its processes.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// What the holder of the lock may change.
#[derive(Clone, Copy, PartialEq)]
pub enum LockScope {
    RecordsAndFiles,
    /// The holder changes no project files, so it cannot disturb a run in a parent folder or a subfolder.
    RecordsOnly,
}

/// An exclusive lock that allows its holder to change a working tree and its records.
pub struct TreeLock {
    records_dir: RecordsDir,
    taken_at: SystemTime,
    file: File,
    markers: Option<NestingMarkers>,
}

impl TreeLock {
    /// Takes the lock. Fails at once if a live run holds it, but waits for a short command or for the last processes of
    /// a dead run.
    pub fn take(records_dir: &RecordsDir, scope: LockScope) -> Result<Self> {
        let taken_at = SystemTime::now();
        files::create_private_dir(records_dir.path())?;
        let path = records_dir.path().join("lock");
        let file = files::open_to_lock(&path)?;
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", path.display()),
                Err(TryLockError::WouldBlock) => {}
            }
            if let Some(id) = active_run(records_dir)
                && records_dir.is_live(&id)
            {
                bail!(
                    "run {id} is working in this tree; use `daveloop wait` or `daveloop stop`, or use --isolate to \
                     start another run in a private copy"
                );
            }
            if Instant::now() > deadline {
                bail!(
                    "a process from an earlier run still holds the lock {}; end the process, or delete the file",
                    path.display()
                );
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        process::share_with_children(&file);
        let mut lock = Self { records_dir: records_dir.clone(), taken_at, file, markers: None };
        if scope == LockScope::RecordsAndFiles {
            lock.markers = Some(NestingMarkers::set(records_dir.root())?);
        }
        Ok(lock)
    }
}

impl Drop for TreeLock {
    /// Unlocks explicitly. Closing the file is not enough, because a daemon started by a git hook inherits it and would
    /// keep the lock.
    fn drop(&mut self) {
        self.records_dir.hand_over_to_owner(self.taken_at);
        // Remove the markers first, or a command that is waiting for the lock would mistake them for another run's.
        self.markers = None;
        let _ = self.file.unlock();
    }
}

/// The run that is working in the tree, or that was when its process died.
pub fn active_run(records_dir: &RecordsDir) -> Option<RunId> {
    fs::read_to_string(active_file(records_dir)).ok().map(RunId::new)
}

pub fn set_active_run(records_dir: &RecordsDir, id: &RunId) -> Result<()> {
    files::write_atomically(&active_file(records_dir), id.as_str())
}

/// Clears the active run if it is `id`. Any other run stays active, because its ending has yet to be recorded.
pub fn clear_active_run(records_dir: &RecordsDir, id: &RunId) {
    if active_run(records_dir).is_some_and(|active| active == *id) {
        let _ = fs::remove_file(active_file(records_dir));
    }
}

fn active_file(records_dir: &RecordsDir) -> PathBuf {
    records_dir.path().join("active")
}
