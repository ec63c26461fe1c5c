//! Work on runs that are over: repair after a crash, their patches, `undo` and `clean`.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result, bail, ensure};

use super::Project;
use super::run::{Recorder, write_records};
use crate::checkout::{Author, Undo};
use crate::model::event::{Event, Sink};
use crate::model::outcome::Ending;
use crate::model::settings::Task;
use crate::model::state::{Placement, State, Turn};
use crate::model::text;
use crate::model::turn::TurnEnd;
use crate::process::time_of_death;
use crate::store::lock::{self, TreeLock};
use crate::store::logs;

/// For commands that only read: repairs a crash if there has been one, and otherwise takes no lock.
pub fn recover_if_crashed(project: &Project) -> Result<Vec<String>> {
    let crashed = match lock::active_run(&project.home) {
        Some(id) => !project.home.is_live(&id),
        None => project.checkout().needs_repair(),
    };
    if crashed { recover(project, &TreeLock::take(&project.home)?) } else { Ok(Vec::new()) }
}

/// Ends a swap and a run that a crash cut short. Returns what the user should be told.
pub(super) fn recover(project: &Project, _lock: &TreeLock) -> Result<Vec<String>> {
    let mut notices = Vec::new();
    if let Some(saved) = project.checkout().repair()? {
        notices.push("A run died while it was testing another version of the files. They have been put back.".into());
        notices.extend((!saved.is_empty()).then(|| format!("Saved since then, and kept: {}", text::list(&saved, 10))));
    }
    let mut no_view = Vec::new();
    let crashed = lock::active_run(&project.home).and_then(|id| Recorder::open(&project.home, &id, &mut no_view).ok());
    if let Some(mut recorder) = crashed {
        recorder.as_of = Some(recorder.state.last_event);
        if let Some(turn) = recorder.state.current.clone() {
            if let Err(error) = record_cut_turn(project, &mut recorder, &turn) {
                recorder.warn(format!("The changes of iteration {} could not be recorded: {error:#}", turn.iteration));
            }
            recorder.emit(Event::TurnEnded(TurnEnd::Cut));
        }
        if recorder.state.ending.is_none() {
            recorder.emit(Event::Ended(Ending::Interrupted));
        }
        recorder.check()?;
        notices.extend(write_records(project, &recorder).err().map(|error| format!("{error:#}")));
    }
    lock::clear_active_run(&project.home);
    Ok(notices)
}

fn record_cut_turn(project: &Project, recorder: &mut Recorder, turn: &Turn) -> Result<()> {
    let (Some(trees), mut checkout) = (recorder.state.trees.clone(), project.checkout()) else { return Ok(()) };
    let author =
        time_of_death(&project.home.heartbeat_file(&recorder.state.header.id)).map_or(Author::Run, Author::RunUntil);
    let (before, advance) = (checkout.changes(&trees.base, &trees.head)?, checkout.advance_to_now(&trees, author)?);
    let after = checkout.changes(&advance.trees.base, &advance.trees.head)?;
    recorder.advance(&checkout, advance)?;
    let changed: Vec<_> = after.iter().filter(|it| !before.contains(it)).map(|it| it.path.to_string()).collect();
    if !changed.is_empty() {
        let (number, files) = (turn.iteration, text::list(&changed, 10));
        recorder
            .warn(format!("daveloop was killed during iteration {number}. These changes count as the run's: {files}"));
    }
    Ok(())
}

/// The run's changes, byte for byte.
pub fn patch(project: &Project, state: &State) -> Result<Vec<u8>> {
    match &state.trees {
        Some(trees) => project.checkout().snapshots().patch(&trees.base, &trees.head),
        None => readable_patch(project, state).map(String::into_bytes),
    }
}

pub fn readable_patch(project: &Project, state: &State) -> Result<String> {
    match &state.trees {
        Some(trees) => project.checkout().snapshots().readable_patch(&trees.base, &trees.head),
        None => Ok(state.flow.repair().map(|repair| repair.diff.clone()).unwrap_or_default()),
    }
}

/// Whether the run may have changed files that it has no record of.
pub fn lacks_snapshots(state: &State) -> bool {
    state.trees.is_none() && !state.turns.is_empty() && state.header.task.edits_tree()
}

