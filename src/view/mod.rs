//! Renders runs for people and programs. Views depend only on the model, and make no decisions.

mod attempts;
mod board;
mod chart;
mod commentary;
mod conditions;
mod dashboard;
mod detail;
mod ending;
mod escape;
mod evidence;
mod facts;
mod footer;
mod headline;
pub mod html;
mod intro;
mod json;
pub mod log;
pub mod markdown;
mod narrative;
mod next_steps;
mod output_tail;
mod paint;
mod paths;
mod prose;
mod provoke;
mod review;
mod screen;
mod side_by_side;
mod spend;
mod status;
mod stream;
pub mod tables;
mod template;
mod terminal;
mod transcript;
mod verdict;
#[cfg(test)]
mod verify_tests;

pub use board::Board;
pub use detail::Detail;
pub use json::{Json, JsonLines};
pub use next_steps::after_queue;
pub use paint::Tone;
pub use provoke::ProvokeView;
pub use screen::Screen;
pub use side_by_side::SideBySide;
pub use stream::PrintTarget;
pub use terminal::Terminal;
pub use verdict::{show_run, show_verdict};

use crate::model::attempts::SourceAttempt;
use crate::model::event::Event;
use crate::model::state::State;

pub trait View {
    /// Shows an event. `state` already includes it.
    fn show(&mut self, _event: &Event, _state: &State) {}

    /// Shows an event from one of the run's attempts. `state` is the parent run's state.
    fn show_attempt_event(&mut self, _source: SourceAttempt, _event: &Event, _state: &State) {}

    fn flush(&mut self) {}

    /// Called after the run has ended and its records are written.
    fn finish(&mut self, _state: &State) {}
}

impl View for Vec<Box<dyn View>> {
    fn show(&mut self, event: &Event, state: &State) {
        for view in self {
            view.show(event, state);
        }
    }

    fn show_attempt_event(&mut self, source: SourceAttempt, event: &Event, state: &State) {
        for view in self {
            view.show_attempt_event(source, event, state);
        }
    }

    fn flush(&mut self) {
        for view in self {
            view.flush();
        }
    }

    fn finish(&mut self, state: &State) {
        for view in self {
            view.finish(state);
        }
    }
}
