//! Turns a failed run of a GitHub Actions workflow into a bug report.

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use super::gh::RepositoryApi;
use super::job_log::FailedSteps;
use super::reference::{NumberedReference, RunPart};
use super::visible_text::of_plain_text;
use super::{FetchedReport, Gh};
use crate::model::github::ReportSource;
use crate::model::ids::CommitId;
use crate::model::text;

const FAILED_CONCLUSIONS: [&str; 2] = ["failure", "timed_out"];
/// A job that outlasts its time limit ends like this, and so does one that a person or a newer run has stopped.
const CANCELLED: &str = "cancelled";
const MAX_LISTED_STEPS: usize = 20;

/// The branch and commit that the user has checked out.
pub struct CheckedOut {
    /// `None` on a detached HEAD.
    pub branch: Option<String>,
    pub commit: Option<CommitId>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedRun {
    database_id: u64,
    workflow_name: String,
    /// Empty while the run is in progress.
    conclusion: String,
    head_sha: CommitId,
    /// What started the run, such as `push` or `pull_request`.
    event: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WorkflowRun {
    workflow_name: String,
    status: String,
    head_sha: CommitId,
    url: String,
    jobs: Vec<WorkflowJob>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WorkflowJob {
    database_id: u64,
    name: String,
    steps: Option<Vec<WorkflowStep>>,
}

#[derive(Deserialize)]
struct WorkflowStep {
    name: String,
    conclusion: String,
}

impl WorkflowJob {
    fn steps_that_ended_as(&self, conclusions: &[&str]) -> Vec<&WorkflowStep> {
        self.steps.iter().flatten().filter(|step| conclusions.contains(&step.conclusion.as_str())).collect()
    }
}

impl Gh {
    /// `is_own_commit` says whether the user's repository has a commit.
    pub async fn latest_failure(
        &self,
        checked_out: &CheckedOut,
        is_own_commit: impl Fn(&CommitId) -> bool,
    ) -> Result<NumberedReference> {
        let filter = checked_out.branch.as_ref().map(|branch| format!("--branch={branch}"));
        let mut args = vec!["run", "list", "--limit=100", "--json=databaseId,workflowName,conclusion,headSha,event"];
        args.extend(filter.as_deref());
        let mut runs: Vec<ListedRun> = self.json(&args).await.context("cannot list the workflow runs")?;
        // GitHub also lists the pull requests from forks whose branch has the same name.
        runs.retain(|run| !run.event.starts_with("pull_request") || is_own_commit(&run.head_sha));
        if checked_out.branch.is_none() {
            runs.retain(|run| Some(&run.head_sha) == checked_out.commit.as_ref());
        }
        let number = latest_unfixed_failure(&runs).with_context(|| {
            let place = checked_out.branch.as_deref().unwrap_or("this commit");
            format!("no workflow is failing on {place}; to use an older run, pass --ci an id from `gh run list`")
        })?;
        Ok(NumberedReference::in_this_repository(number))
    }

    pub async fn workflow_run(&self, wanted: &NumberedReference, checked_out: &CheckedOut) -> Result<FetchedReport> {
        let id = wanted.number;
        let mut selector = wanted.arguments();
        selector.extend(self.attempt_of(wanted).await.map(|attempt| format!("--attempt={attempt}")));
        let view = |flag| [vec!["run", "view", flag], selector.iter().map(String::as_str).collect()].concat();
        let run: WorkflowRun = self
            .json(&view("--json=workflowName,status,headSha,url,jobs"))
            .await
            .map_err(|error| anyhow!("cannot read workflow run {id}: {error:#}; `gh run list` shows the ids"))?;
        ensure!(run.status == "completed", "workflow run {id} has not finished; wait for it with `gh run watch {id}`");
        let failed = run.failed_steps();
        ensure!(!failed.is_empty(), "workflow run {id} has no failed step; `gh run list` shows the runs that failed");

        let mut logs = FailedSteps::new();
        let mut outcome = self.stream(&view("--log-failed"), None, |bytes| logs.feed_labelled(bytes)).await;
        if logs.is_empty() {
            // gh can succeed and print nothing, when it cannot match the log's files to the steps.
            outcome = self.read_whole_jobs(&run, &mut logs).await;
        }
        let advice = "if it has expired, run the workflow again";
        outcome.map_err(|error| anyhow!("cannot read the log of workflow run {id}: {error:#}; {advice}"))?;
        ensure!(!logs.is_empty(), "the log of workflow run {id} is empty; {advice}");

        let warning = (Some(&run.head_sha) != checked_out.commit.as_ref())
            .then(|| format!("The workflow ran on commit {:.10}, which is not the one checked out.", run.head_sha));
        let mut parts = vec![
            format!("The workflow {} fails in {}", run.workflow_name, failed[0]),
            format!("It ran on GitHub Actions. The steps that failed: {}.", text::list(&failed, MAX_LISTED_STEPS)),
        ];
        parts.extend(warning.clone());
        parts.push(logs.into_text());
        let source = ReportSource::WorkflowRun { url: run.url };
        Ok(FetchedReport { text: of_plain_text(&parts.join("\n\n")), source, warning })
    }

    /// The attempt that a URL points into. Without this, gh would read the last one, which may have passed.
    async fn attempt_of(&self, wanted: &NumberedReference) -> Option<u64> {
        match wanted.part? {
            RunPart::Attempt(number) => Some(number),
            RunPart::Job(id) => {
                let (host, repository) = wanted.repository.as_ref()?.split_once('/')?;
                let (host, path) = (format!("--hostname={host}"), format!("repos/{repository}/actions/jobs/{id}"));
                self.json::<serde_json::Value>(&["api", &host, &path]).await.ok()?["run_attempt"].as_u64()
            }
        }
    }

    async fn read_whole_jobs(&self, run: &WorkflowRun, logs: &mut FailedSteps) -> Result<()> {
        let api = RepositoryApi::of_page(&run.url).context("gh did not print a valid URL for the workflow run")?;
        for job in run.jobs.iter().filter(|job| !job.steps_that_ended_as(run.conclusions_of_failure()).is_empty()) {
            if logs.is_full() {
                break;
            }
            let path = format!("{}/actions/jobs/{}/logs", api.path, job.database_id);
            let mut keep = |bytes: &[u8]| logs.feed_job(&job.name, bytes);
            // A newer gh prints a coloured log only with this flag, and an older one does not know the flag.
            if self.stream(&["api", &api.host_flag, &path, "--allow-escape-sequences"], None, &mut keep).await.is_err()
            {
                self.stream(&["api", &api.host_flag, &path], None, &mut keep).await?;
            }
        }
        Ok(())
    }
}

impl WorkflowRun {
    /// Cancelled steps count only if none has failed, because one failure usually cancels the other jobs.
    fn conclusions_of_failure(&self) -> &'static [&'static str] {
        let has_failure = self.jobs.iter().any(|job| !job.steps_that_ended_as(&FAILED_CONCLUSIONS).is_empty());
        if has_failure { &FAILED_CONCLUSIONS } else { &[CANCELLED] }
    }

    fn failed_steps(&self) -> Vec<String> {
        let mut names = Vec::new();
        for job in &self.jobs {
            for step in job.steps_that_ended_as(self.conclusions_of_failure()) {
                names.push(format!("{}: {}", job.name, step.name));
            }
        }
        names
    }
}

/// The id of the newest failed run whose workflow has not passed since. Failing that, it is a cancelled run that is the
/// last of its workflow, since no newer run can have stopped that one. `runs` must be sorted newest first.
fn latest_unfixed_failure(runs: &[ListedRun]) -> Option<u64> {
    let mut passed_since = Vec::new();
    for run in runs {
        if run.conclusion == "success" {
            passed_since.push(&run.workflow_name);
        } else if FAILED_CONCLUSIONS.contains(&run.conclusion.as_str()) && !passed_since.contains(&&run.workflow_name) {
            return Some(run.database_id);
        }
    }
    let is_last_of_workflow =
        |index: usize| runs[..index].iter().all(|newer| newer.workflow_name != runs[index].workflow_name);
    let cancelled =
        (0..runs.len()).find(|index| runs[*index].conclusion == CANCELLED && is_last_of_workflow(*index))?;
    Some(runs[cancelled].database_id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_skipped_if_its_workflow_has_passed_since() {
        for (newest_first, wanted) in [
            ("ci:failure ci:failure", Some(0)),
            ("ci: docs:success ci:cancelled ci:failure", Some(3)),
            ("ci:success ci:failure docs:timed_out", Some(2)),
            ("ci:success ci:failure", None),
            ("docs:success ci:cancelled ci:success", Some(1)),
            ("ci: ci:cancelled ci:success", None),
        ] {
            let mut runs = Vec::new();
            for (database_id, run) in (0..).zip(newest_first.split(' ')) {
                let (name, conclusion) = run.split_once(':').unwrap();
                let (workflow_name, conclusion) = (name.into(), conclusion.into());
                runs.push(ListedRun {
                    database_id,
                    workflow_name,
                    conclusion,
                    head_sha: CommitId::new(""),
                    event: "push".into(),
                });
            }
            assert_eq!(latest_unfixed_failure(&runs), wanted, "{newest_first}");
        }
    }
}
