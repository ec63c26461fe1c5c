//! Ends the processes that a keeper's command has started, on Unix.

use std::collections::HashSet;
use std::io;
use std::process::Child;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{self, Signal, WaitOptions, WaitStatus};
use sysinfo::{Pid, ProcessRefreshKind};

use super::keeper_event::KeeperEvent;
use super::os::leave_terminal;
use super::process_table::ProcessTable;
use super::protocol::KeeperMark;

/// The processes that have been started under this keeper.
pub struct ProcessTree {
    mark: KeeperMark,
}

impl ProcessTree {
    /// Makes this process the root of a process tree.
    pub fn create(mark: KeeperMark) -> io::Result<Self> {
        leave_terminal();
        // A subreaper adopts every orphan below it, even one that has dropped the mark. Some sandboxes forbid it.
        #[cfg(target_os = "linux")]
        let _ = process::set_child_subreaper(Some(process::getpid()));
        Ok(Self { mark })
    }

    pub fn terminate(&self, command: u32) {
        self.signal(command, Signal::TERM);
    }

    pub fn kill(&self, command: u32) {
        self.signal(command, Signal::KILL);
    }

    pub fn is_empty(&self) -> bool {
        self.members(&mut ProcessTable::read()).is_empty()
    }

    /// The memory that the largest process uses, in bytes.
    pub fn most_memory_used(&self) -> u64 {
        let mut table = ProcessTable::read();
        let members = Vec::from_iter(self.members(&mut table));
        table.read_details(&members, ProcessRefreshKind::nothing().with_memory());
        members.iter().filter_map(|id| Some(table.get(*id)?.memory())).max().unwrap_or(0)
    }

    fn members(&self, table: &mut ProcessTable) -> HashSet<Pid> {
        table.started_under(Pid::from_u32(std::process::id()), &self.mark)
    }

    fn signal(&self, command: u32, signal: Signal) {
        let mut table = ProcessTable::read();
        if table.get(Pid::from_u32(std::process::id())).is_some() {
            signal_all(&self.members(&mut table), signal);
        } else if let Some(group) = pid(command) {
            // The system does not list its processes, as in a container without `/proc`.
            let _ = process::kill_process_group(group, signal);
        }
    }
}

/// Reaps the command and every orphan that the keeper adopts, and sends an event when no child is left.
pub fn reap(command: Child, events: &Sender<KeeperEvent>) {
    loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((child, status))) if Some(child) == pid(command.id()) => {
                let _ = events.send(KeeperEvent::exited(shell_status(status)));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => break,
        }
    }
    let _ = events.send(KeeperEvent::NoChildren);
}

/// A shell reports death by a signal as 128 plus the signal's number.
fn shell_status(status: WaitStatus) -> Option<i32> {
    match status.terminating_signal() {
        Some(signal) => Some(128 + signal),
        None => status.exit_status(),
    }
}

/// Kills the orphans of a keeper's command, and leaves the command alone. Returns how many there were.
pub fn end_strays(keeper: u32, mark: &KeeperMark) -> Option<usize> {
    let deadline = Instant::now() + Duration::from_secs(2);
    let mut max_seen = 0;
    loop {
        let strays = strays_of(Pid::from_u32(keeper), mark);
        if strays.is_empty() || Instant::now() > deadline {
            return Some(max_seen);
        }
        max_seen = max_seen.max(strays.len());
        signal_all(&strays, Signal::KILL);
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The processes under a keeper that are no longer below its command, which is its oldest child.
fn strays_of(keeper: Pid, mark: &KeeperMark) -> HashSet<Pid> {
    let mut table = ProcessTable::read();
    let attached = table.with_descendants(Vec::from_iter(table.oldest_child(keeper)));
    &table.started_under(keeper, mark) - &attached
}

fn signal_all(ids: &HashSet<Pid>, signal: Signal) {
    // A parent usually has the lower id. It goes first, so that a shell cannot go on to its next command.
    let mut ids = Vec::from_iter(ids);
    ids.sort();
    for process in ids.into_iter().filter_map(|id| pid(id.as_u32())) {
        let _ = process::kill_process(process, signal);
    }
}

fn pid(id: u32) -> Option<process::Pid> {
    process::Pid::from_raw(id.try_into().ok()?)
}
