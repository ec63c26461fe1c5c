//! Carries what happens in an attempt's thread to the whole run, which alone has the screen and its own journal.

use std::sync::mpsc::SyncSender;

use crate::model::attempts::{AttemptReport, Source};
use crate::model::event::Event;
use crate::model::state::State;
use crate::view::View;

#[allow(clippy::large_enum_variant, reason = "nearly every update is an event, and boxing would allocate for each")]
pub enum News {
    Event(Source, Event),
    Report(Box<AttemptReport>),
}

/// An attempt's view.
pub struct Relay {
    pub news: SyncSender<News>,
}

impl Relay {
    fn send(&self, news: News) {
        // Sending fails only once the whole run has stopped listening.
        let _ = self.news.send(news);
    }
}

impl View for Relay {
    fn show(&mut self, event: &Event, state: &State) {
        // The whole run tells of its own beginning and end, and the reports tell of an attempt's.
        let is_passed_on = !matches!(
            event,
            Event::Created(_)
                | Event::Started { .. }
                | Event::Baseline(_)
                | Event::CopyTested { .. }
                | Event::Bisected(_)
                | Event::Ended(_)
        );
        if is_passed_on {
            let source = Source {
                attempt: state.header.attempt_number(),
                iteration: state.current_iteration(),
                role: state.agent_role(),
            };
            self.send(News::Event(source, event.clone()));
        }
        if matches!(event, Event::Started { .. } | Event::Spent(_) | Event::TurnEnded(_)) {
            self.send(News::Report(Box::new(AttemptReport::of(state))));
        }
    }

    fn finish(&mut self, state: &State) {
        self.send(News::Report(Box::new(AttemptReport::of(state))));
    }
}
