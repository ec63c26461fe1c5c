//! Clears away the private copies of runs that have died, after a last snapshot.

use anyhow::{Context, Result};

use super::record_cut_turn;
use crate::checkout::{Advance, Author};
use crate::lab;
use crate::model::event::{Event, Sink};
use crate::model::ids::RunId;
use crate::model::outcome::Ending;
use crate::model::snapshot::Trees;
use crate::model::turn::TurnEnd;
use crate::run::labs;
use crate::run::project::Project;
use crate::run::recorder::Recorder;
use crate::run::records;
use crate::store::StoreLock;
use crate::store::copies::{self, CopyFolder};

/// Needs no lock on the tree. Returns what the user should be told, which includes a failure: one run's copy is no
/// reason to hold up another run.
pub fn clear_away_copies(project: &Project) -> Vec<String> {
    let mut notices = Vec::new();
    for id in copies::runs_with_a_copy(&project.records_dir) {
        if project.records_dir.is_live(&id) {
            continue;
        }
        if let Err(error) = clear_away(project, &id, &mut notices) {
            notices.push(format!("The private copy of run {id} could not be removed yet: {error:#}"));
        }
    }
    notices
}

fn clear_away(project: &Project, id: &RunId, notices: &mut Vec<String>) -> Result<()> {
    let _snapshots_stay = StoreLock::share(&project.records_dir)?;
    let Some(site) = CopyFolder::take_over(&project.records_dir, id)? else { return Ok(()) };
    // The crash may have come before the run had a journal, and `clean` may have dropped it since. A bisection
    // never has one.
    if project.records_dir.has_run(id) {
        let mut no_view = Vec::new();
        let mut recorder = Recorder::open(&project.records_dir, id, &mut no_view)?;
        let known_warnings = recorder.shown.warnings.len();
        end_run(project, &site, &mut recorder)?;
        notices.extend_from_slice(&recorder.shown.warnings[known_warnings..]);
        notices.extend(records::write(project, &recorder).err().map(|error| format!("{error:#}")));
    }
    lab::remove_copy(site, project.checkout().snapshots())
}

fn end_run(project: &Project, site: &CopyFolder, recorder: &mut Recorder) -> Result<()> {
    recorder.as_of = Some(recorder.state.last_event);
    if let Some(iteration) = recorder.state.current.as_ref().map(|turn| turn.iteration) {
        let original = project.checkout_for(&recorder.state.header);
        if let Some(place) = &recorder.state.copy
            && let Some(checkout) = lab::checkout_left_at(site, place, &original)
        {
            record_cut_turn(checkout, Author::Run, recorder, iteration).with_context(|| {
                format!(
                    "the changes of iteration {iteration} cannot be recorded; fix the cause, or discard them with \
                     `daveloop clean --all`"
                )
            })?;
        }
        recorder.emit(Event::TurnEnded(TurnEnd::Cut));
    }
    // The copy is about to go, so a reviewer's edits need only be left out of the run's last snapshot.
    if recorder.state.reviews.under_way.is_some()
        && let Some(Trees { base, mark: Some(head), .. }) = recorder.state.trees.clone()
    {
        recorder.record_snapshot(&project.checkout(), Advance::to(Trees { base, mark: None, head }))?;
    }
    if recorder.state.ending.is_none() {
        labs::keep_scratch_files(project, &recorder.state);
        recorder.emit(Event::Ended(Ending::Interrupted));
    }
    recorder.check()
}
