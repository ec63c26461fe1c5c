//! Finishes what a crash cut short: a swap, a turn, a run.

use anyhow::Result;

use super::project::Project;
use super::recorder::Recorder;
use super::records;
use crate::checkout::Author;
use crate::model::event::{Event, Sink};
use crate::model::outcome::Ending;
use crate::model::text;
use crate::model::turn::TurnEnd;
use crate::process::time_of_death;
use crate::store::lock::{self, TreeLock};

/// For commands that only read: repairs a crash if there has been one, and otherwise takes no lock.
pub fn recover_if_crashed(project: &Project) -> Result<Vec<String>> {
    let crashed = match lock::active_run(&project.home) {
        Some(id) => !project.home.is_live(&id),
        None => project.checkout().needs_repair(),
    };
    if crashed { recover(project, &TreeLock::take(&project.home)?) } else { Ok(Vec::new()) }
}

/// Returns what the user should be told.
pub(super) fn recover(project: &Project, _lock: &TreeLock) -> Result<Vec<String>> {
    let mut notices = Vec::new();
    if let Some(saved) = project.checkout().repair()? {
        notices.push("A run died while it was testing another version of the files. They have been put back.".into());
        if !saved.is_empty() {
            notices.push(format!("Saved since then, and kept: {}", text::list(&saved, 10)));
        }
    }
    let mut no_view = Vec::new();
    if let Some(id) = lock::active_run(&project.home)
        && let Ok(mut recorder) = Recorder::open(&project.home, &id, &mut no_view)
    {
        end_crashed_run(project, &mut recorder)?;
        if let Err(error) = records::write(project, &recorder) {
            notices.push(format!("{error:#}"));
        }
    }
    lock::clear_active_run(&project.home);
    Ok(notices)
}

fn end_crashed_run(project: &Project, recorder: &mut Recorder) -> Result<()> {
    recorder.as_of = Some(recorder.state.last_event);
    if let Some(turn) = &recorder.state.current {
        let iteration = turn.iteration;
        if let Err(error) = record_cut_turn(project, recorder, iteration) {
            recorder.warn(format!("The changes of iteration {iteration} could not be recorded: {error:#}"));
        }
        recorder.emit(Event::TurnEnded(TurnEnd::Cut));
    }
    if recorder.state.ending.is_none() {
        recorder.emit(Event::Ended(Ending::Interrupted));
    }
    recorder.check()
}

fn record_cut_turn(project: &Project, recorder: &mut Recorder, iteration: u32) -> Result<()> {
    let Some(trees) = recorder.state.trees.clone() else { return Ok(()) };
    let author = match time_of_death(&project.home.heartbeat_file(&recorder.state.header.id)) {
        Some(time) => Author::RunUntil(time),
        None => Author::Run,
    };
    let mut checkout = project.checkout();
    let advance = checkout.advance_to_now(&trees, author)?;
    let snapshots = checkout.snapshots();
    let known = snapshots.changes(&trees.base, &trees.head)?;
    let mut new = snapshots.changes(&advance.trees.base, &advance.trees.head)?;
    new.retain(|change| !known.contains(change));
    recorder.record_snapshot(snapshots, advance)?;
    if !new.is_empty() {
        let paths: Vec<_> = new.iter().map(|change| &change.path).collect();
        let files = text::list(&paths, 10);
        recorder.warn(format!(
            "daveloop was killed during iteration {iteration}. These changes count as the run's: {files}"
        ));
    }
    Ok(())
}
