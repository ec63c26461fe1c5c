//! A file by which a keeper shows until when its command lived, even if the machine went down.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::os;

const BEAT: Duration = Duration::from_secs(1);

/// Renews the file's time at every beat. Dropping it writes to the file, which says that the command has ended.
pub(super) struct Heartbeat {
    file: File,
}

impl Heartbeat {
    pub fn start(path: &Path) -> io::Result<Self> {
        let file = os::private_file().write(true).create(true).truncate(true).open(path)?;
        let beating = file.try_clone()?;
        std::thread::spawn(move || {
            while beating.set_modified(SystemTime::now()).is_ok() {
                std::thread::sleep(BEAT);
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

/// A time by which the command was gone. Only to be asked once its keeper is.
pub fn time_of_death(heartbeat: &Path) -> Option<SystemTime> {
    let metadata = heartbeat.metadata().ok()?;
    let last_beat = metadata.modified().ok()?;
    let keeper_saw_the_end = metadata.len() > 0;
    if keeper_saw_the_end {
        Some(last_beat)
    } else {
        // The keeper died without warning, at some time before its next beat, which may have been late.
        Some(last_beat + BEAT * 2)
    }
}
