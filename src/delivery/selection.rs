//! Chooses the run whose changes `apply`, `branch` or `pr` delivers.

use anyhow::{Result, ensure};

use crate::checkout::Overlap;
use crate::model::header::Task;
use crate::model::state::State;
use crate::model::text;
use crate::run::history::named_or_latest;
use crate::run::project::Project;
use crate::store::RecordsDir;

/// Selects the run to deliver. Without an id, that is the latest run that could have made changes.
///
/// If that run was in a queue, this selects the queue's first fix for which `is_due` is true instead, so that repeating
/// the command delivers each fix in turn.
pub(super) fn latest_to_deliver(
    records_dir: &RecordsDir,
    wanted: Option<&str>,
    is_due: impl Fn(&State) -> bool,
) -> Result<State> {
    let latest = named_or_latest(records_dir, wanted, |run| run.starts > 0 && run.header.task.makes_changes())?;
    if wanted.is_some() {
        return Ok(latest);
    }
    let mut fixes: Vec<_> = latest.header.queue.iter().filter_map(|id| records_dir.observe(id).ok()).collect();
    fixes.retain(|run| run.has_accepted_changes() && !run.files.is_empty());
    let chosen = fixes.iter().find(|run| is_due(run)).or(fixes.last());
    Ok(chosen.cloned().unwrap_or(latest))
}

/// Fails if the user seems to have set the run's fix aside, so that it is not published without being asked for by id.
pub(super) fn refuse_if_passed_over(project: &Project, run: &State) -> Result<()> {
    let id = &run.header.id;
    let advice = format!("to use its changes anyway, add its id, {id}");
    if let Some(trees) = run.own_changes_in_tree() {
        let checkout = project.checkout();
        let plan = checkout.plan(checkout.transition(&trees.base, &trees.head)?, Overlap::LeaveTheFile)?;
        let is_in_folder = run.branch.is_some() || (plan.paths().is_empty() && plan.conflicts().is_empty());
        ensure!(is_in_folder, "your folder no longer has the changes of the latest run as it made them; {advice}");
        return Ok(());
    }
    let records_dir = &project.records_dir;
    let mut later =
        records_dir.ids().into_iter().skip_while(|other| other != id).filter_map(|id| records_dir.load(&id).ok());
    let has_verified_another = later.any(|run| matches!(run.header.task, Task::Verify(_)));
    ensure!(
        !has_verified_another,
        "you have verified a change of your own since the latest fix was made, and that fix is not in your folder; \
         {advice}"
    );
    Ok(())
}

/// The warning for delivering the changes of a run that did not succeed.
pub(super) fn warning_if_unresolved(run: &State) -> Option<String> {
    if run.has_succeeded() {
        return None;
    }
    if run.awaits_log() {
        let (id, files) = (&run.header.id, text::list(&run.files_with_logging, 10));
        return Some(format!(
            "This version is not a fix yet. It has the agent's logging in {files}. Send its output with \
             `daveloop resume {id} --file LOG`."
        ));
    }
    Some(format!("Run {} did not resolve its task, so these changes are not proved.", run.header.id))
}
