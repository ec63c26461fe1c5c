//! Work on runs that are over: finding the one that the user means, `undo` and `clean`.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result, bail, ensure};

use super::project::Project;
use super::recorder::Recorder;
use super::recovery::recover;
use crate::checkout::{LaterEdits, Undo};
use crate::model::event::{Event, Sink};
use crate::model::outcome::Ending;
use crate::model::settings::Task;
use crate::model::state::{Placement, State};
use crate::store::lock::TreeLock;
use crate::store::{Home, logs};

/// Whether the run may have changed files that it has no record of.
pub fn lacks_snapshots(state: &State) -> bool {
    state.trees.is_none() && !state.turns.is_empty() && state.header.task.edits_tree()
}

/// The run that `show` and `diff` mean. Bugs that a queue never started are passed over.
pub fn latest_started(project: &Project, wanted: Option<&str>) -> Result<State> {
    named_or_latest(&project.home, wanted, |run| run.starts > 0 && !matches!(run.header.task, Task::Init))
}

/// The run with this id. Without one, the latest that `fits`, or the very latest if none does.
pub(super) fn named_or_latest(home: &Home, wanted: Option<&str>, fits: impl Fn(&State) -> bool) -> Result<State> {
    let named = home.find(wanted)?;
    if wanted.is_none() {
        for id in home.ids().iter().rev() {
            if let Ok(run) = home.observe(id)
                && fits(&run)
            {
                return Ok(run);
            }
        }
    }
    home.observe(&named)
}

pub struct UndoReport {
    pub id: String,
    pub undo: Undo,
    /// What else the user should be told.
    pub notices: Vec<String>,
}

/// Takes a run's changes back.
pub fn undo(project: &Project, wanted: Option<&str>, force: bool) -> Result<UndoReport> {
    let home = &project.home;
    // An unknown id is refused before the lock creates any records.
    home.find(wanted)?;
    let lock = TreeLock::take(home)?;
    let mut notices = recover(project, &lock)?;
    let state = named_or_latest(home, wanted, |run| run.starts > 0 && run.header.task.makes_changes())?;
    let id = state.header.id.clone();
    ensure!(!lacks_snapshots(&state), "run {id} took no snapshots, so it cannot be undone");

    let checkout = project.checkout();
    let changes = match state.own_changes_in_tree() {
        Some(trees) => checkout.snapshots().changes(&trees.base, &trees.head)?,
        None => Vec::new(),
    };
    if changes.is_empty() {
        if let Task::Verify(_) = state.header.task {
            notices.push(format!("Run {id} only judged a change. It made none itself."));
        }
        return Ok(UndoReport { id, undo: Undo::Done { restored: Vec::new(), skipped: Vec::new() }, notices });
    }
    let later_edits = if force { LaterEdits::Replace } else { LaterEdits::Refuse };
    let undo = checkout.undo(&changes, later_edits, &home.replaced_dir(&id))?;
    if let Undo::Done { .. } = undo {
        let mut no_view = Vec::new();
        let mut recorder = Recorder::open(home, &id, &mut no_view)?;
        recorder.emit(Event::Undone);
        recorder.check()?;
        if checkout.head_commit() != state.start_commit {
            notices.push(
                "HEAD has moved since the run began. Files were restored; commits and staging were not touched.".into(),
            );
        }
    }
    Ok(UndoReport { id, undo, notices })
}

/// Ids of runs.
#[derive(Default)]
pub struct Cleaned {
    pub dropped: Vec<String>,
    /// Old enough to go, but half done, or in a queue with a run that is.
    pub spared: Vec<String>,
}

/// Drops all but the `keep` newest runs that have ended, and those that are half done only with `all`. Live runs are
/// never touched.
pub fn clean(project: &Project, keep: usize, all: bool) -> Result<Cleaned> {
    let home = &project.home;
    let (live, mut old): (Vec<_>, Vec<_>) = home.ids().into_iter().partition(|id| home.is_live(id));
    old.truncate(old.len().saturating_sub(keep));
    let lock = if live.is_empty() && home.path().exists() { Some(TreeLock::take(home)?) } else { None };
    if let Some(lock) = &lock {
        recover(project, lock)?;
    }

    let mut needed = HashSet::new();
    for id in home.ids() {
        let Ok(run) = home.observe(&id) else { continue };
        if live.contains(&id) || (!all && is_half_done(&run)) {
            // A queue's exit status and its budget are those of all its runs.
            needed.extend(run.header.queue);
            needed.insert(id);
        }
    }
    let mut cleaned = Cleaned::default();
    for id in old {
        if needed.contains(&id) {
            cleaned.spared.push(id);
            continue;
        }
        if let Ok(run) = home.load(&id) {
            logs::remove(&run);
        }
        fs::remove_dir_all(home.run_dir(&id)).with_context(|| format!("cannot remove run {id}"))?;
        cleaned.dropped.push(id);
    }
    // A live run stores objects before its journal names them, so they are freed by a later `clean`.
    if lock.is_some() {
        free_unused_snapshots(project)?;
    }
    Ok(cleaned)
}

/// Whether the run waits to be resumed, and has made changes or has yet to begin.
fn is_half_done(state: &State) -> bool {
    let Some(ending) = &state.ending else { return false };
    let waits = ending.is_external() || matches!(ending, Ending::NeedsInput { .. } | Ending::Failed { .. });
    let has_changes = !state.files.is_empty() && state.header.task.makes_changes();
    waits && (has_changes || state.starts == 0) && state.placement != Placement::Undone
}

fn free_unused_snapshots(project: &Project) -> Result<()> {
    let mut used = Vec::new();
    for id in project.home.ids() {
        let Ok(run) = project.home.load(&id) else {
            bail!(
                "snapshots were not freed, because a remaining run's journal cannot be read; `daveloop list` names it"
            );
        };
        if let Some(trees) = run.trees {
            used.extend([trees.base, trees.head]);
            used.extend(trees.mark);
        }
    }
    project.checkout().snapshots().keep_only(&Vec::from_iter(&used))
}
