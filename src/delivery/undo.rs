//! `undo`: reverts a run's changes, and keeps all later edits.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::checkout::{Checkout, Overlap};
use crate::model::event::Event;
use crate::model::header::Task;
use crate::model::ids::RunId;
use crate::model::state::{Placement, State};
use crate::run::history::{lacks_snapshots, named_or_latest};
use crate::run::project::Project;
use crate::run::recorder::Recorder;
use crate::run::recovery::recover;
use crate::snapshots::{Change, TreePath};
use crate::store::lock::{LockScope, TreeLock};
use crate::store::{Liveness, RecordsDir};

pub struct UndoReport {
    pub id: RunId,
    pub undo: UndoOutcome,
    /// Warnings and notes to show to the user.
    pub notices: Vec<String>,
}

pub enum UndoOutcome {
    /// Nothing was touched, because later edits to these files overlap the run's.
    Refused(Vec<String>),
    Done(Undone),
}

#[derive(Default)]
pub struct Undone {
    pub restored: Vec<String>,
    /// Files in which `--force` has replaced later edits.
    pub overwritten: Vec<String>,
    /// Ignored files with later edits that overlap the run's. They never block the undo, and are left unchanged.
    pub skipped: Vec<String>,
    /// The folder that holds copies of the files that were replaced.
    pub copies: Option<PathBuf>,
}

pub fn undo(project: &Project, wanted: Option<&str>, force: bool) -> Result<UndoReport> {
    let records_dir = &project.records_dir;
    // An unknown id is refused before the lock creates any records.
    records_dir.find(wanted)?;
    let lock = TreeLock::take(records_dir, LockScope::RecordsAndFiles)?;
    let mut notices = recover(project, &lock)?;
    let state = last_to_change_the_folder(records_dir, wanted)?;
    let id = state.header.id.clone();
    ensure!(!lacks_snapshots(&state), "run {id} took no snapshots, so it cannot be undone");
    if let Task::Verify(_) = state.header.task {
        notices.push(format!("Run {id} only judged an existing change, and made no changes of its own."));
    }
    if matches!(state.placement, Placement::Waiting | Placement::OnBranch) && state.applied.is_none() {
        notices.push(format!("Run {id} worked in a private copy, and has not been applied."));
    }
    let undo = revert(project, &state, force, &mut notices)?;
    Ok(UndoReport { id, undo, notices })
}

/// The run named by `wanted`, or else the one that the user has dealt with last: by running it or by applying it.
///
/// That may be an isolated run that is still waiting. The user then means that run, and not an older one.
fn last_to_change_the_folder(records_dir: &RecordsDir, wanted: Option<&str>) -> Result<State> {
    let has_worked = |run: &State| run.starts > 0 && run.header.task.makes_changes();
    let mut last = named_or_latest(records_dir, wanted, has_worked)?;
    if wanted.is_some() {
        return Ok(last);
    }
    let mut changed_at = match last.placement {
        Placement::Undone => None,
        _ => Some(last.applied_at.unwrap_or(last.last_event)),
    };
    for run in records_dir.ids_with_attempts().iter().filter_map(|id| records_dir.observe(id).ok()) {
        // Each fix of a queue may be applied while the others wait.
        let is_beside_waiting_fix = last.has_waiting_changes() && last.header.queue.contains(&run.header.id);
        let is_in_folder = run.applied_at.is_some() && run.own_changes_in_tree().is_some();
        if is_in_folder && (run.applied_at > changed_at || is_beside_waiting_fix) {
            changed_at = run.applied_at;
            last = run;
        }
    }
    Ok(last)
}

fn revert(project: &Project, state: &State, force: bool, notices: &mut Vec<String>) -> Result<UndoOutcome> {
    let Some(trees) = state.own_changes_in_tree() else { return Ok(UndoOutcome::Done(Undone::default())) };
    let checkout = project.checkout_for(&state.header);
    let transition = checkout.transition(&trees.head, &trees.base)?;
    let changed_no_file = transition.changes.is_empty();
    let preserved =
        if force { changes_of_later_runs(project, &checkout, state, &transition.changes)? } else { Vec::new() };
    let overlap = if force { Overlap::Overwrite { preserved: &preserved } } else { Overlap::LeaveTheFile };
    let plan = checkout.plan(transition, overlap)?;
    if changed_no_file && plan.is_empty() {
        return Ok(UndoOutcome::Done(Undone::default()));
    }

    let mut undone = Undone { restored: plan.paths(), ..Undone::default() };
    let mut edited = plan.conflicts();
    for file in &state.may_hold_users_edits {
        if undone.restored.contains(file) && !edited.contains(file) {
            edited.push(file.clone());
        }
    }
    if !force && !edited.is_empty() {
        return Ok(UndoOutcome::Refused(edited));
    }
    let ignored = plan.overlapped.iter().filter(|change| change.ignored).map(|change| change.path.to_string());
    if force {
        undone.overwritten = edited.into_iter().chain(ignored).collect();
    } else {
        undone.skipped = ignored.collect();
    }

    // A follow-up in a private copy does not hold the lock on the folder.
    let _liveness = Liveness::claim(&project.records_dir.run_dir(&state.header.id))?;
    let mut no_view = Vec::new();
    let mut recorder = Recorder::open(&project.records_dir, &state.header.id, &mut no_view)?;
    let written = recorder.write_files(&checkout, plan, Event::Undone)?;
    notices.extend(written.remarks());
    undone.copies = written.copies;
    if checkout.head_commit() != state.start_commit {
        notices.push(
            "HEAD has moved since the run began. Files were restored; commits and staging were not touched.".into(),
        );
    }
    Ok(UndoOutcome::Done(undone))
}

/// The changes that runs after `state` made to the files in `changes`, oldest first.
fn changes_of_later_runs(
    project: &Project,
    checkout: &Checkout,
    state: &State,
    changes: &[Change],
) -> Result<Vec<Change>> {
    let paths: HashSet<&TreePath> = changes.iter().map(|change| &change.path).collect();
    let mut found = Vec::new();
    for id in project.records_dir.ids_with_attempts() {
        // A run that began earlier may have been resumed later.
        if let Ok(run) = project.records_dir.load(&id)
            && id != state.header.id
            && (run.last_event > state.last_event || id > state.header.id)
            && let Some(trees) = run.own_changes_in_tree()
        {
            let its_changes = checkout.snapshots().changes(&trees.base, &trees.head)?;
            found.extend(its_changes.into_iter().filter(|change| paths.contains(&change.path)));
        }
    }
    Ok(found)
}
