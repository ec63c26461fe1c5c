//! Reads the list of processes and their parents from `/proc`.

use std::fs::{self, DirEntry};

// The positions of two fields in `/proc/ID/stat`, counted from the field after the process's name.
const PARENT_FIELD: usize = 1;
const START_TIME_FIELD: usize = 19;

pub struct ProcessTable {
    processes: Vec<ProcessInfo>,
}

struct ProcessInfo {
    id: u32,
    parent: u32,
    started: u64,
}

impl ProcessTable {
    /// Reads all of `/proc`, because some kernels lack `task/*/children`. Empty where there is no `/proc`.
    pub fn read() -> Self {
        let processes = match fs::read_dir("/proc") {
            Ok(entries) => entries.flatten().filter_map(|entry| ProcessInfo::read(&entry)).collect(),
            Err(_) => Vec::new(),
        };
        Self { processes }
    }

    pub fn is_empty(&self) -> bool {
        self.processes.is_empty()
    }

    pub fn children_oldest_first(&self, parent: u32) -> Vec<u32> {
        let mut children: Vec<_> = self.processes.iter().filter(|process| process.parent == parent).collect();
        children.sort_by_key(|process| (process.started, process.id));
        children.iter().map(|process| process.id).collect()
    }

    /// Everything below `ancestor`, parents first.
    pub fn descendants(&self, ancestor: u32) -> Vec<u32> {
        self.with_descendants(self.children_oldest_first(ancestor))
    }

    /// `roots`, followed by everything below them.
    pub fn with_descendants(&self, roots: Vec<u32>) -> Vec<u32> {
        let mut found = roots;
        // The table is not read atomically, so a reused id could form a cycle. The bound prevents an endless loop.
        for next in 0..self.processes.len() {
            let Some(&parent) = found.get(next) else { break };
            found.extend(self.children_oldest_first(parent));
        }
        found
    }
}

/// How many children a process has, without reading the whole table. `None` where the kernel does not list them.
pub fn count_children(parent: u32) -> Option<usize> {
    let mut count = 0;
    for thread in fs::read_dir(format!("/proc/{parent}/task")).ok()? {
        let children = fs::read_to_string(thread.ok()?.path().join("children")).ok()?;
        count += children.split_whitespace().count();
    }
    Some(count)
}

impl ProcessInfo {
    /// Reads one entry of `/proc`. `None` if it is not a process, or if the process has exited.
    fn read(entry: &DirEntry) -> Option<Self> {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name is in brackets, and may hold any bytes, brackets and spaces included.
        let after_name = &stat[memchr::memrchr(b')', &stat)? + 1..];
        let fields: Vec<_> = str::from_utf8(after_name).ok()?.split_whitespace().collect();
        let parent = fields.get(PARENT_FIELD)?.parse().ok()?;
        let started = fields.get(START_TIME_FIELD)?.parse().ok()?;
        Some(Self { id, parent, started })
    }
}
