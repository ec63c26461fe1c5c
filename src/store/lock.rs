//! One run per working tree: a lock that the system frees even on SIGKILL, and a note of which run is at work.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};

use super::files;
use super::nesting::Signs;
use super::records_dir::RecordsDir;
use crate::model::ids::RunId;
use crate::process;

/// Longer than a dead run's keepers take to end what it started.
const PATIENCE: Duration = Duration::from_secs(10);

/// What the holder of the lock may change.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    RecordsAndFiles,
    /// So it is no danger to a run in a folder above or below.
    RecordsOnly,
}

/// The right to change a tree and its records.
pub struct TreeLock {
    records_dir: RecordsDir,
    taken_at: SystemTime,
    file: File,
    signs: Option<Signs>,
}

impl TreeLock {
    /// Refuses at once if a run is live. Waits for a short command, or for the last processes of a dead run.
    pub fn take(records_dir: &RecordsDir, reach: Reach) -> Result<Self> {
        let taken_at = SystemTime::now();
        files::create_private_dir(records_dir.path())?;
        let path = records_dir.path().join("lock");
        let file = files::open_to_lock(&path)?;
        let deadline = Instant::now() + PATIENCE;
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
        let mut lock = Self { records_dir: records_dir.clone(), taken_at, file, signs: None };
        if reach == Reach::RecordsAndFiles {
            lock.signs = Some(Signs::put_up(records_dir.root())?);
        }
        Ok(lock)
    }
}

impl Drop for TreeLock {
    /// Closing the file would not do: a daemon started by a git hook has inherited it, and would keep the lock.
    fn drop(&mut self) {
        self.records_dir.hand_over_to_owner(self.taken_at);
        // The signs go first, or a command that waits for the lock would take them for those of another run.
        self.signs = None;
        let _ = self.file.unlock();
    }
}

/// The run that is working in the tree, or that was when its process died.
pub fn active_run(records_dir: &RecordsDir) -> Option<RunId> {
    fs::read_to_string(active_file(records_dir)).ok().map(RunId::new)
}

pub fn set_active_run(records_dir: &RecordsDir, id: &RunId) -> Result<()> {
    files::write_whole(&active_file(records_dir), id.as_str())
}

/// Leaves the note alone if it names another run, whose end has yet to be recorded.
pub fn clear_active_run(records_dir: &RecordsDir, id: &RunId) {
    if active_run(records_dir).is_some_and(|active| active == *id) {
        let _ = fs::remove_file(active_file(records_dir));
    }
}

fn active_file(records_dir: &RecordsDir) -> PathBuf {
    records_dir.path().join("active")
}
