//! Process trees, terminals and limits on Unix. Only Linux can find orphans; elsewhere the process group must do.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, FdFlags};
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};

use super::limits::Limits;
use super::news::News;

/// On Linux this path still works after an upgrade has replaced the binary, and `pkill daveloop` misses the keeper.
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

pub fn shell(line: &OsStr) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(line);
    command
}

pub fn program(name: &OsStr, _dir: Option<&Path>) -> Command {
    Command::new(name)
}

pub fn own_group(command: &mut Command) {
    command.process_group(0);
}

/// A Unix process leaves its terminal by itself, in [`leave_terminal`].
pub fn without_console(_command: &mut Command) {}

/// A Unix child holds only the output that it is given.
pub fn keep_output_from_children() {}

pub fn leave_terminal() {
    let _ = process::setsid();
}

/// A background job that reads its terminal is stopped by the system, so it must ask first.
pub fn owns_terminal() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()).map_or(true, |group| group == process::getpgrp())
}

/// Returns once a line has been typed for this process, and not for a shell that has put it in the background.
pub fn await_typing() {
    let stdin = io::stdin();
    while poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None) == Err(Errno::INTR) || !owns_terminal() {
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// Children inherit the file, so its lock is free only when daveloop and all of them are gone.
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

/// Applies to this process and all that it starts.
pub fn limit(limits: Limits) {
    // Data rather than address space: Node, Go and Java reserve far more than they use.
    let all = [
        (Resource::Data, limits.memory_bytes),
        (Resource::Cpu, limits.cpu_seconds),
        (Resource::Fsize, limits.file_bytes),
        (Resource::Core, 0),
    ];
    for (resource, most) in all {
        // Fails only where the limit is already lower.
        let _ = process::setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    }
}

/// The keeper's descendants.
pub struct Family;

impl Family {
    pub fn found() -> io::Result<Self> {
        leave_terminal();
        #[cfg(target_os = "linux")]
        process::set_child_subreaper(Some(process::getpid()))?;
        Ok(Self)
    }

    pub fn terminate(&self, command: u32) {
        signal_family(command, Signal::TERM);
    }

    pub fn kill(&self, command: u32) {
        signal_family(command, Signal::KILL);
    }
}

fn signal_family(command: u32, signal: Signal) {
    let table = process_table();
    if table.is_empty() {
        let _ = pid(command).map(|group| process::kill_process_group(group, signal));
    }
    signal_all(&descendants(&table, vec![std::process::id()])[1..], signal);
}

/// Collects the command and every orphan, and says when none is left.
pub fn reap(command: Child, news: &Sender<News>) {
    loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((child, status))) if Some(child) == pid(command.id()) => {
                let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                if cfg!(not(target_os = "linux")) {
                    let _ = process::kill_process_group(child, Signal::KILL);
                }
                let _ = news.send(News::exited(code));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => return drop(news.send(News::Empty)),
        }
    }
}

/// Kills the orphans that a keeper has adopted, and leaves its command alone. Returns how many there were.
pub fn end_strays(keeper: u32) -> usize {
    let (deadline, mut most) = (Instant::now() + Duration::from_secs(2), 0);
    loop {
        let table = process_table();
        let mut children: Vec<_> = table.iter().filter(|process| process.parent == keeper).collect();
        children.sort_by_key(|process| (process.started, process.id));
        let strays = descendants(&table, children.iter().skip(1).map(|process| process.id).collect());
        if strays.is_empty() || Instant::now() > deadline {
            return most;
        }
        most = most.max(strays.len());
        signal_all(&strays, Signal::KILL);
        std::thread::sleep(Duration::from_millis(5));
    }
}

struct Process {
    id: u32,
    parent: u32,
    started: u64,
}

/// Reads all of `/proc`, because some kernels lack `task/*/children`. Empty where there is no `/proc`.
fn process_table() -> Vec<Process> {
    let read = |entry: std::fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let mut fields = after_name.split_whitespace();
        Some(Process { id, parent: fields.nth(1)?.parse().ok()?, started: fields.nth(17)?.parse().ok()? })
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}

/// `roots`, followed by everything below them.
fn descendants(table: &[Process], mut roots: Vec<u32>) -> Vec<u32> {
    let mut next = 0;
    while let Some(&parent) = roots.get(next).filter(|_| next <= table.len()) {
        roots.extend(table.iter().filter(|process| process.parent == parent).map(|process| process.id));
        next += 1;
    }
    roots
}

fn signal_all(ids: &[u32], signal: Signal) {
    for process in ids.iter().filter_map(|id| pid(*id)) {
        let _ = process::kill_process(process, signal);
    }
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}