/// The run that `diff` and `undo` mean. Bugs that a queue never started are passed over.
pub fn latest_started(project: &Project, wanted: Option<&str>) -> Result<State> {
    let id = project.home.find(wanted)?;
    let earlier = wanted.is_none().then(|| project.home.ids()).into_iter().flatten().rev();
    let started = earlier
        .filter_map(|id| project.home.observe(&id).ok())
        .find(|state| state.starts > 0 && !matches!(state.header.task, Task::Init));
    started.map_or_else(|| project.home.observe(&id), Ok)
}

/// Takes a run's changes back. Returns what the user should be told.
pub fn undo(project: &Project, wanted: Option<&str>, force: bool) -> Result<(String, Undo, Vec<String>)> {
    project.home.find(wanted)?;
    let lock = TreeLock::take(&project.home)?;
    let mut notices = recover(project, &lock)?;
    let state = latest_started(project, wanted)?;
    let (id, checkout) = (&state.header.id, project.checkout());
    let Some(trees) = &state.trees else {
        ensure!(!lacks_snapshots(&state), "run {id} took no snapshots, so it cannot be undone");
        return Ok((id.clone(), Undo::Done { restored: Vec::new(), skipped: Vec::new() }, notices));
    };
    let changes =
        if state.placement == Placement::InTree { checkout.changes(&trees.base, &trees.head)? } else { Vec::new() };
    let undo = checkout.undo(&changes, force, &project.home.replaced_dir(id))?;
    if matches!(undo, Undo::Done { .. }) && !changes.is_empty() {
        let mut no_view = Vec::new();
        let mut recorder = Recorder::open(&project.home, id, &mut no_view)?;
        recorder.emit(Event::Undone);
        recorder.check()?;
        if checkout.head_commit() != state.start_commit {
            notices.push(
                "HEAD has moved since the run began. Files were restored; commits and staging were not touched.".into(),
            );
        }
    }
    Ok((id.clone(), undo, notices))
}

/// Whether the run waits to be resumed, and has made changes or has yet to begin.
fn is_half_done(state: &State) -> bool {
    let waits = state
        .ending
        .as_ref()
        .is_some_and(|it| it.is_external() || matches!(it, Ending::NeedsInput { .. } | Ending::Failed { .. }));
    waits && (!state.files.is_empty() || state.starts == 0) && state.placement != Placement::Undone
}

/// Drops all but the `keep` newest runs that have ended, and those that are half done only with `all`. Live runs are
/// never touched. Returns the ids of the dropped ones, and of the half-done ones that were spared.
pub fn clean(project: &Project, keep: usize, all: bool) -> Result<(Vec<String>, Vec<String>)> {
    let home = &project.home;
    let (live, ended): (Vec<_>, Vec<_>) = home.ids().into_iter().partition(|id| home.is_live(id));
    let lock = if live.is_empty() && home.path().exists() { Some(TreeLock::take(home)?) } else { None };
    lock.as_ref().map(|lock| recover(project, lock)).transpose()?;
    let old = ended[..ended.len().saturating_sub(keep)].iter().cloned();
    // A queue's exit status and its budget are those of all its runs.
    let pending = home.ids().into_iter().filter_map(|id| home.observe(&id).ok());
    let pending = pending.filter(|run| live.contains(&run.header.id) || (!all && is_half_done(run)));
    let needed: HashSet<_> = pending.flat_map(|run| run.header.queue.into_iter().chain([run.header.id])).collect();
    let (spared, dropped): (Vec<_>, Vec<_>) = old.partition(|id| needed.contains(id));
    for id in &dropped {
        home.load(id).iter().for_each(logs::remove);
        fs::remove_dir_all(home.run_dir(id)).with_context(|| format!("cannot remove run {id}"))?;
    }
    // A live run stores objects before its journal names them, so they are freed by a later `clean`.
    if lock.is_some() {
        let Ok(kept) = home.ids().iter().map(|id| home.load(id)).collect::<Result<Vec<_>>>() else {
            bail!(
                "snapshots were not freed, because a remaining run's journal cannot be read; `daveloop list` names it"
            );
        };
        let trees = kept.iter().flat_map(|state| &state.trees);
        project
            .checkout()
            .keep_only(&trees.flat_map(|it| [&it.base, &it.head].into_iter().chain(&it.mark)).collect::<Vec<_>>())?;
    }
    Ok((dropped, spared))
}
