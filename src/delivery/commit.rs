//! Commits a run's changes, to the user's branch or to a new one.

use anyhow::{Result, ensure};

use super::commit_message::CommitSpec;
use super::hooks::HookRunner;
use super::private_text::PrivateText;
use super::proved_commit::{CommitMaker, CommitTarget, EarlierVersions};
use super::{branch, ensure_on_starting_branch};
use crate::checkout::{Author, Checkout, Overlap};
use crate::model::event::{Event, Sink};
use crate::model::place::Delivery;
use crate::run::recorder::Recorder;
use crate::run::{Run, labs};
use crate::snapshots::{Change, CommitOutcome, OnConflict};

/// Makes the commits that the run's delivery asks for, and brings its branch up to date if it has one. A failure is
/// journalled, and the changes remain.
///
/// For a commit to the user's branch, the changes must be in the user's folder already.
pub async fn commit_if_asked(run: &mut Run<'_>, spec: &CommitSpec<'_>) {
    let delivery = run.header.delivery();
    if (delivery.makes_branch() || has_branch_to_update(run))
        && let Err(error) = commit_to_own_branch(run, spec).await
    {
        let mut reason = format!("the fix was not put on a branch: {error:#}");
        if !delivery.reaches_users_folder() {
            reason += &format!(". `daveloop apply {}` merges it into your folder", run.header.id);
        }
        run.emit(Event::DeliveryFailed { reason });
    }
    if delivery == Delivery::Commit
        && let Err(error) = commit_to_users_branch(run, spec).await
    {
        let reason = format!(
            "nothing was committed: {error:#}. The changes are in your folder, so you can commit them yourself"
        );
        run.emit(Event::DeliveryFailed { reason });
    }
}

/// Whether `daveloop branch` or `daveloop pr` has given the run a branch that is still in use.
fn has_branch_to_update(run: &Run<'_>) -> bool {
    let state = run.state();
    let (Some(branch), Some(_)) = (&state.branch, state.flow.fix()) else { return false };
    let checkout = run.session.project.checkout();
    state.any_pull_request().is_some() || checkout.committer().is_some_and(|git| git.tip_of(&branch.name).is_some())
}

async fn commit_to_own_branch(run: &mut Run<'_>, spec: &CommitSpec<'_>) -> Result<()> {
    // A fix that was proved just as the time ran out is still delivered.
    let stop = run.stop.without_deadline();
    let changes_by_hooks = branch::add_commit(&run.session.project, spec, &mut run.recorder, stop).await?;
    // A sweep's next fix is built on this commit, so its copy must have what the commit has.
    if spec.continues {
        let (checkout, recorder) = run.checkout_and_recorder();
        take_in(&changes_by_hooks, checkout, recorder)?;
    }
    Ok(())
}

async fn commit_to_users_branch(run: &mut Run<'_>, spec: &CommitSpec<'_>) -> Result<()> {
    if run.trees().is_none() {
        return Ok(());
    }
    let project = &run.session.project;
    let repository = project.repository_for("a commit")?;
    let (state, stop) = (run.state().clone(), run.stop.without_deadline());
    ensure_on_starting_branch(project, &run.header)?;
    let (parent, branch) = (repository.head(), repository.branch());
    let earlier_versions = EarlierVersions::AnyOf(&state.handed_over);
    let target =
        CommitTarget { parent: parent.as_ref(), earlier_versions, branch: branch.as_deref(), is_checked_out: true };
    let message = if state.commits.is_empty() { &spec.message } else { spec.message.for_later_commit() };
    let message = message.to_commit_message(&PrivateText::of_run(project, &state)?);
    let maker = CommitMaker { project, run: &state, spec, target, stop: stop.clone() };
    let Some(commit) = maker.make(&message, &mut run.recorder).await? else { return Ok(()) };

    if Some(&commit.id) == parent.as_ref() {
        commit.record_doubt(run);
        return Ok(());
    }
    let is_unmoved = (repository.head(), repository.branch()) == (parent.clone(), branch.clone());
    ensure!(is_unmoved, "you committed or switched branches while the commit was being tested");
    let users_folder = labs::in_users_folder(project, &run.header, stop)?;
    let committer = users_folder.checkout().require_committer()?;
    let outcome = committer.advance_head(parent.as_ref(), commit.id.clone())?;
    let is_committed = matches!(outcome, CommitOutcome::Committed { .. });
    run.recorder.record_commit(&committer, outcome)?;
    if !is_committed {
        return Ok(());
    }
    commit.record_doubt(run);
    if let Err(error) = take_in(&commit.changes_by_hooks, users_folder.checkout(), &mut run.recorder) {
        run.warn(format!("The commit has changes by the pre-commit hook that your folder lacks: {error:#}"));
    }
    HookRunner::in_users_folder(&repository.hooks(), &users_folder).post_commit().await;
    // That hook may have changed files.
    run.changes().expect_changes_by(Author::Command);
    Ok(())
}

/// Writes what a formatter has changed in a commit to the checkout that holds the fix, as part of the run's changes.
fn take_in(changes_by_hooks: &[Change], checkout: &Checkout, recorder: &mut Recorder) -> Result<()> {
    if changes_by_hooks.is_empty() {
        return Ok(());
    }
    let Some(mut trees) = recorder.state.trees.clone() else { return Ok(()) };
    let snapshots = checkout.snapshots();
    let judged = trees.head.clone();
    let before_hooks =
        snapshots.with_changes(&judged, &Vec::from_iter(changes_by_hooks.iter().map(Change::reversed)))?;
    trees.head = snapshots.rebase(changes_by_hooks, &before_hooks, &judged, OnConflict::PreferTarget)?.snapshot;
    let plan = checkout.plan(checkout.transition(&judged, &trees.head)?, Overlap::LeaveTheFile)?;
    let files = snapshots.stat(&trees.base, &trees.head)?;
    recorder.write_files(checkout, plan, Event::Snapshot { trees, files })?;
    Ok(())
}
