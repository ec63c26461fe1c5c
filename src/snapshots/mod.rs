//! Stored versions of a project's files.

pub use crate::checkout::{Change, Entry, Repository, TreePath, git_version};

pub type Snapshots = crate::checkout::Checkout;

pub fn git_is_installed() -> bool {
    which::which("git").is_ok()
}
