//! Checks that a run's branch is safe to publish, and pushes it.

use anyhow::{Context, Result, anyhow, bail};

use super::leaks::refuse_leaks;
use crate::delivery::hooks::HookRunner;
use crate::delivery::private_text::PrivateText;
use crate::lab::CopyStart;
use crate::model::event::{Event, Sink};
use crate::model::ids::CommitId;
use crate::model::isolation::Branch;
use crate::model::state::State;
use crate::process::Stop;
use crate::run::project::Project;
use crate::run::recorder::Recorder;
use crate::run::retest::{Expectations, Retest};
use crate::snapshots::Remote;

/// GitHub says this when it refuses a change to a workflow file from a token that may not make one.
const WORKFLOW_REFUSAL: &str = "to create or update workflow";

/// Where the run's commit is to go on the remote, and what is there now.
pub struct PushPlan {
    /// The run's commit, with the name of the remote branch.
    pub branch: Branch,
    /// Whether the remote branch has this commit of the run or an earlier one, and so may have a pull request.
    pub has_been_pushed_before: bool,
    pub lacks_commit: bool,
}

/// Finds out what has to be pushed. Fails if that must not be published, or would replace somebody else's commits.
pub async fn plan(
    project: &Project,
    remote: &Remote,
    private: &PrivateText,
    recorder: &mut Recorder<'_>,
) -> Result<PushPlan> {
    let local = recorder.state.branch.clone().context("the fix has not been committed to a branch")?;
    let start = recorder.state.start_commit.clone().context("the repository had no commit when the run began")?;
    // The local branch gets a new name if the user has it checked out when a commit is added.
    let name_in_pull_request = recorder.state.earlier_pull_request.as_ref().and_then(|earlier| earlier.branch.clone());
    let mut branch = Branch { name: name_in_pull_request.clone().unwrap_or(local.name.clone()), ..local.clone() };

    let on_remote = remote.branches().await.with_context(|| format!("cannot reach the remote {}", remote.name))?;
    let (repository, checkout) = (project.repository_for("a pull request")?, project.checkout());
    let committer = checkout.require_committer()?;
    let local_tip = committer.tip_of(&local.name);
    let pushed = on_remote.get(&branch.name);
    let has_earlier_commit = pushed
        .is_some_and(|pushed| repository.is_ancestor(pushed, &local.commit) && !repository.is_ancestor(pushed, &start));
    let is_pushed_by_user = pushed.is_some_and(|pushed| {
        !has_earlier_commit && (Some(pushed) == local_tip.as_ref() || repository.is_ancestor(&local.commit, pushed))
    });
    if is_pushed_by_user {
        recorder.emit(Event::DeliveryUntested { reason: "the branch was changed by hand after it was tested".into() });
    }
    if is_pushed_by_user || pushed == Some(&local.commit) {
        return Ok(PushPlan { branch, has_been_pushed_before: true, lacks_commit: false });
    }

    check_branch(project, &local, local_tip.as_ref(), private, recorder)?;
    if pushed.is_some() && !has_earlier_commit {
        if let Some(name) = name_in_pull_request {
            bail!(
                "{}/{name} has commits that daveloop did not make; merge them with the branch {}, and push the result \
                 there yourself",
                remote.name,
                local.name
            );
        }
        // Another clone has made a branch of that name, as an earlier job in CI would.
        branch.name = committer.rename_branch(&local.name, |name| on_remote.contains_key(name))?;
        recorder.emit(Event::Branched(branch.clone()));
    }
    Ok(PushPlan { branch, has_been_pushed_before: has_earlier_commit, lacks_commit: true })
}

/// Fails if the user has taken the run's commit off its branch, which is now at `tip`, or if it holds anything private.
fn check_branch(
    project: &Project,
    branch: &Branch,
    tip: Option<&CommitId>,
    private: &PrivateText,
    recorder: &mut Recorder,
) -> Result<()> {
    let repository = project.repository_for("a pull request")?;
    let Branch { name, commit, .. } = branch;
    let id = &recorder.state.header.id;
    let Some(tip) = tip else {
        bail!("the branch {name} has been deleted or renamed; `daveloop branch {id}` makes it again");
    };
    let advice = format!("push {name} yourself, and `daveloop pr {id}` then opens the pull request");
    if !repository.is_ancestor(commit, tip) {
        bail!("you have rewritten the run's commit, and daveloop never pushes your commits; {advice}");
    }
    let start = recorder.state.start_commit.as_ref().context("the repository had no commit when the run began")?;
    refuse_leaks(repository, start, commit, private)
        .map_err(|leak| anyhow!("nothing was pushed, because {leak:#}; amend that if need be, {advice}"))?;
    if tip != commit {
        recorder.warn(format!("The work that you added to {name} is not pushed, because it has not been tested."));
    }
    Ok(())
}

pub async fn push(project: &Project, run: &State, branch: &Branch, remote: &Remote, stop: Stop) -> Result<()> {
    run_hook(project, run, branch, remote, stop).await?;
    remote.push(&branch.commit, &branch.name).await.map_err(|error| {
        let mut message = format!("cannot push to {}: {error:#}", remote.name);
        if message.contains(WORKFLOW_REFUSAL) {
            message += "; the fix changes a workflow file, so it needs a token with the permission `workflows`";
        }
        anyhow!(message)
    })
}

/// Runs the project's `pre-push` hook in a private copy of the branch.
async fn run_hook(project: &Project, run: &State, branch: &Branch, remote: &Remote, stop: Stop) -> Result<()> {
    let hooks = project.repository_for("a pull request")?.hooks();
    if !hooks.may_have(&["pre-push"]) {
        return Ok(());
    }
    let Some(trees) = &run.trees else { return Ok(()) };
    let start = CopyStart { snapshot: &trees.head, commit: Some(&branch.commit), base: &trees.base, optional: &[] };
    let no_tests = Expectations::default();
    let mut copy = Retest::open(project, run, &no_tests, start, stop)?;
    let outcome = async {
        let tree = copy.check_out(Some(&branch.commit), Some(&branch.name))?;
        let runner = HookRunner::in_copy(&hooks, &copy.lab, &tree, &trees.head.tree)?;
        runner.pre_push(remote, &branch.name, &branch.commit).await
    };
    let outcome = outcome.await;
    copy.lab.close();
    outcome
}
