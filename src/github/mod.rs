//! Access to GitHub through the user's `gh`. No other module runs `gh`.

mod gh;
mod issue;
mod job_log;
mod pulls;
mod reference;
mod visible_text;
mod workflow_run;

pub use gh::Gh;
pub use pulls::{HostedRepository, NewPullRequest, owner_and_name};
pub use reference::Reference;
pub use workflow_run::CheckedOut;

use crate::model::github::ReportSource;

/// A bug report made from a GitHub issue or workflow run.
pub struct FetchedReport {
    pub text: String,
    pub source: ReportSource,
    /// A warning to show the user before the run spends money on this report.
    pub warning: Option<String>,
}
