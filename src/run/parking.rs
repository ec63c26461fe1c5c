//! Parks edits that have not been accepted: takes them out of the checkout, and puts them back when the run is resumed.

use anyhow::Result;

use super::changes::Changes;
use super::recorder::Recorder;
use crate::checkout::{Checkout, Overlap};
use crate::model::event::{Event, Sink};
use crate::model::outcome::Ending;
use crate::model::place::Place;
use crate::model::state::Placement;
use crate::model::text;

impl Changes<'_, '_> {
    /// Takes the run's changes out of the tree, so that the next bug starts clean.
    pub fn park(&mut self) -> Result<()> {
        self.snapshot_if_needed()?;
        let Some(trees) = self.trees() else { return Ok(()) };
        let checkout = &*self.checkout;
        let plan = checkout.plan(checkout.transition(&trees.head, &trees.base)?, Overlap::LeaveTheFile)?;
        let conflicts = plan.conflicts();
        if !conflicts.is_empty() {
            self.recorder.warn(format!(
                "The run's changes were not parked, because these files have been edited since: {}",
                text::list(&conflicts, 10)
            ));
            return Ok(());
        }
        self.recorder.write_files(checkout, plan, Event::Parked)?;
        Ok(())
    }

    /// Puts parked changes back, and returns the files in which they no longer apply.
    pub(super) fn unpark(&mut self) -> Result<Vec<String>> {
        let state = &self.recorder.state;
        let parked = match &state.trees {
            Some(trees) if state.placement == Placement::Parked => Some((&trees.base, &trees.head)),
            _ if state.has_parked_follow_up() => state.follow_up_edits(),
            _ => None,
        };
        let Some((without_edits, with_edits)) = parked else { return Ok(Vec::new()) };
        // A private copy is made with the parked edits in it.
        if state.header.place == Place::PrivateCopy {
            self.recorder.emit(Event::Unparked);
            return Ok(Vec::new());
        }
        let checkout = &*self.checkout;
        let plan = checkout.plan(checkout.transition(without_edits, with_edits)?, Overlap::LeaveTheFile)?;
        let conflicts: Vec<_> = plan.overlapped.iter().map(|change| change.path.to_string()).collect();
        if !conflicts.is_empty() {
            let copies = match checkout.keep_results_of(&plan.overlapped)? {
                Some(folder) => format!(" The agent's versions are in {}.", folder.display()),
                None => String::new(),
            };
            self.recorder.warn(format!("Parked edits to {} no longer apply.{copies}", text::list(&conflicts, 10)));
        }
        self.recorder.write_files(checkout, plan, Event::Unparked)?;
        Ok(conflicts)
    }
}

/// Journals what a follow-up has changed, and parks its edits unless the user needs them. Call this just before the
/// run's `ending` is journalled. Does nothing if the run is not a follow-up.
pub(super) fn end_follow_up(ending: &Ending, checkout: &Checkout, recorder: &mut Recorder) -> Result<()> {
    let state = &recorder.state;
    let Some((without_edits, with_edits)) = state.follow_up_edits() else { return Ok(()) };
    let (without_edits, with_edits) = (without_edits.clone(), with_edits.clone());
    let asks_for_log = matches!(ending, Ending::NeedsInput { .. }) && !state.files_with_logging.is_empty();
    // A crash can come between the delivery of an accepted follow-up and its ending.
    let keeps_edits = ending.succeeded() || asks_for_log || state.has_delivered_follow_up();
    let (is_parked, place) = (state.has_parked_follow_up(), state.header.place);
    recorder.emit(Event::FollowUpEnded { files: checkout.snapshots().stat(&without_edits, &with_edits)? });
    if keeps_edits || is_parked {
        return Ok(());
    }
    if place == Place::PrivateCopy {
        recorder.emit(Event::Parked);
        return Ok(());
    }
    let plan = checkout.plan(checkout.transition(&with_edits, &without_edits)?, Overlap::LeaveTheFile)?;
    if !plan.conflicts().is_empty() {
        recorder.warn(format!(
            "These files still have edits of the unresolved follow-up, because you have edited those lines since: {}",
            text::list(&plan.conflicts(), 10)
        ));
    }
    recorder.write_files(checkout, plan, Event::Parked)?;
    Ok(())
}
