//! GitHub, through the user's `gh`. The only code that runs it.

mod gh;
mod issue;
mod job_log;
mod pulls;
mod reference;
mod visible_text;
mod workflow_run;

pub use gh::Gh;
pub use pulls::{HostedRepository, Proposal, owner_and_name};
pub use reference::Reference;
pub use workflow_run::CheckedOut;

use crate::model::github::ReportSource;

/// A bug report that was made from something on GitHub.
pub struct FetchedReport {
    pub text: String,
    pub source: ReportSource,
    /// What the user should know before money is spent on it.
    pub doubt: Option<String>,
}
