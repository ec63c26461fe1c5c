//! Programs, terminals and limits on Unix.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::process::{self, Resource, Rlimit};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, Winsize};

use super::limits::ResourceLimits;

/// The path of daveloop's own binary. On Linux it is `/proc/self/exe`, which still works after an upgrade has replaced
/// the binary, and which keeps `pkill daveloop` from matching the keeper.
pub fn own_program() -> io::Result<PathBuf> {
    let link = Path::new("/proc/self/exe");
    if cfg!(target_os = "linux") && link.exists() { Ok(link.into()) } else { std::env::current_exe() }
}

/// Options that create a file which only its owner can read.
pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.mode(0o600);
    options
}

pub fn program(name: &OsStr, _dir: Option<&Path>) -> Command {
    Command::new(name)
}

pub fn own_group(command: &mut Command) {
    command.process_group(0);
}

/// Gives the command a new terminal, and returns the side from which its output is read.
#[expect(unsafe_code, reason = "a session can only be begun between fork and exec")]
pub fn attach_terminal(command: &mut Command) -> io::Result<Option<File>> {
    let screen = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&screen, FdFlags::CLOEXEC)?;
    pty::grantpt(&screen)?;
    pty::unlockpt(&screen)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(pty::ptsname(&screen, Vec::new())?, flags, Mode::empty())?;
    // The terminal is wide so that runners do not truncate test names.
    termios::tcsetwinsize(&terminal, Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 })?;
    // A pager would wait for a key.
    command.env("PAGER", "cat").env("GIT_PAGER", "cat");
    command.stdin(terminal.try_clone()?).stdout(terminal.try_clone()?).stderr(terminal.try_clone()?);
    let take_terminal = move || {
        process::setsid()?;
        Ok(process::ioctl_tiocsctty(&terminal)?)
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(take_terminal) };
    Ok(Some(screen.into()))
}

/// Does nothing, because a Unix process detaches itself from its terminal in [`leave_terminal`].
pub fn without_console(_command: &mut Command) {}

/// Does nothing, because a Unix child inherits only the output that it is given.
pub fn keep_output_from_children() {}

pub fn leave_terminal() {
    let _ = process::setsid();
}

/// Whether this process is in the foreground. Check it before reading the terminal, because the system suspends a
/// background job that does so.
pub fn owns_terminal() -> bool {
    match termios::tcgetpgrp(io::stdin()) {
        Ok(foreground) => foreground == process::getpgrp(),
        Err(_) => true,
    }
}

/// Waits until a line is typed while this process is in the foreground. Input that is meant for the shell is ignored.
pub fn wait_for_typed_line() {
    let stdin = io::stdin();
    loop {
        let was_interrupted = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None) == Err(Errno::INTR);
        if !was_interrupted && owns_terminal() {
            return;
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// Makes children inherit the file, so that its lock is released only when daveloop and all of them have exited.
pub fn share_with_children(file: &File) {
    let _ = rustix::io::fcntl_setfd(file, FdFlags::empty());
}

/// Installs signal handlers without undoing `nohup`.
#[expect(unsafe_code, reason = "no safe crate reads a signal's disposition")]
pub fn respecting_nohup<T>(install: impl FnOnce() -> T) -> T {
    // SAFETY: ignoring a signal runs no code of ours in a handler.
    let ignore_hangups = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    let before = ignore_hangups();
    let installed = install();
    if before == libc::SIG_IGN {
        ignore_hangups();
    }
    installed
}

/// Applies the limits to this process and its descendants.
pub fn limit(limits: ResourceLimits) {
    // The limit is on data rather than address space: Node, Go and Java reserve far more than they use.
    lower_limit(Resource::Data, limits.memory_bytes);
    lower_limit(Resource::Cpu, limits.cpu_seconds);
    lower_limit(Resource::Fsize, limits.file_bytes);
    lower_limit(Resource::Core, 0);
}

fn lower_limit(resource: Resource, max: u64) {
    // The call fails where the limit is already lower, and for memory on macOS. The keeper also watches the memory.
    let _ = process::setrlimit(resource, Rlimit { current: Some(max), maximum: Some(max) });
}
