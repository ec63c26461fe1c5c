//! Finishes what a crash or a full disk interrupted: a write to the user's files, a commit, a turn or a run.
//!
//! Work that cannot be finished stays recorded, and no run starts until it has been finished.

mod copies;
mod files;

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};

pub use copies::remove_abandoned_copies;
pub use files::repair_files;

use super::project::Project;
use super::recorder::Recorder;
use super::{parking, records};
use crate::checkout::{Author, Checkout};
use crate::model::event::{Event, Sink};
use crate::model::outcome::Ending;
use crate::model::text;
use crate::model::turn::TurnEnd;
use crate::process::time_of_death;
use crate::snapshots::Change;
use crate::store::lock::{self, LockScope, TreeLock};

/// Recovers from a crash if there has been one, and takes the tree's lock only in that case. Returns notices for the
/// user.
///
/// A failure is returned as a notice, so that read-only commands can still show what is recorded.
pub fn recover_if_crashed(project: &Project) -> Vec<String> {
    let crashed = match lock::active_run(&project.records_dir) {
        Some(id) => !project.records_dir.is_live(&id),
        None => project.checkout().needs_repair(),
    };
    if !crashed {
        return remove_abandoned_copies(project);
    }
    let recovered =
        TreeLock::take(&project.records_dir, LockScope::RecordsAndFiles).and_then(|lock| recover(project, &lock));
    recovered.unwrap_or_else(|error| vec![format!("An interrupted run could not be recovered yet: {error:#}")])
}

/// Recovers from any crash, and returns notices for the user.
pub fn recover(project: &Project, lock: &TreeLock) -> Result<Vec<String>> {
    let mut notices = repair_files(project, lock)?;
    notices.extend(remove_abandoned_copies(project));
    let Some(id) = lock::active_run(&project.records_dir) else { return Ok(notices) };
    // The crash may have come before the run had a journal.
    if project.records_dir.load(&id).is_ok() {
        let mut no_view = Vec::new();
        let mut recorder = Recorder::open(&project.records_dir, &id, &mut no_view)?;
        let known_warnings = recorder.shown.warnings.len();
        let was_parked = recorder.state.has_parked_follow_up();
        end_crashed_run(project, &mut recorder)?;
        if recorder.state.has_parked_follow_up() && !was_parked {
            notices.push(format!(
                "A follow-up on run {id} was killed. Its edits have been parked, and `daveloop resume {id}` puts them \
                 back."
            ));
        }
        notices.extend_from_slice(&recorder.shown.warnings[known_warnings..]);
        if let Err(error) = records::write(project, &recorder) {
            notices.push(format!("{error:#}"));
        }
    }
    lock::clear_active_run(&project.records_dir, &id);
    Ok(notices)
}

fn end_crashed_run(project: &Project, recorder: &mut Recorder) -> Result<()> {
    recorder.as_of = Some(recorder.state.last_event);
    if let Some(turn) = &recorder.state.current {
        let iteration = turn.iteration;
        let id = recorder.state.header.id.clone();
        let reviewer_had_a_copy = recorder.state.reviews.under_way.as_ref().is_some_and(|review| review.in_copy);
        let author = match time_of_death(&project.records_dir.heartbeat_file(&id)) {
            _ if reviewer_had_a_copy => Author::User,
            Some(time) => Author::RunUntil(time),
            None => Author::Run,
        };
        let mut checkout = project.checkout_for(&recorder.state.header);
        record_interrupted_turn(&mut checkout, author, recorder, iteration).with_context(|| {
            format!(
                "the changes of iteration {iteration} of run {id} cannot be recorded yet; fix the cause, or run \
                 `daveloop clean --all`, after which they cannot be undone"
            )
        })?;
        recorder.emit(Event::TurnEnded(TurnEnd::Interrupted));
    }
    if recorder.state.ending.is_none() {
        if let Err(error) = keep_discarded_work(project, recorder) {
            recorder
                .warn(format!("daveloop could not check whether the run discarded any uncommitted work: {error:#}"));
        }
        end_as_interrupted(project, recorder)?;
    }
    recorder.check()
}

fn end_as_interrupted(project: &Project, recorder: &mut Recorder) -> Result<()> {
    let ending = Ending::Interrupted;
    parking::end_follow_up(&ending, &project.checkout_for(&recorder.state.header), recorder)?;
    recorder.emit(Event::Ended(ending));
    Ok(())
}

/// Backs up and reports any uncommitted work that the agent or its reproduction discarded before the run crashed.
fn keep_discarded_work(project: &Project, recorder: &mut Recorder) -> Result<()> {
    let state = &recorder.state;
    let Some(trees) = state.own_changes_in_tree() else { return Ok(()) };
    if !state.header.task.edits_tree() {
        return Ok(());
    }
    let mut checkout = project.checkout_for(&state.header);
    let now = checkout.snapshot()?;
    let changes = checkout.snapshots().changes(&trees.base, &now)?;
    let lost: HashSet<_> = checkout.discarded(&changes, state.start_commit.as_ref())?.into_iter().collect();
    let mut reversals: Vec<_> = changes.iter().map(Change::reversed).collect();
    reversals.retain(|change| lost.contains(&change.path.to_string()));
    if let Some(copies) = checkout.keep_results_of(&reversals)? {
        let paths: Vec<_> = reversals.iter().map(|change| &change.path).collect();
        let files = text::list(&paths, 10);
        recorder.warn(format!(
            "Uncommitted work in {files} is gone from the working tree. Copies are in {}.",
            copies.display()
        ));
    }
    Ok(())
}

fn record_interrupted_turn(
    checkout: &mut Checkout,
    author: Author,
    recorder: &mut Recorder,
    iteration: u32,
) -> Result<()> {
    let Some(trees) = recorder.state.own_changes().cloned() else { return Ok(()) };
    let advance = checkout.advance_to_now(&trees, author)?;
    let snapshots = checkout.snapshots();
    let known: HashMap<_, _> =
        snapshots.changes(&trees.base, &trees.head)?.into_iter().map(|change| (change.path.clone(), change)).collect();
    let mut new = snapshots.changes(&advance.trees.base, &advance.trees.head)?;
    new.retain(|change| known.get(&change.path) != Some(change));
    recorder.record_snapshot(checkout, advance)?;
    recorder.warn_about_left_out(&checkout.take_left_out());
    if !new.is_empty() && author != Author::User {
        let paths: Vec<_> = new.iter().map(|change| &change.path).collect();
        let files = text::list(&paths, 10);
        recorder.warn(format!(
            "daveloop was killed during iteration {iteration}. These changes count as the run's: {files}"
        ));
    }
    Ok(())
}
