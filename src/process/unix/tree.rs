//! Ends the processes that a keeper's command has started, on Unix.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{self, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus};
use sysinfo::{Pid, Process, ProcessRefreshKind, UpdateKind};

use super::keeper_event::KeeperEvent;
use super::os::leave_terminal;
use super::process_table::ProcessTable;
use super::protocol::GRACE;

/// A variable that the command's processes inherit, with a value that no other keeper has.
const MARK_VARIABLE: &str = "DAVELOOP_KEEPER";

/// daveloop's end of a keeper's stdin. It is a socket, so that the keeper can answer.
pub type KeeperChannel = UnixStream;

/// Returns the keeper's end, and daveloop's.
pub fn keeper_channel() -> io::Result<(OwnedFd, KeeperChannel)> {
    let (keepers_end, own_end) = UnixStream::pair()?;
    Ok((keepers_end.into(), own_end))
}

/// Reads the keeper's answer to a request to end strays. `None` if it gives none.
pub fn read_stray_count(channel: &KeeperChannel) -> Option<usize> {
    channel.set_read_timeout(Some(GRACE * 2)).ok()?;
    BufReader::new(channel).lines().next()?.ok()?.parse().ok()
}

/// The processes that have been started under this keeper, which are called its members.
///
/// On Linux, a process whose parent exits becomes the keeper's child. Elsewhere it is recognised by the mark in its
/// environment, or because the keeper has seen it or its session before.
pub struct ProcessTree {
    keeper: Pid,
    /// The mark, as `NAME=VALUE`.
    mark: OsString,
    adopts_orphans: bool,
    /// The ids of the members and of their sessions, when the processes were last read. Ids are reused, so each
    /// reading replaces the whole set.
    known: RefCell<HashSet<Pid>>,
}

impl ProcessTree {
    /// Makes this process the root of a process tree, in which `command` is about to start.
    pub fn create(command: &mut Command) -> io::Result<Self> {
        leave_terminal();
        #[cfg(target_os = "linux")]
        let adopts_orphans = process::set_child_subreaper(Some(process::getpid())).is_ok();
        #[cfg(not(target_os = "linux"))]
        let adopts_orphans = false;

        let value = uuid::Uuid::new_v4().to_string();
        command.env(MARK_VARIABLE, &value);
        let keeper = Pid::from_u32(std::process::id());
        Ok(Self { keeper, mark: format!("{MARK_VARIABLE}={value}").into(), adopts_orphans, known: RefCell::default() })
    }

    /// Notes the current members, in case their parents exit. A server that sets its own title overwrites the mark.
    pub fn track_members(&self) {
        if !self.adopts_orphans {
            self.members(&mut ProcessTable::read());
        }
    }

    /// Kills the members that are no longer below `command`, and tells daveloop how many there were.
    pub fn end_strays(&self, command: u32) {
        let deadline = Instant::now() + GRACE;
        let mut max_seen = 0;
        while Instant::now() < deadline && self.may_have_strays(command) {
            let mut table = ProcessTable::read();
            let strays = &self.members(&mut table) - &table.with_descendants(vec![Pid::from_u32(command)]);
            if strays.is_empty() {
                break;
            }
            max_seen = max_seen.max(strays.len());
            signal_all(&strays, Signal::KILL);
            std::thread::sleep(Duration::from_millis(5));
        }
        let _ = rustix::io::write(io::stdin(), format!("{max_seen}\n").as_bytes());
    }

    /// A keeper that adopts orphans has no strays while `command` is its only child. Listing its children after each
    /// turn is much quicker than reading every process of the machine.
    fn may_have_strays(&self, command: u32) -> bool {
        if !self.adopts_orphans {
            return true;
        }
        let children = fs::read_to_string(format!("/proc/self/task/{}/children", self.keeper)).unwrap_or_default();
        children.trim() != command.to_string()
    }

    pub fn terminate(&self, command: u32) {
        self.signal(command, Signal::TERM);
    }

    pub fn kill(&self, command: u32) {
        self.signal(command, Signal::KILL);
    }

    /// Whether any member still runs that is not the keeper's child.
    pub fn has_orphans(&self) -> bool {
        !self.adopts_orphans && !self.members(&mut ProcessTable::read()).is_empty()
    }

    /// The memory that the largest process uses, in bytes.
    pub fn most_memory_used(&self) -> u64 {
        let mut table = ProcessTable::read();
        let members = Vec::from_iter(self.members(&mut table));
        table.read_details(&members, ProcessRefreshKind::nothing().with_memory());
        members.iter().filter_map(|id| Some(table.get(*id)?.memory())).max().unwrap_or(0)
    }

    fn members(&self, table: &mut ProcessTable) -> HashSet<Pid> {
        let Some(keeper_started) = table.get(self.keeper).map(Process::start_time) else { return HashSet::new() };
        let is_younger = |process: &Process| process.start_time() >= keeper_started && process.pid() != self.keeper;
        table.read_details(&table.select(is_younger), ProcessRefreshKind::nothing().with_environ(UpdateKind::Always));

        let mut known = self.known.take();
        known.insert(self.keeper);
        let is_member = |process: &Process| {
            let ids = [Some(process.pid()), process.parent(), process.session_id()];
            ids.iter().flatten().any(|id| known.contains(id)) || process.environ().contains(&self.mark)
        };
        let members = table.with_descendants(table.select(|process| is_younger(process) && is_member(process)));
        if !self.adopts_orphans {
            // A daemon of the user's can start a marked process, and the daemon's session must be left alone.
            let sessions = members.iter().filter_map(|id| table.get(*id)?.session_id());
            let own_sessions = sessions.filter(|session| known.contains(session));
            self.known.replace(members.iter().copied().chain(own_sessions).collect());
        }
        members
    }

    fn signal(&self, command: u32, signal: Signal) {
        // Most commands leave nothing behind, and then there is no need to read every process of the machine.
        if self.adopts_orphans && !has_children() {
            return;
        }
        let mut table = ProcessTable::read();
        if table.get(self.keeper).is_some() {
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

fn has_children() -> bool {
    let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(process::waitid(WaitId::All, only_look), Err(Errno::CHILD))
}

/// A shell reports death by a signal as 128 plus the signal's number.
fn shell_status(status: WaitStatus) -> Option<i32> {
    match status.terminating_signal() {
        Some(signal) => Some(128 + signal),
        None => status.exit_status(),
    }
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
