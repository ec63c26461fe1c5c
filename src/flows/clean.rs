//! `clean`: deletes runs that have ended, with their logs and snapshots.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result, bail};

use crate::model::ids::RunId;
use crate::model::outcome::Ending;
use crate::model::state::{Placement, State};
use crate::run::project::Project;
use crate::run::recovery::{clear_away_copies, recover, repair_files};
use crate::store::lock::{self, Reach, TreeLock};
use crate::store::{RecordsDir, StoreLock, copies, logs};

#[derive(Default)]
pub struct Cleaned {
    /// Ids of runs.
    pub dropped: Vec<RunId>,
    /// Old enough to go, but half done, a fix that waits to be taken, or in a queue with a run that is.
    pub spared: Vec<RunId>,
    /// What the repair of a crash has to tell.
    pub notices: Vec<String>,
}

/// Drops all but the `keep` newest runs that have ended, and those that are half done only with `all`. Live runs are
/// never touched.
pub fn clean(project: &Project, keep: usize, all: bool) -> Result<Cleaned> {
    let records_dir = &project.records_dir;
    let (live, mut old): (Vec<_>, Vec<_>) = records_dir.ids().into_iter().partition(|id| records_dir.is_live(id));
    old.truncate(old.len().saturating_sub(keep));
    let can_be_locked = live.is_empty() && records_dir.path().exists();
    let lock = if can_be_locked { Some(TreeLock::take(records_dir, Reach::RecordsAndFiles)?) } else { None };
    let mut cleaned = Cleaned::default();
    if let Some(lock) = &lock {
        cleaned.notices = repair_files(project, lock)?;
        if let Err(error) = recover(project, lock) {
            // A turn that cannot be recorded goes with its run, if the user asks for that.
            match lock::active_run(records_dir) {
                Some(id) if all && old.contains(&id) => lock::clear_active_run(records_dir, &id),
                _ => return Err(error),
            }
        }
    } else {
        cleaned.notices = clear_away_copies(project);
    }

    let mut needed = HashSet::new();
    for id in records_dir.ids() {
        let Ok(run) = records_dir.observe(&id) else { continue };
        if live.contains(&id) || (!all && (is_half_done(&run) || is_fix_to_take(&run))) {
            // A queue's exit status and its budget are those of all its runs.
            needed.extend(run.header.queue);
            needed.insert(id);
        }
    }
    for id in old {
        if needed.contains(&id) {
            cleaned.spared.push(id);
            continue;
        }
        remove_logs(records_dir, &id);
        fs::remove_dir_all(records_dir.run_dir(&id)).with_context(|| format!("cannot remove run {id}"))?;
        cleaned.dropped.push(id);
    }
    // A copy whose last turn could not be recorded goes with its run.
    clear_away_copies(project);
    copies::remove_orphans();
    // A live run stores objects before its journal names them, so they are freed by a later `clean`.
    if lock.is_some()
        && let Some(_alone) = StoreLock::take_alone(records_dir)?
    {
        free_unused_snapshots(project)?;
        if records_dir.ids().is_empty() {
            remove_copies_of_no_run(project);
        }
    }
    Ok(cleaned)
}

fn remove_logs(records_dir: &RecordsDir, id: &RunId) {
    let Ok(run) = records_dir.load(id) else { return };
    logs::remove(&run);
    let has_winner = run.attempts().is_some_and(|attempts| attempts.winner().is_some());
    for attempt in records_dir.attempts_of(id).iter().filter_map(|id| records_dir.load(id).ok()) {
        logs::remove(&attempt);
        if has_winner {
            let _ = fs::remove_file(attempt.header.patch_path());
        }
    }
}

/// Kept copies that lie beside the runs' own folders, where it is not known which run they are of.
fn remove_copies_of_no_run(project: &Project) {
    let mut folders = project.checkout().folders_of_copies();
    folders.push(project.records_dir.path().join("rewritten"));
    for folder in folders {
        let _ = fs::remove_dir_all(folder);
    }
}

/// Whether the run waits to be resumed, and has made changes, may have in its attempts, or has yet to begin.
fn is_half_done(state: &State) -> bool {
    let Some(ending) = &state.ending else { return false };
    let waits = ending.is_external() || matches!(ending, Ending::NeedsInput { .. } | Ending::Failed { .. });
    let has_changes = !state.files.is_empty() && state.header.task.makes_changes();
    waits && (has_changes || state.header.has_attempts() || state.starts == 0) && state.placement != Placement::Undone
}

/// Whether the run has made a fix in a private copy, and the user has yet to apply it or put it on a branch.
fn is_fix_to_take(state: &State) -> bool {
    state.has_waiting_changes() && state.has_succeeded()
}

fn free_unused_snapshots(project: &Project) -> Result<()> {
    let mut used = Vec::new();
    for id in project.records_dir.ids_with_attempts() {
        let Ok(run) = project.records_dir.load(&id) else {
            bail!(
                "snapshots were not freed, because a remaining run's journal cannot be read; `daveloop list` names it"
            );
        };
        used.extend(run.header.origin.map(|origin| origin.snapshot));
        if let Some(trees) = run.trees {
            used.extend([trees.base, trees.head]);
            used.extend(trees.mark);
        }
    }
    project.checkout().snapshots().keep_only(&Vec::from_iter(&used))
}
