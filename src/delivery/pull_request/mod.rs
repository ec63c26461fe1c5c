//! `pr` and `--pr`: pushes a run's branch, and opens one pull request from it.
//!
//! Each step first checks whether it is already done, so `daveloop pr` can continue after a failure or a kill at any
//! point.

mod destination;
mod leaks;

use anyhow::{Context, Result, anyhow, ensure};

use self::destination::{PullRequestDestination, Start};
use super::branch::{BranchOutcome, FinishedRun};
use super::commit_message;
use crate::github::{Gh, NewPullRequest};
use crate::model::event::{Event, Sink};
use crate::model::github::PullRequest;
use crate::model::isolation::Branch;
use crate::model::state::{Placement, State};
use crate::process::withhold_github_tokens;
use crate::run::EndedRun;
use crate::run::project::Project;
use crate::run::recorder::Recorder;
use crate::run::records;
use crate::view;

pub struct PullRequestReport {
    /// The run's state, with secrets masked. Its `publication` field holds the outcome.
    pub run: State,
    pub was_open_before: bool,
    /// Warnings and notes to show to the user.
    pub notices: Vec<String>,
}

/// Checks what `--pr` will need, before any money is spent on a turn.
pub async fn check_ready(project: &Project) -> Result<()> {
    let repository = project.repository_for("--pr")?;
    let commit = repository.head().context("this repository has no commit; commit and push first")?;
    let branch = repository.branch();
    let start = Start { commit: &commit, branch: branch.as_deref(), chosen_base: None };
    destination::find(repository, &Gh::find(&project.dir)?, &start).await?;
    Ok(())
}

/// Runs `daveloop pr`. Problems with the run or its destination are returned as errors. A failure to commit, push or
/// open the pull request is recorded in the report.
pub async fn for_past_run(project: &Project, wanted: Option<&str>, base: Option<&str>) -> Result<PullRequestReport> {
    withhold_github_tokens();
    let mut no_view = Vec::new();
    let is_due = |run: &State| run.pull_request().is_none();
    let mut finished = FinishedRun::begin(project, "a pull request", wanted, is_due, &mut no_view)?;
    if finished.recorder.state.pull_request().is_some() {
        return Ok(PullRequestReport {
            run: finished.recorder.shown,
            was_open_before: true,
            notices: finished.notices,
        });
    }
    let id = &finished.recorder.state.header.id;
    ensure!(
        wanted.is_some() || finished.recorder.state.placement != Placement::Undone,
        "run {id} has been undone; to publish its changes anyway, run `daveloop pr {id}`"
    );
    let gh = Gh::find(&project.dir)?;
    let destination = destination_of(&finished.recorder.state, project, &gh, base).await?;
    let outcome = match finished.make_branch().await? {
        BranchOutcome::Made | BranchOutcome::AlreadyDone => {
            publish(project, &gh, &destination, &mut finished.recorder).await
        }
        BranchOutcome::Refused { reason } => Err(anyhow!("cannot create the branch: {reason}")),
    };
    record(outcome, &mut finished.recorder);
    let (run, notices) = finished.finish()?;
    Ok(PullRequestReport { run, was_open_before: false, notices })
}

/// Opens the pull request of a run that has just ended, if `--pr` was given and the run has a fix.
pub async fn open_if_due(run: &mut EndedRun<'_>) {
    if !run.is_journalled || !run.recorder.state.needs_pull_request() {
        return;
    }
    let (project, recorder) = (run.project, &mut run.recorder);
    // A fix that was proved just as the time ran out is still published.
    let stop = run.stop.without_deadline();
    recorder.note("Pushing the branch, and opening a pull request".into());
    let outcome = async {
        let gh = Gh::find(&project.dir)?.stopped_by(stop);
        let destination = destination_of(&recorder.state, project, &gh, None).await?;
        publish(project, &gh, &destination, recorder).await
    };
    let outcome = outcome.await;
    record(outcome, recorder);
}

async fn destination_of(
    run: &State,
    project: &Project,
    gh: &Gh,
    chosen_base: Option<&str>,
) -> Result<PullRequestDestination> {
    let commit = run.start_commit.as_ref().context("the repository had no commit when the run began")?;
    let start = Start { commit, branch: run.header.start_branch.as_deref(), chosen_base };
    destination::find(project.repository_for("a pull request")?, gh, &start).await
}

fn record(outcome: Result<PullRequest>, recorder: &mut Recorder) {
    match outcome {
        Ok(pull_request) => recorder.emit(Event::PullRequestOpened(pull_request)),
        Err(error) => recorder.emit(Event::PullRequestFailed { reason: format!("{error:#}") }),
    }
}

async fn publish(
    project: &Project,
    gh: &Gh,
    destination: &PullRequestDestination,
    recorder: &mut Recorder<'_>,
) -> Result<PullRequest> {
    let remote = &destination.push_to;
    let mut branch = recorder.state.branch.clone().context("the fix has not been committed to a branch")?;
    let on_remote = remote.branches().await.with_context(|| format!("cannot reach the remote {}", remote.name))?;
    let was_pushed = on_remote.get(&branch.name) == Some(&branch.commit);
    if !was_pushed {
        leaks::refuse_leaks(project, recorder)?;
        let checkout = project.checkout();
        let committer = checkout.committer().context("the project is not a git repository")?;
        if committer.tip_of(&branch.name).as_ref() != Some(&branch.commit) {
            recorder.warn(format!(
                "The work that you added to {} is not pushed, because it has not been tested.",
                branch.name
            ));
        }
        if on_remote.contains_key(&branch.name) {
            // Another clone has made a branch of that name, as an earlier job in CI would.
            let name = committer.rename_branch(&branch.name, |name| on_remote.contains_key(name))?;
            branch = Branch { name, ..branch };
            recorder.emit(Event::Branched(branch.clone()));
        }
        remote.push(&branch.commit, &branch.name).await.with_context(|| format!("cannot push to {}", remote.name))?;
    }

    let run = &recorder.shown;
    let proposal = NewPullRequest {
        repository: &destination.hosted,
        base: &destination.base,
        branch: &branch.name,
        fork_owner: destination.fork_owner.as_deref(),
        title: commit_message::of_run(recorder).subject,
        body: view::markdown::pull_request_body(run, &records::local_paths(run), &destination.hosted.url),
        draft: !run.is_green(),
    };
    if was_pushed && let Some(existing) = gh.find_pull_request(&proposal).await? {
        return Ok(existing);
    }
    gh.open_pull_request(proposal).await
}
