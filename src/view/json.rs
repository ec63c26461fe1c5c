//! `--json` and `--events`: one object a line on stdout.

use serde::Serialize;

use super::View;
use super::stream::Stream;
use crate::model::event::Event;
use crate::model::report::Report;
use crate::model::secrets::Secrets;
use crate::model::state::State;
use crate::model::text;

/// Which lines are wanted.
#[derive(Clone, Copy)]
pub struct JsonLines {
    /// One for each run, when it has ended.
    pub results: bool,
    pub events: bool,
}

pub struct Json {
    wanted: JsonLines,
    secrets: Secrets,
    pending: String,
}

#[derive(Serialize)]
struct EventLine<'a> {
    #[serde(flatten)]
    event: &'a Event,
    run: &'a str,
    at: chrono::DateTime<chrono::Utc>,
}

impl Json {
    pub fn new(wanted: JsonLines, secrets: Secrets) -> Self {
        Self { wanted, secrets, pending: String::new() }
    }

    fn add_line(&mut self, line: &str) {
        self.pending.push_str(line);
        self.pending.push('\n');
    }
}

impl View for Json {
    fn show(&mut self, event: &Event, state: &State) {
        if self.wanted.events {
            let line = text::json_line(&EventLine { event, run: &state.header.id, at: chrono::Utc::now() });
            // The events of `script` hold its program exactly.
            self.add_line(&self.secrets.mask(&line));
        }
    }

    fn flush(&mut self) {
        Stream::Stdout.write(std::mem::take(&mut self.pending).as_bytes());
    }

    fn finish(&mut self, state: &State) {
        if self.wanted.results {
            self.add_line(&Report::of(state).into_json());
        }
        self.flush();
    }
}
