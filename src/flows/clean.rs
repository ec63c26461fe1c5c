//! `clean`: deletes runs that have ended, with their logs and snapshots.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result, bail};

use crate::model::ids::RunId;
use crate::model::outcome::Ending;
use crate::model::state::{Placement, State};
use crate::run::project::Project;
use crate::run::recovery::{recover, remove_abandoned_copies, repair_files};
use crate::store::lock::{self, LockScope, TreeLock};
use crate::store::{RecordsDir, StoreLock, copies, logs};

#[derive(Default)]
pub struct Cleaned {
    /// The runs that were deleted.
    pub deleted: Vec<RunId>,
    /// Runs that were old enough to delete, but were kept because they are unfinished, have a fix that is not applied
    /// yet, or share a queue with such a run or with a live one.
    pub kept: Vec<RunId>,
    /// Notices from recovering a crashed run.
    pub notices: Vec<String>,
}

/// Deletes the runs that have ended, except the newest `keep`. Unfinished runs and unapplied fixes are deleted only if
/// `all` is set. Live runs are never deleted.
pub fn clean(project: &Project, keep: usize, all: bool) -> Result<Cleaned> {
    let records_dir = &project.records_dir;
    let (live, mut old): (Vec<_>, Vec<_>) = records_dir.ids().into_iter().partition(|id| records_dir.is_live(id));
    old.truncate(old.len().saturating_sub(keep));
    let can_be_locked = live.is_empty() && records_dir.path().exists();
    let lock = if can_be_locked { Some(TreeLock::take(records_dir, LockScope::RecordsAndFiles)?) } else { None };
    let mut cleaned = Cleaned::default();
    if let Some(lock) = &lock {
        cleaned.notices = repair_files(project, lock)?;
        if let Err(error) = recover(project, lock) {
            // With `--all`, a turn that cannot be recorded is deleted along with its run.
            match lock::active_run(records_dir) {
                Some(id) if all && old.contains(&id) => lock::clear_active_run(records_dir, &id),
                _ => return Err(error),
            }
        }
    } else {
        cleaned.notices = remove_abandoned_copies(project);
    }

    let mut needed = HashSet::new();
    for id in records_dir.ids() {
        let Ok(run) = records_dir.observe(&id) else { continue };
        if live.contains(&id) || (!all && (is_unfinished(&run) || has_unapplied_fix(&run))) {
            // The whole queue is kept, because its exit status and its budget depend on all of its runs.
            needed.extend(run.header.queue);
            needed.insert(id);
        }
    }
    for id in old {
        if needed.contains(&id) {
            cleaned.kept.push(id);
            continue;
        }
        remove_logs(records_dir, &id);
        fs::remove_dir_all(records_dir.run_dir(&id)).with_context(|| format!("cannot remove run {id}"))?;
        cleaned.deleted.push(id);
    }
    // A copy whose last turn could not be recorded is deleted along with its run.
    remove_abandoned_copies(project);
    copies::remove_orphans();
    // A live run stores objects before its journal refers to them, so nothing is freed while any run is live.
    if lock.is_some()
        && let Some(_store_lock) = StoreLock::try_exclusive(records_dir)?
    {
        free_unused_snapshots(project)?;
        if records_dir.ids().is_empty() {
            remove_unowned_backups(project);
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

/// Deletes the backups that are stored outside the runs' folders because their run is unknown.
fn remove_unowned_backups(project: &Project) {
    let mut folders = project.checkout().folders_of_copies();
    folders.push(project.records_dir.path().join("rewritten"));
    for folder in folders {
        let _ = fs::remove_dir_all(folder);
    }
}

/// Whether the run is waiting to be resumed and is worth keeping: it has made changes, has attempts that may have made
/// some, or has not started yet.
fn is_unfinished(state: &State) -> bool {
    let Some(ending) = &state.ending else { return false };
    let waits = ending.is_external() || matches!(ending, Ending::NeedsInput { .. } | Ending::Failed { .. });
    let has_changes = !state.files.is_empty() && state.header.task.makes_changes();
    waits && (has_changes || state.header.has_attempts() || state.starts == 0) && state.placement != Placement::Undone
}

/// Whether the run has made a fix in a private copy, and the user has yet to apply it or put it on a branch.
fn has_unapplied_fix(state: &State) -> bool {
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
