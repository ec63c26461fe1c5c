//! The machine's processes.

use std::collections::HashSet;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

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
}
