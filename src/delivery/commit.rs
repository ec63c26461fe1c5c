//! Commits a run's changes, to the user's branch or to a new one.

use super::branch;
use super::commit_message::CommitSpec;
use crate::checkout::Author;
use crate::model::event::Sink;
use crate::model::place::Delivery;
use crate::model::text;
use crate::process::Stop;
use crate::run::Run;

/// Makes the commit that the run's delivery asks for, if any. A failure is only a warning, since the changes remain.
///
/// For a commit to the user's branch, the changes must be in the user's folder already.
pub async fn commit_if_asked(run: &mut Run<'_>, spec: &CommitSpec<'_>) {
    match run.header.delivery() {
        Delivery::Folder | Delivery::OnRequest => {}
        Delivery::Commit => commit_to_users_branch(run, spec).await,
        Delivery::Branch | Delivery::PullRequest => {
            if let Err(error) = branch::add_commit(&run.session.project, spec, &mut run.recorder).await {
                run.warn(format!(
                    "The fix could not be committed to a branch: {error:#}. Use `daveloop apply` instead."
                ));
            }
        }
    }
}

async fn commit_to_users_branch(run: &mut Run<'_>, spec: &CommitSpec<'_>) {
    let checkout = run.session.project.checkout();
    let (Some(committer), Some(_)) = (checkout.committer(), run.trees()) else { return };
    if !run.state().taken_over_by_user.is_empty() {
        let files = text::list(&run.state().taken_over_by_user, 10);
        return run.warn(format!("Nothing was committed, because the fix overlaps your edits to {files}."));
    }
    let outcome = committer.commit(spec.from, spec.to, &spec.message, &Stop::only_if_urgent()).await;
    if let Err(error) = outcome.and_then(|outcome| run.recorder.record_commit(&committer, outcome)) {
        run.warn(format!(
            "The commit is incomplete, and the next daveloop command will finish or revert it: {error:#}"
        ));
    }
    // Hooks may have reformatted files.
    run.changes().expect_changes_by(Author::Command);
}
