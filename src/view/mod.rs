//! Everything that people and programs read. It sees only the model, and decides nothing.

mod board;
mod dashboard;
mod ending;
pub mod html;
mod intro;
mod json;
pub mod log;
pub mod markdown;
mod paint;
mod prose;
mod screen;
pub mod tables;
mod terminal;
mod verdict;

pub use board::Board;
pub use json::Json;
pub use paint::Tone;
pub use screen::{Screen, Stream};
pub use terminal::{Detail, Terminal};
pub use verdict::{conclusion, story};

use crate::model::event::Event;
use crate::model::state::State;

pub trait View {
    /// `state` already includes the event.
    fn show(&mut self, _event: &Event, _state: &State) {}

    fn flush(&mut self) {}

    /// The run has ended and its records are written.
    fn finish(&mut self, _state: &State) {}
}

impl View for Vec<Box<dyn View>> {
    fn show(&mut self, event: &Event, state: &State) {
        self.iter_mut().for_each(|view| view.show(event, state));
    }

    fn flush(&mut self) {
        self.iter_mut().for_each(|view| view.flush());
    }

    fn finish(&mut self, state: &State) {
        self.iter_mut().for_each(|view| view.finish(state));
    }
}
