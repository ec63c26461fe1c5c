//! Takes a run's changes to the user: into their folder, a commit, a branch or a pull request, and back out again.

pub mod apply;
pub mod branch;
pub mod commit_message;
pub mod pull_request;
mod selection;
pub mod undo;
