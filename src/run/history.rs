//! Finds the past run that a command refers to.

use anyhow::Result;

use super::project::Project;
use super::secret_sources;
use crate::model::header::Task;
use crate::model::state::State;
use crate::store::RecordsDir;

/// Whether the run may have changed files that it has no record of.
pub fn lacks_snapshots(state: &State) -> bool {
    state.trees.is_none() && !state.turns.is_empty() && state.header.task.edits_tree()
}

/// Returns the run that `show` and `diff` refer to, with secrets masked. Queued runs that never started are skipped.
pub fn latest_started(project: &Project, wanted: Option<&str>) -> Result<State> {
    let run =
        named_or_latest(&project.records_dir, wanted, |run| run.starts > 0 && !matches!(run.header.task, Task::Init))?;
    secret_sources::recall_from_files(project, &run.header.id);
    project.records_dir.observe_masked(&run.header.id)
}

/// Returns the run with the id `wanted`. Without an id, returns the latest run that `fits`, or the latest of all if
/// none does.
pub fn named_or_latest(records_dir: &RecordsDir, wanted: Option<&str>, fits: impl Fn(&State) -> bool) -> Result<State> {
    let named = records_dir.find(wanted)?;
    if wanted.is_none() {
        for id in records_dir.ids().iter().rev() {
            if let Ok(run) = records_dir.observe(id)
                && fits(&run)
            {
                return Ok(run);
            }
        }
    }
    records_dir.observe(&named)
}
