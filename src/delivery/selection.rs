//! Chooses the run whose changes `apply`, `branch` or `pr` delivers.

use anyhow::Result;

use crate::model::state::State;
use crate::run::history::named_or_latest;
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
    fixes.retain(|run| run.has_succeeded() && !run.files.is_empty());
    let chosen = fixes.iter().find(|run| is_due(run)).or(fixes.last());
    Ok(chosen.cloned().unwrap_or(latest))
}

/// The warning for delivering the changes of a run that did not succeed.
pub(super) fn warning_if_unresolved(run: &State) -> Option<String> {
    if run.has_succeeded() {
        return None;
    }
    Some(format!("Run {} did not resolve its task, so these changes are not proved.", run.header.id))
}
