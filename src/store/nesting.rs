//! Keeps runs in nested folders apart, since each would take the other's changes for its own.
//!
//! A run leaves a sign on its own folder, and another on each folder above. A sign is a lock on one byte of the folder:
//! it writes nothing, every user can see it, and the system takes it away even on SIGKILL. `flock` would not do, since
//! people wrap nightly jobs in `flock . COMMAND`.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, bail};

/// Each is the byte that stands for it.
#[derive(Clone, Copy)]
enum Sign {
    RunIsHere = 0,
    RunIsBelow = 1,
}

/// The signs of one run. They go when it is dropped.
pub struct Signs {
    folders: Vec<File>,
}

impl Signs {
    /// Refuses if a run is working in `root`, above it or below it. A folder that takes no lock is passed over.
    pub fn put_up(root: &Path) -> Result<Self> {
        let mut signs = Self { folders: Vec::new() };
        for path in root.ancestors() {
            let Ok(folder) = File::open(path) else { continue };
            // The sign goes up before the look for others, so that two runs that start at once cannot both miss it.
            os::put_up(&folder, if path == root { Sign::RunIsHere } else { Sign::RunIsBelow });
            let run_is_here = os::another_has(&folder, Sign::RunIsHere);
            let run_is_below = path == root && os::another_has(&folder, Sign::RunIsBelow);
            signs.folders.push(folder);
            if run_is_here || run_is_below {
                bail!(
                    "a run is working in {}{}, and two runs in nested folders would mix up their changes; wait for \
                     that run to end, or stop it",
                    if run_is_here { "" } else { "a folder inside " },
                    path.display()
                );
            }
        }
        Ok(signs)
    }
}

impl Drop for Signs {
    /// Closing the folders would not do: a child that another thread is starting has them open for a moment.
    fn drop(&mut self) {
        for folder in &self.folders {
            os::take_down(folder, Sign::RunIsHere);
            os::take_down(folder, Sign::RunIsBelow);
        }
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod os {
    use std::fs::File;
    use std::os::fd::AsRawFd;

    use libc::{F_OFD_GETLK, F_OFD_SETLK, F_RDLCK, F_UNLCK, F_WRLCK, c_int, c_short};

    use super::Sign;

    pub fn put_up(folder: &File, sign: Sign) {
        ask(folder, F_OFD_SETLK, F_RDLCK as c_short, sign);
    }

    pub fn take_down(folder: &File, sign: Sign) {
        ask(folder, F_OFD_SETLK, F_UNLCK as c_short, sign);
    }

    /// Asks what would stand in the way of an exclusive lock.
    pub fn another_has(folder: &File, sign: Sign) -> bool {
        ask(folder, F_OFD_GETLK, F_WRLCK as c_short, sign) == Some(F_RDLCK as c_short)
    }

    /// Returns the kind of lock in the system's answer, unless the request failed.
    #[expect(unsafe_code, reason = "no safe crate has open file description locks for both Linux and macOS")]
    fn ask(folder: &File, request: c_int, kind: c_short, sign: Sign) -> Option<c_short> {
        // SAFETY: `flock` holds only numbers, so all zeros is a valid one.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        lock.l_type = kind;
        lock.l_start = sign as libc::off_t;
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

    use super::Sign;

    pub fn put_up(_folder: &File, _sign: Sign) {}

    pub fn take_down(_folder: &File, _sign: Sign) {}

    pub fn another_has(_folder: &File, _sign: Sign) -> bool {
        false
    }
}
