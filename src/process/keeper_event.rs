//! The events that a keeper's threads send to its main thread, which decides when to terminate processes.

/// A shell's status for a command that was killed outright.
pub const STATUS_KILLED: u8 = 137;
/// A shell's status for a program that it cannot find.
pub const STATUS_NOT_FOUND: u8 = 127;
/// A shell's status for a program that it has found and cannot run.
pub const STATUS_CANNOT_RUN: u8 = 126;

pub enum KeeperEvent {
    /// The command itself has ended, with this status.
    Exited(u8),
    /// The keeper has no child left. Orphans that it could not adopt may still run.
    NoChildren,
    /// Kill the command's orphans, and tell daveloop how many there were.
    EndStrays,
    /// Ask the processes to exit, and kill them after a grace period.
    Terminate,
    /// Kill the processes immediately.
    Kill,
}

impl KeeperEvent {
    /// A status that is unknown, or too large to pass on, counts as a plain failure.
    pub fn exited(status: Option<i32>) -> Self {
        Self::Exited(status.and_then(|status| status.try_into().ok()).unwrap_or(1))
    }
}
