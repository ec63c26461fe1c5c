//! Process trees on Windows: the keeper sits in a Job Object that kills its members when the keeper exits.

use std::io::{self, PipeReader, PipeWriter};
use std::process::{Child, Command};
use std::sync::mpsc::Sender;

use win32job::{ExtendedLimitInfo, Job};

use super::keeper_event::{KeeperEvent, STATUS_KILLED};

/// daveloop's end of a keeper's stdin.
pub type KeeperChannel = PipeWriter;

/// Returns the keeper's end, and daveloop's.
pub fn keeper_channel() -> io::Result<(PipeReader, KeeperChannel)> {
    io::pipe()
}

/// Returns `None`, because a job cannot tell orphans from the command's own helpers.
pub fn read_stray_count(_channel: &KeeperChannel) -> Option<usize> {
    None
}

pub struct ProcessTree;

impl ProcessTree {
    pub fn create(_command: &mut Command) -> io::Result<Self> {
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

    /// Does nothing, because the job tracks its members itself.
    pub fn track_members(&self) {}

    pub fn end_strays(&self, _command: u32) {}

    /// The keeper need not wait for orphans, because they end with the job.
    pub fn has_orphans(&self) -> bool {
        false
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
