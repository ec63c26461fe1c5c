//! Process trees on Windows: the keeper sits in a Job Object that kills its members when the keeper exits.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::io::{AsRawHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::mpsc::Sender;

use win32job::{ExtendedLimitInfo, Job};

use super::keeper_event::{KeeperEvent, STATUS_KILLED};
use super::limits::ResourceLimits;

const CREATE_NEW_PROCESS_GROUP: u32 = 0x0000_0200;
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// A Windows file takes its permissions from its folder.
pub fn private_file() -> OpenOptions {
    File::options()
}

/// No command gets a terminal of its own here.
pub fn attach_terminal(_command: &mut Command) -> io::Result<Option<File>> {
    Ok(None)
}

/// A command for the program `name`, looked up on `PATH`. The standard library finds only `.exe` files, but `npm` and
/// similar tools are `.cmd` files.
pub fn program(name: &OsStr, dir: Option<&Path>) -> Command {
    match which::which_in(name, std::env::var_os("PATH"), dir.unwrap_or(Path::new("."))) {
        Ok(path) => Command::new(path),
        Err(_) => Command::new(name),
    }
}

pub fn own_group(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

pub fn without_console(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
}

/// Stops children from inheriting daveloop's stdout and stderr. Otherwise a program that reads daveloop's output would
/// wait until a detached run ends.
#[expect(unsafe_code, reason = "the standard library cannot change a handle's flags")]
pub fn keep_output_from_children() {
    const HANDLE_FLAG_INHERIT: u32 = 1;
    unsafe extern "system" {
        fn SetHandleInformation(handle: RawHandle, mask: u32, flags: u32) -> i32;
    }
    for handle in [io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: the call reads no memory, and fails harmlessly on a handle that is not open.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// A Windows process is given its own console when it is created, in [`without_console`].
pub fn leave_terminal() {}

pub fn owns_terminal() -> bool {
    true
}

pub fn wait_for_typed_line() {}

/// Does nothing, because Windows locks belong to the process that took them.
pub fn share_with_children(_file: &File) {}

pub fn respecting_nohup<T>(install: impl FnOnce() -> T) -> T {
    install()
}

pub fn limit(_limits: ResourceLimits) {}

pub struct ProcessTree;

impl ProcessTree {
    pub fn create() -> io::Result<Self> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close());
        let job = job.map_err(io::Error::other)?;
        job.assign_current_process().map_err(io::Error::other)?;
        // The handle must close only with the process, or the keeper would be killed before it has a status.
        job.into_handle();
        Ok(Self)
    }

    /// Does nothing, because Windows cannot ask a console program to exit. It has the grace period to finish by itself.
    pub fn terminate(&self, _command: u32) {}

    pub fn kill(&self, _command: u32) {
        std::process::exit(STATUS_KILLED.into());
    }
}

pub fn reap(mut command: Child, events: &Sender<KeeperEvent>) {
    let _ = events.send(KeeperEvent::exited(command.wait().ok().and_then(|status| status.code())));
    let _ = events.send(KeeperEvent::Empty);
}

/// Does nothing, because a job cannot tell orphans from the agent's own helpers. They all end with the job.
pub fn end_strays(_keeper: u32) -> usize {
    0
}
