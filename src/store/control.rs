//! Messages to a live run. They are files in a folder that only the run's owner can enter.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Home, files};

pub const POLL: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Tell(String),
    Stop,
}

pub struct Mailbox(PathBuf);

impl Mailbox {
    pub fn of(home: &Home) -> Self {
        Self(home.path().join("mailbox"))
    }

    /// For the holder of the tree's lock. What was left for an earlier run is dropped.
    pub fn open(self) -> Result<Self> {
        files::create_private_dir(&self.0)?;
        self.collect();
        Ok(self)
    }

    /// Returns once the run has taken the message.
    pub fn send(&self, message: &Message) -> Result<()> {
        let name = format!("{}-{}.json", chrono::Utc::now().timestamp_micros(), std::process::id());
        let (path, deadline) = (self.0.join(name), Instant::now() + Duration::from_secs(5));
        files::write_whole(&path, serde_json::to_vec(message)?)?;
        while path.exists() && Instant::now() < deadline {
            std::thread::sleep(POLL / 5);
        }
        ensure!(fs::remove_file(&path).is_err(), "the run did not take the message; it may have just ended");
        Ok(())
    }

    /// Takes the waiting messages, oldest first.
    pub fn collect(&self) -> Vec<Message> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut paths: Vec<_> =
            entries.filter(|path| path.extension().is_some_and(|ending| ending == "json")).collect();
        paths.sort();
        let take = |path: PathBuf| {
            let bytes = fs::read(&path).ok()?;
            fs::remove_file(&path).ok()?;
            serde_json::from_slice(&bytes).ok()
        };
        paths.into_iter().filter_map(take).collect()
    }
}
