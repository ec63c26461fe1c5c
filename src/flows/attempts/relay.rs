//! Sends an attempt's events from its thread to the parent run, which owns the screen and the parent's journal.

use std::sync::mpsc::SyncSender;

use crate::model::attempts::{AttemptReport, SourceAttempt};
use crate::model::event::Event;
use crate::model::state::State;
use crate::view::View;

#[allow(clippy::large_enum_variant, reason = "nearly every update is an event, and boxing would allocate for each")]
pub enum AttemptUpdate {
    Event(SourceAttempt, Event),
    Report(Box<AttemptReport>),
}

/// An attempt's view, which forwards everything to the parent run.
pub struct Relay {
    pub updates: SyncSender<AttemptUpdate>,
}

impl Relay {
    fn send(&self, update: AttemptUpdate) {
        // Sending fails only once the parent run has stopped listening.
        let _ = self.updates.send(update);
    }
}

impl View for Relay {
    fn show(&mut self, event: &Event, state: &State) {
        // The parent run shows its own start and end, and an attempt's start and end are shown through its reports.
        let is_forwarded = !matches!(
            event,
            Event::Created(_)
                | Event::Started { .. }
                | Event::Baseline(_)
                | Event::CopyTested { .. }
                | Event::Bisected(_)
                | Event::Ended(_)
        );
        if is_forwarded {
            let source = SourceAttempt {
                attempt: state.header.attempt_number(),
                iteration: state.current_iteration(),
                role: state.agent_role(),
            };
            self.send(AttemptUpdate::Event(source, event.clone()));
        }
        if matches!(event, Event::Started { .. } | Event::Spent(_) | Event::TurnEnded(_)) {
            self.send(AttemptUpdate::Report(Box::new(AttemptReport::of(state))));
        }
    }

    fn finish(&mut self, state: &State) {
        self.send(AttemptUpdate::Report(Box::new(AttemptReport::of(state))));
    }
}
