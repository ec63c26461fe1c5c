//! Fetches the bug reports that are on GitHub.

use anyhow::Result;

use crate::github::{CheckedOut, FetchedReport, Gh, Reference};
use crate::run::project::Project;

pub async fn fetch(project: &Project, reference: &Reference) -> Result<FetchedReport> {
    let gh = Gh::find(&project.dir)?;
    if !matches!(reference, Reference::Issue(_)) {
        gh.version().await?;
    }
    match reference {
        Reference::Issue(issue) => gh.issue(issue).await,
        Reference::WorkflowRun(run) => gh.workflow_run(run, &checked_out(project)).await,
        Reference::LatestFailure => {
            let work_tree = project.repository_for("--ci latest")?.work_tree();
            let here = checked_out(project);
            let latest = gh.latest_failure(&here, |commit| work_tree.commit_named(commit).is_some()).await?;
            gh.workflow_run(&latest, &here).await
        }
    }
}

fn checked_out(project: &Project) -> CheckedOut {
    let Some(repository) = project.repository() else { return CheckedOut { branch: None, commit: None } };
    CheckedOut { branch: repository.branch(), commit: repository.head() }
}
