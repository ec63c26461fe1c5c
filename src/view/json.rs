//! `--json` and `--events`: one object a line on stdout.

use serde::Serialize;

use super::{Stream, View};
use crate::model::event::Event;
use crate::model::report::Report;
use crate::model::secrets::Secrets;
use crate::model::state::State;
use crate::model::text;

pub struct Json {
    results: bool,
    events: bool,
    secrets: Secrets,
    pending: String,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    event: &'a Event,
    run: &'a str,
    at: chrono::DateTime<chrono::Utc>,
}

impl Json {
    pub fn new(results: bool, events: bool, secrets: Secrets) -> Self {
        Self { results, events, secrets, pending: String::new() }
    }
}

impl View for Json {
    fn show(&mut self, event: &Event, state: &State) {
        if self.events {
            let line = text::json_line(&Line { event, run: &state.header.id, at: chrono::Utc::now() });
            self.pending.extend([&self.secrets.mask(&line), "\n"]);
        }
    }

    fn flush(&mut self) {
        Stream::Stdout.write(std::mem::take(&mut self.pending).as_bytes());
    }

    fn finish(&mut self, state: &State) {
        if self.results {
            self.pending.extend([&Report::of(state).into_json(&self.secrets), "\n"]);
        }
        self.flush();
    }
}
