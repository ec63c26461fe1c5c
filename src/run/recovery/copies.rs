//! Removes the private copies of crashed runs, after taking a last snapshot.

use anyhow::{Context, Result};

use super::{end_as_interrupted, record_interrupted_turn};
use crate::checkout::{Author, Checkout};
use crate::lab;
use crate::model::event::{Event, Sink};
use crate::model::ids::RunId;
use crate::model::turn::TurnEnd;
use crate::run::carrying::carry_from_abandoned_copy;
use crate::run::labs;
use crate::run::project::Project;
use crate::run::recorder::Recorder;
use crate::run::records;
use crate::store::StoreLock;
use crate::store::copies::{self, CopyFolder};

/// Removes the copies of all runs that are not live, and returns notices for the user. Needs no lock on the tree.
///
/// A failure is returned as a notice, because one run's leftover copy should not block another run.
pub fn remove_abandoned_copies(project: &Project) -> Vec<String> {
    let mut notices = Vec::new();
    for id in copies::runs_with_a_copy(&project.records_dir) {
        if project.records_dir.is_live(&id) {
            continue;
        }
        if let Err(error) = remove_abandoned_copy(project, &id, &mut notices) {
            notices.push(format!("The private copy of run {id} could not be removed yet: {error:#}"));
        }
    }
    notices
}

fn remove_abandoned_copy(project: &Project, id: &RunId, notices: &mut Vec<String>) -> Result<()> {
    let _store_lock = StoreLock::share(&project.records_dir)?;
    let Some(folder) = CopyFolder::take_over(&project.records_dir, id)? else { return Ok(()) };
    // The journal may be missing: the run crashed before creating it, `clean` has deleted it, or the copy is an extra
    // one, which never has a journal.
    if project.records_dir.has_run(id) {
        let mut no_view = Vec::new();
        let mut recorder = Recorder::open(&project.records_dir, id, &mut no_view)?;
        let known_warnings = recorder.shown.warnings.len();
        end_run(project, &folder, &mut recorder)?;
        notices.extend_from_slice(&recorder.shown.warnings[known_warnings..]);
        notices.extend(records::write(project, &recorder).err().map(|error| format!("{error:#}")));
    }
    lab::remove_copy(folder, project.checkout().snapshots())
}

fn end_run(project: &Project, folder: &CopyFolder, recorder: &mut Recorder) -> Result<()> {
    recorder.as_of = Some(recorder.state.last_event);
    let original = project.checkout_for(&recorder.state.header);
    let iteration = recorder.state.current.as_ref().map(|turn| turn.iteration);
    // Once a follow-up is parked, its copy has nothing that is not recorded, and no longer matches the run's trees.
    if (iteration.is_some() || recorder.state.ending.is_none())
        && !recorder.state.has_parked_follow_up()
        && let Some(place) = &recorder.state.copy
        && let Some(mut copy) = lab::checkout_left_at(folder, place, &original)
    {
        record_last_changes(&mut copy, &original, iteration, recorder).context(
            "its last changes cannot be recorded; fix the cause, or discard them with `daveloop clean --all`",
        )?;
    }
    if iteration.is_some() {
        recorder.emit(Event::TurnEnded(TurnEnd::Interrupted));
    }
    if recorder.state.ending.is_none() {
        labs::keep_scratch_files(project, &recorder.state);
        end_as_interrupted(project, recorder)?;
    }
    recorder.check()
}

/// Journals the changes that exist only in `copy`. `iteration` is set if the crash interrupted a turn.
fn record_last_changes(
    copy: &mut Checkout,
    original: &Checkout,
    iteration: Option<u32>,
    recorder: &mut Recorder,
) -> Result<()> {
    if let Some(iteration) = iteration {
        record_interrupted_turn(copy, Author::Run, recorder, iteration)?;
    }
    carry_from_abandoned_copy(copy, original, recorder)
}
