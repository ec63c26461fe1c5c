//! `clean`: deletes runs that have ended, with their logs and snapshots.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, bail};

use crate::model::ids::RunId;
use crate::model::outcome::Ending;
use crate::model::snapshot::Snapshot;
use crate::model::state::{Placement, State};
use crate::run::project::Project;
use crate::run::recovery::{recover, remove_abandoned_copies, repair_files};
use crate::store::lock::{self, LockScope, TreeLock};
use crate::store::{RecordsDir, StoreLock, copies, files, journal, logs};

/// A kept copy may be the only version of something that the user wrote, so it is spared for this long.
const COPY_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Default)]
pub struct Cleaned {
    /// The runs that were deleted.
    pub deleted: Vec<RunId>,
    /// Runs that were old enough to delete, but were kept because they are unfinished, have a fix that is not applied
    /// yet, or share a queue with such a run or with a live one.
    pub kept: Vec<RunId>,
    /// The folders with recent copies of the user's files, which outlast their runs.
    pub spared_copies: Vec<PathBuf>,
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
        remove_records(&records_dir.run_dir(&id), all).with_context(|| format!("cannot remove run {id}"))?;
        cleaned.deleted.push(id);
    }
    cleaned.spared_copies = expire_copies(project, all);
    // A copy whose last turn could not be recorded is deleted along with its run.
    remove_abandoned_copies(project);
    copies::remove_orphans();
    // A live run stores objects before its journal refers to them, so nothing is freed while any run is live.
    if lock.is_some()
        && let Some(_store_lock) = StoreLock::try_exclusive(records_dir)?
    {
        free_unused_snapshots(project)?;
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

/// Deletes a run's records, apart from its recent copies of the user's files unless `all` is set.
fn remove_records(run_dir: &Path, all: bool) -> io::Result<()> {
    let entries = files::entries_in(run_dir);
    if all || !entries.iter().any(|entry| is_recent_copy(&entry.path())) {
        return fs::remove_dir_all(run_dir);
    }
    for entry in entries.iter().filter(|entry| !holds_copies(&entry.path())) {
        if entry.file_type()?.is_dir() { fs::remove_dir_all(entry.path()) } else { fs::remove_file(entry.path()) }?;
    }
    Ok(())
}

/// Deletes the old copies that belong to no run, or with `all` every one of them. Returns the folders that are left.
fn expire_copies(project: &Project, all: bool) -> Vec<PathBuf> {
    let records_dir = &project.records_dir;
    let mut owners = records_dir.run_dirs();
    owners.retain(|run_dir| !journal::path(run_dir).exists());
    let mut spared = Vec::new();
    for owner in owners.iter().map(PathBuf::as_path).chain([records_dir.path()]) {
        let mut folders: Vec<_> = files::entries_in(owner).iter().map(fs::DirEntry::path).collect();
        folders.retain(|folder| holds_copies(folder));
        for folder in folders {
            if !all && is_recent_copy(&folder) {
                spared.push(folder);
            } else if fs::remove_dir_all(folder).is_ok() {
                // This fails unless that was the last of them.
                let _ = fs::remove_dir(owner);
            }
        }
    }
    spared.sort();
    spared
}

fn holds_copies(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("replaced") || name == "rewritten"
}

fn is_recent_copy(folder: &Path) -> bool {
    let age = folder.metadata().and_then(|folder| folder.modified()).ok().and_then(|made| made.elapsed().ok());
    holds_copies(folder) && age.is_none_or(|age| age < COPY_LIFETIME)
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
    state.has_waiting_changes() && state.has_accepted_changes()
}

fn free_unused_snapshots(project: &Project) -> Result<()> {
    let checkout = project.checkout();
    let mut used = Vec::new();
    for id in project.records_dir.ids_with_attempts() {
        let Ok(run) = project.records_dir.load(&id) else {
            bail!(
                "snapshots were not freed, because a remaining run's journal cannot be read; `daveloop list` names it"
            );
        };
        for trees in run.trees_in_use().cloned() {
            used.extend([trees.base, trees.head]);
            used.extend(trees.mark);
        }
        used.extend(run.header.origin.map(|origin| origin.snapshot));
        let before_first_turn = run.turns.first().and_then(|turn| turn.before.clone()).map(Snapshot::of_tree);
        // An earlier release may have freed the first snapshot and the one before the first turn.
        let is_stored = |snapshot: &Snapshot| checkout.snapshots().read_object(&snapshot.tree).is_ok();
        used.extend(
            run.first_snapshot
                .map(|first| Snapshot::of_tree(first.tree))
                .into_iter()
                .chain(before_first_turn)
                .filter(is_stored),
        );
    }
    checkout.snapshots().keep_only(&Vec::from_iter(&used))
}
