//! A file that a keeper updates to record how long its command ran. It works even if the machine crashes.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::os;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

/// Updates the file's modification time at a fixed interval. On drop, it writes to the file to mark the command's end.
pub(super) struct Heartbeat {
    file: File,
}

impl Heartbeat {
    pub fn start(path: &Path) -> io::Result<Self> {
        let file = os::private_file().write(true).create(true).truncate(true).open(path)?;
        let beating = file.try_clone()?;
        std::thread::spawn(move || {
            while beating.set_modified(SystemTime::now()).is_ok() {
                std::thread::sleep(HEARTBEAT_INTERVAL);
            }
        });
        Ok(Self { file })
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        if self.file.write_all(b"ended").is_ok() {
            let _ = self.file.set_modified(SystemTime::now());
        }
    }
}

/// A time by which the command had ended. Call it only after the command's keeper has exited.
pub fn time_of_death(heartbeat: &Path) -> Option<SystemTime> {
    let metadata = heartbeat.metadata().ok()?;
    let last_beat = metadata.modified().ok()?;
    let keeper_saw_the_end = metadata.len() > 0;
    if keeper_saw_the_end {
        Some(last_beat)
    } else {
        // The keeper died abruptly before its next heartbeat. Allow two intervals, in case that heartbeat was late.
        Some(last_beat + HEARTBEAT_INTERVAL * 2)
    }
}
