//! Starts daveloop again, as a process that may outlive this one.

use std::ffi::OsString;
use std::io;
use std::process::{Child, Command, Stdio};

use super::debug_log::{self, CommandEnd, DebugLogEntry, LoggedCommand};
use super::os;

/// Starts a detached daveloop in `role`, with its stdout and stderr piped to this process.
pub fn respawn_detached(role: &str, args: &[OsString]) -> io::Result<Child> {
    let program = std::env::current_exe()?;
    let args = [&[role.into()], args].concat();
    let mut command = Command::new(&program);
    command.args(&args).stdout(Stdio::piped()).stderr(Stdio::piped());
    os::without_console(&mut command);
    os::keep_output_from_children();
    debug_log::hand_over_to(&mut command);

    let mut log_entry =
        DebugLogEntry::begin(&LoggedCommand { program: program.as_os_str(), shell: false, args: &args, dir: None });
    let spawned = command.spawn();
    match &spawned {
        Ok(child) => log_entry.finish(CommandEnd::Detached { process_id: child.id() }),
        Err(error) => log_entry.finish(CommandEnd::NotStarted(error)),
    }
    spawned
}
