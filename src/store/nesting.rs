//! Prevents simultaneous runs in nested folders, because each would mistake the other's changes for its own.
//!
//! A run sets a marker on its own folder, and another on each folder above. A marker is a lock on one byte of the
//! folder: it writes nothing, every user can see it, and the system releases it even on SIGKILL. `flock` is not
//! suitable, because people wrap nightly jobs in `flock . COMMAND`.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, bail};

/// A kind of marker. Its value is the offset of the byte that is locked.
#[derive(Clone, Copy)]
enum NestingMarker {
    RunIsHere = 0,
    RunIsBelow = 1,
}

/// The markers of one run. Dropping this removes them.
pub struct NestingMarkers {
    folders: Vec<File>,
}

impl NestingMarkers {
    /// Sets the markers for a run in `root`. Fails if another run is working in `root`, above it or below it. Folders
    /// that cannot be locked are skipped.
    pub fn set(root: &Path) -> Result<Self> {
        let mut markers = Self { folders: Vec::new() };
        for path in root.ancestors() {
            let Ok(folder) = File::open(path) else { continue };
            // Set the marker before checking for others, so that two runs that start at once cannot miss each other.
            os::set(&folder, if path == root { NestingMarker::RunIsHere } else { NestingMarker::RunIsBelow });
            let run_is_here = os::is_set_by_another(&folder, NestingMarker::RunIsHere);
            let run_is_below = path == root && os::is_set_by_another(&folder, NestingMarker::RunIsBelow);
            markers.folders.push(folder);
            if run_is_here || run_is_below {
                bail!(
                    "a run is working in {}{}, and two runs in nested folders would mix up their changes; wait for \
                     that run to end, or stop it",
                    if run_is_here { "" } else { "a folder inside " },
                    path.display()
                );
            }
        }
        Ok(markers)
    }
}

impl Drop for NestingMarkers {
    /// Unlocks explicitly. Closing the folders is not enough, because a child process that another thread is starting
    /// has them open briefly.
    fn drop(&mut self) {
        for folder in &self.folders {
            os::clear(folder, NestingMarker::RunIsHere);
            os::clear(folder, NestingMarker::RunIsBelow);
        }
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod os {
    use std::fs::File;
    use std::os::fd::AsRawFd;

    use libc::{F_OFD_GETLK, F_OFD_SETLK, F_RDLCK, F_UNLCK, F_WRLCK, c_int, c_short};

    use super::NestingMarker;

    pub fn set(folder: &File, marker: NestingMarker) {
        lock_request(folder, F_OFD_SETLK, F_RDLCK as c_short, marker);
    }

    pub fn clear(folder: &File, marker: NestingMarker) {
        lock_request(folder, F_OFD_SETLK, F_UNLCK as c_short, marker);
    }

    /// Whether another run has set `marker`, which is the case if something would block an exclusive lock.
    pub fn is_set_by_another(folder: &File, marker: NestingMarker) -> bool {
        lock_request(folder, F_OFD_GETLK, F_WRLCK as c_short, marker) == Some(F_RDLCK as c_short)
    }

    /// Makes an `fcntl` lock request. Returns the lock type in the system's answer, or `None` if the request failed.
    #[expect(unsafe_code, reason = "no safe crate has open file description locks for both Linux and macOS")]
    fn lock_request(folder: &File, request: c_int, kind: c_short, marker: NestingMarker) -> Option<c_short> {
        // SAFETY: `flock` holds only numbers, so all zeros is a valid one.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        lock.l_type = kind;
        lock.l_start = marker as libc::off_t;
        lock.l_len = 1;
        // SAFETY: the folder is open, and these requests take a pointer to one `flock`.
        let status = unsafe { libc::fcntl(folder.as_raw_fd(), request, &raw mut lock) };
        if status == 0 { Some(lock.l_type) } else { None }
    }
}

/// Other systems have no such locks.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod os {
    use std::fs::File;

    use super::NestingMarker;

    pub fn set(_folder: &File, _sign: NestingMarker) {}

    pub fn clear(_folder: &File, _sign: NestingMarker) {}

    pub fn is_set_by_another(_folder: &File, _sign: NestingMarker) -> bool {
        false
    }
}
