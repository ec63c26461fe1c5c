//! Fetches the bug reports that are on GitHub.

use anyhow::Result;

use crate::github::{CheckedOut, FetchedReport, Gh, Reference};
use crate::run::project::Project;

pub async fn fetch(project: &Project, reference: &Reference) -> Result<FetchedReport> {
    let gh = Gh::find(&project.dir)?;
    match reference {
        Reference::Issue(issue) => gh.issue(issue).await,
        Reference::WorkflowRun(run) => gh.workflow_run(run, &checked_out(project)).await,
        Reference::LatestFailure => {
            project.repository_for("--ci latest")?;
            let here = checked_out(project);
            gh.workflow_run(&gh.latest_failure(&here).await?, &here).await
        }
    }
}

fn checked_out(project: &Project) -> CheckedOut {
    let Some(repository) = project.repository() else { return CheckedOut { branch: None, commit: None } };
    CheckedOut { branch: repository.branch(), commit: repository.head() }
}
