//! Delivers a run's changes to the user's folder, a commit, a branch or a pull request, and undoes them.

pub mod apply;
pub mod branch;
mod commit;
pub mod commit_message;
mod commit_test;
mod hooks;
mod private_text;
mod proved_commit;
pub mod pull_request;
mod selection;
mod text_index;
pub mod undo;

use anyhow::{Result, bail};

pub use commit::commit_if_asked;

use self::apply::ApplyOutcome;
use self::commit_message::CommitSpec;
use crate::model::event::{Event, Sink};
use crate::model::evidence::Evidence;
use crate::model::header::Header;
use crate::model::place::{Delivery, Place};
use crate::model::text;
use crate::run::Run;
use crate::run::project::Project;
use crate::run::recovery::recover;
use crate::run::retest::Expectations;
use crate::store::lock::{self, LockScope, TreeLock};

/// Delivers an accepted fix as the run's [`Delivery`] says, and to any branch that the run already has. A pull request
/// follows later, once the run has ended.
pub async fn deliver(run: &mut Run<'_>, evidence: &Evidence) {
    let Some(trees) = run.state().trees.clone() else { return };
    let mut _folder_lock = None;
    if run.header.place == Place::PrivateCopy && run.header.delivery().reaches_users_folder() {
        if run.state().files.is_empty() {
            return;
        }
        match merge_into_users_folder(run) {
            Ok(lock) => _folder_lock = Some(lock),
            Err(error) => {
                let id = &run.header.id;
                let reason = format!(
                    "the fix was not applied to your folder: {error:#}. Run `daveloop apply {id}` once that has changed"
                );
                return run.emit(Event::DeliveryFailed { reason });
            }
        }
    }
    if run.header.delivery().makes_commit() || run.state().branch.is_some() {
        let message = commit_message::of_fix(evidence, &run.recorder);
        let expected = Expectations::new([&evidence.proof], evidence.suites());
        commit_if_asked(run, &CommitSpec::whole(&trees, message, expected)).await;
    }
}

/// Fails if the user has checked out another branch than the one for which the fix was made.
fn ensure_on_starting_branch(project: &Project, run: &Header) -> Result<()> {
    if let (Some(repository), Some(branch)) = (project.repository(), &run.start_branch)
        && repository.branch().as_ref() != Some(branch)
    {
        bail!("the fix was made for the branch {branch}, which is no longer checked out");
    }
    Ok(())
}

/// Applies the changes of a run in a private copy to the user's folder. Returns the lock on that folder, which the run
/// has not held before.
fn merge_into_users_folder(run: &mut Run<'_>) -> Result<TreeLock> {
    let project = &run.session.project;
    let lock = TreeLock::take(&project.records_dir, LockScope::RecordsAndFiles)?;
    ensure_on_starting_branch(project, &run.header)?;
    let mut notices = recover(project, &lock)?;
    let outcome = apply::merge(project, &lock, &mut run.recorder, &mut notices)?;
    for notice in notices {
        run.warn(notice);
    }
    if let ApplyOutcome::Refused(files) = outcome {
        bail!("your edits overlap the fix in {}", text::list(&files, 10));
    }
    if run.header.delivery() == Delivery::Commit {
        // If a crash interrupts the commit, the next command finishes it for the run that is named here.
        lock::set_active_run(&project.records_dir, &run.header.id)?;
    }
    Ok(lock)
}
