//! Process trees on Windows: the keeper sits in a Job Object that kills its members when the keeper exits.

use std::io;
use std::process::Child;
use std::sync::mpsc::Sender;

use win32job::{ExtendedLimitInfo, Job};

use super::keeper_event::{KeeperEvent, STATUS_KILLED};
use super::protocol::KeeperMark;

pub struct ProcessTree;

impl ProcessTree {
    pub fn create(_mark: KeeperMark) -> io::Result<Self> {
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

    /// The keeper need not wait for anything, because whatever is left ends with the job.
    pub fn is_empty(&self) -> bool {
        true
    }

    /// Memory is not measured on Windows.
    pub fn most_memory_used(&self) -> u64 {
        0
    }
}

pub fn reap(mut command: Child, events: &Sender<KeeperEvent>) {
    let _ = events.send(KeeperEvent::exited(command.wait().ok().and_then(|status| status.code())));
    let _ = events.send(KeeperEvent::NoChildren);
}

/// Returns `None`, because a job cannot tell orphans from the command's own helpers.
pub fn end_strays(_keeper: u32, _mark: &KeeperMark) -> Option<usize> {
    None
}
