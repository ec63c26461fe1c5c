//! Where a run works, as opposed to where its records are kept.

use std::path::PathBuf;

use super::project::Project;
use crate::checkout::Checkout;
use crate::model::settings::Header;

/// The agent, the project's commands, snapshots and swaps all go by this, and never by the project's own folder.
pub struct Workplace {
    pub checkout: Checkout,
    /// Where the agent and the commands start: the checkout's root, or a folder below it.
    pub dir: PathBuf,
}

impl Workplace {
    /// The user's own folder.
    pub fn in_place(project: &Project, run: &Header) -> Self {
        Self { checkout: project.checkout_for(run), dir: run.dir.clone() }
    }
}
