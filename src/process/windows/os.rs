//! Programs and consoles on Windows.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::io::{AsRawHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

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
