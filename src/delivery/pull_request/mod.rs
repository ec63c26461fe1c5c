//! `pr` and `--pr`: pushes a run's branch, and opens one pull request from it or brings that up to date.
//!
//! Each step first checks whether it is already done, so `daveloop pr` can continue after a failure or a kill at any
//! point.

mod destination;
mod leaks;
mod push;

use anyhow::{Context, Result, anyhow, ensure};

use self::destination::{PullRequestDestination, Start};
use super::branch::{BranchOutcome, FinishedRun};
use super::commit_message;
use super::private_text::PrivateText;
use crate::github::{Gh, NewPullRequest};
use crate::model::event::{Event, Sink};
use crate::model::github::PullRequest;
use crate::model::state::{Placement, State};
use crate::process::withhold_github_tokens;
use crate::run::EndedRun;
use crate::run::project::Project;
use crate::run::recorder::Recorder;
use crate::run::records;
use crate::store::files;
use crate::view;
use crate::view::markdown::PullRequestWording;

/// Where GitHub looks for a template, in upper or lower case.
const TEMPLATE_PATHS: [&str; 3] =
    [".github/pull_request_template.md", "pull_request_template.md", "docs/pull_request_template.md"];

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
    // A branch that the user has deleted is not made again, because they may have had a reason.
    let is_on_branch = finished.recorder.state.complete_branch().is_some();
    let branched = if is_on_branch { BranchOutcome::AlreadyDone } else { finished.make_branch().await? };
    let outcome = match branched {
        BranchOutcome::Made | BranchOutcome::AlreadyDone => {
            publish(project, &gh, &destination, &mut finished.recorder).await
        }
        BranchOutcome::Refused { reason } => Err(anyhow!("cannot create the branch: {reason}")),
    };
    record(outcome, &mut finished.recorder);
    let (run, notices) = finished.finish()?;
    Ok(PullRequestReport { run, was_open_before: false, notices })
}

/// Opens or updates the pull request of a run that has just ended with a fix, if it has one or `--pr` was given.
pub async fn open_if_due(run: &mut EndedRun<'_>) {
    let state = &run.recorder.state;
    if !run.is_journalled || !state.needs_pull_request() || state.delivery_failure.is_some() {
        return;
    }
    let (project, recorder) = (run.project, &mut run.recorder);
    // A fix that was proved just as the time ran out is still published.
    let stop = run.stop.without_deadline();
    let action = if recorder.state.earlier_pull_request.is_some() { "updating the" } else { "opening a" };
    recorder.note(format!("Pushing the branch, and {action} pull request"));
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

/// The project's template for pull requests, as it was when the run began. Empty if it has none.
fn template_of(project: &Project, run: &State) -> String {
    let read = || {
        let (work_tree, commit) = (project.repository()?.work_tree(), run.start_commit.as_ref()?);
        let files = work_tree.committed(commit).ok()?.files;
        let is_at = |wanted: &str| files.iter().find(|(path, _)| path.text().eq_ignore_ascii_case(wanted));
        let (_, entry) = TEMPLATE_PATHS.into_iter().find_map(is_at)?;
        files::decode(&work_tree.stored(entry).ok()?, "the template").ok()
    };
    read().unwrap_or_default()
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
    let private = PrivateText::of_run(project, &recorder.state)?.with_large_files(project, &recorder.state)?;
    let plan = push::plan(project, remote, &private, recorder).await?;

    let run = &recorder.shown;
    let wording = PullRequestWording {
        paths: &records::local_paths(run),
        hide_private: &|words| private.hide(words),
        repository_url: &destination.hosted.url,
        template: &template_of(project, run),
    };
    let proposal = NewPullRequest {
        repository: &destination.hosted,
        base: &destination.base,
        branch: &plan.branch.name,
        fork_owner: destination.fork_owner.as_deref(),
        title: commit_message::of_run(recorder).to_commit_message(&private).subject,
        body: view::markdown::pull_request_body(run, &wording),
        draft: !run.is_green(),
    };
    let existing = if plan.has_been_pushed_before { gh.find_pull_request(&proposal).await? } else { None };
    // A pull request that is ready for review must not hold a doubtful commit even for a moment.
    if let Some(existing) = existing.as_ref().filter(|existing| proposal.draft && !existing.is_draft) {
        gh.set_draft(existing, true).await?;
    }
    if plan.lacks_commit {
        push::push(project, &recorder.state, &plan.branch, remote, gh.stop.clone()).await?;
    }
    let Some(existing) = existing else { return gh.open_pull_request(proposal).await };
    let earlier = recorder.state.earlier_pull_request.as_ref();
    if earlier.is_none() && !plan.lacks_commit {
        // The user has opened it, or daveloop was killed before it could record it.
        return Ok(PullRequest { draft: existing.is_draft || proposal.draft, ..proposal.at(&existing.url) });
    }
    gh.update_description(&existing, &proposal, earlier.and_then(|earlier| earlier.description.as_deref())).await?;
    if existing.is_draft && !proposal.draft {
        gh.set_draft(&existing, false).await?;
    }
    Ok(proposal.at(&existing.url))
}
