//! The machine's processes, and which of them a keeper's command has started.

use std::collections::HashSet;
use std::ffi::OsString;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::protocol::KeeperMark;

/// The processes at one moment. It is empty where the system does not list them.
pub struct ProcessTable(Option<System>);

impl ProcessTable {
    /// Reads the name, parent and start time of every process.
    pub fn read() -> Self {
        let mut table = Self(System::new().ok());
        table.refresh(ProcessesToUpdate::All, ProcessRefreshKind::nothing());
        table
    }

    /// Reads more about some of the processes.
    pub fn read_details(&mut self, ids: &[Pid], details: ProcessRefreshKind) {
        self.refresh(ProcessesToUpdate::Some(ids), details);
    }

    fn refresh(&mut self, processes: ProcessesToUpdate, details: ProcessRefreshKind) {
        if let Some(system) = &mut self.0 {
            system.refresh_processes_specifics(processes, false, details.without_tasks());
        }
    }

    pub fn get(&self, id: Pid) -> Option<&Process> {
        self.0.as_ref()?.process(id)
    }

    /// The ids of the running processes that `is_wanted` accepts.
    pub fn select(&self, is_wanted: impl Fn(&Process) -> bool) -> Vec<Pid> {
        let all = self.0.iter().flat_map(|system| system.processes().values());
        all.filter(|process| process.status() != ProcessStatus::Zombie && is_wanted(process))
            .map(Process::pid)
            .collect()
    }

    /// Everything that has been started under a keeper, and still runs.
    ///
    /// A process whose parent has exited is still known by the keeper's session or by the mark in its environment. On
    /// Linux it also becomes the keeper's child.
    pub fn started_under(&mut self, keeper: Pid, mark: &KeeperMark) -> HashSet<Pid> {
        let Some(keeper_started) = self.get(keeper).map(Process::start_time) else { return HashSet::new() };
        let younger = self.select(|process| process.start_time() >= keeper_started && process.pid() != keeper);
        self.read_details(&younger, ProcessRefreshKind::nothing().with_environ(UpdateKind::Always));

        let marked = OsString::from(format!("{}={mark}", KeeperMark::VARIABLE));
        let roots = self.select(|process| {
            let has_left_a_trace = process.parent() == Some(keeper) || process.environ().contains(&marked);
            younger.contains(&process.pid()) && (has_left_a_trace || process.session_id() == Some(keeper))
        });
        self.with_descendants(roots)
    }

    /// `roots`, and everything below them.
    pub fn with_descendants(&self, mut roots: Vec<Pid>) -> HashSet<Pid> {
        let mut found = HashSet::new();
        while let Some(id) = roots.pop() {
            if found.insert(id) {
                roots.extend(self.select(|process| process.parent() == Some(id)));
            }
        }
        found
    }

    /// The child of `parent` that was started first.
    pub fn oldest_child(&self, parent: Pid) -> Option<Pid> {
        let children = self.select(|process| process.parent() == Some(parent));
        children.into_iter().min_by_key(|id| (self.get(*id).map(Process::start_time), *id))
    }
}
