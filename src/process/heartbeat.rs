//! A file by which a keeper shows until when its command lived, even if the machine went down.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

const BEAT: Duration = Duration::from_secs(1);

/// Dropping it says that the command has ended.
pub(super) struct Heartbeat(File);

impl Heartbeat {
    pub fn start(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create(true).truncate(true).open(path)?;
        let beating = file.try_clone()?;
        std::thread::spawn(move || {
            while beating.set_modified(SystemTime::now()).is_ok() {
                std::thread::sleep(BEAT);
            }
        });
        Ok(Self(file))
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        let _ = self.0.write_all(b"ended").and_then(|()| self.0.set_modified(SystemTime::now()));
    }
}

/// A time by which the command was gone. Only to be asked once its keeper is.
pub fn time_of_death(heartbeat: &Path) -> Option<SystemTime> {
    let file = heartbeat.metadata().ok()?;
    Some(file.modified().ok()? + if file.len() > 0 { Duration::ZERO } else { BEAT * 2 })
}
