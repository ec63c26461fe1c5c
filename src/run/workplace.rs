//! Where a run works, as opposed to where its records are kept.

use std::path::PathBuf;

use super::own_copy::OwnCopy;
use super::project::Project;
use crate::checkout::Checkout;
use crate::model::header::Header;

/// The agent, the project's commands, snapshots and swaps all go by this, and never by the project's own folder.
pub struct Workplace {
    pub checkout: Checkout,
    /// Where the agent and the commands start: the checkout's root, or a folder below it.
    pub dir: PathBuf,
    /// `None` in the user's own folder, and for an isolated run whose copy is not made yet.
    pub copy: Option<OwnCopy>,
}

impl Workplace {
    /// The user's own folder. An isolated run gets a folder that does not exist, so that it can do no harm before its
    /// copy is made.
    pub fn at_first(project: &Project, run: &Header) -> Self {
        let checkout = project.checkout_for(run);
        if !run.isolated {
            return Self { checkout, dir: run.dir.clone(), copy: None };
        }
        let nowhere = project.home.run_dir(&run.id).join("nowhere");
        Self { checkout: checkout.copied_to(&nowhere, &nowhere), dir: nowhere, copy: None }
    }
}
