//! Messages to a live run. They are files in a folder that only the run's owner can enter.

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::files;
use super::records_dir::RecordsDir;
use crate::model::header::Header;
use crate::model::place::Place;

/// How often a live run looks for messages.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a sender waits for its message to be taken.
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ControlMessage {
    Tell(String),
    Stop,
    /// Stops only this run. Other runs that work in parallel with it continue.
    StopAlone,
}

pub struct Mailbox {
    folder: PathBuf,
}

impl Mailbox {
    pub fn of(records_dir: &RecordsDir, run: &Header) -> Self {
        match run.place {
            Place::UsersFolder => Self::of_folder(records_dir),
            Place::PrivateCopy => Self { folder: records_dir.run_dir(&run.id).join("mailbox") },
        }
    }

    /// Only one run at a time works in the user's folder, so all such runs share a mailbox.
    pub fn of_folder(records_dir: &RecordsDir) -> Self {
        Self { folder: records_dir.path().join("mailbox") }
    }

    /// Opens the mailbox for receiving. Messages left over from an earlier run are discarded.
    pub fn open(self) -> Result<Self> {
        files::create_private_dir(&self.folder)?;
        self.collect();
        Ok(self)
    }

    /// Sends a message, and waits until the run has taken it.
    pub fn send(&self, message: &ControlMessage) -> Result<()> {
        let name = format!("{}-{}.json", chrono::Utc::now().timestamp_micros(), std::process::id());
        let path = self.folder.join(name);
        let deadline = Instant::now() + SEND_TIMEOUT;
        files::write_atomically(&path, serde_json::to_vec(message)?)?;
        while path.exists() && Instant::now() < deadline {
            std::thread::sleep(POLL_INTERVAL / 5);
        }
        // Only one of the sender and the run can remove the file, so a message cannot be both taken and withdrawn.
        let withdrawn = fs::remove_file(&path).is_ok();
        ensure!(!withdrawn, "the run did not receive the message; it may have just ended");
        Ok(())
    }

    /// Takes the waiting messages, oldest first.
    pub fn collect(&self) -> Vec<ControlMessage> {
        let mut paths: Vec<_> = files::entries_in(&self.folder).iter().map(DirEntry::path).collect();
        paths.retain(|path| path.extension().is_some_and(|ending| ending == "json"));
        paths.sort();
        paths.iter().filter_map(|path| take(path)).collect()
    }
}

/// Reads and removes a message. Returns `None` if the sender has withdrawn it, or if it cannot be parsed.
fn take(path: &Path) -> Option<ControlMessage> {
    let bytes = fs::read(path).ok()?;
    fs::remove_file(path).ok()?;
    serde_json::from_slice(&bytes).ok()
}
