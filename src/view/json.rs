//! `--json` and `--events`: one object a line on stdout.

use serde::Serialize;

use super::View;
use super::stream::PrintTarget;
use crate::model::attempts::SourceAttempt;
use crate::model::event::Event;
use crate::model::report::Report;
use crate::model::review::AgentRole;
use crate::model::secrets::Secrets;
use crate::model::state::State;
use crate::model::text;

/// Which kinds of JSON line to print.
#[derive(Clone, Copy)]
pub struct JsonLines {
    /// Print one result for each run when it ends.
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
    /// The attempt's number. `None` for an event of the parent run, in a run with attempts.
    attempt: Option<u32>,
    agent_role: AgentRole,
    at: chrono::DateTime<chrono::Utc>,
}

impl Json {
    pub fn new(wanted: JsonLines, secrets: Secrets) -> Self {
        Self { wanted, secrets, pending: String::new() }
    }

    fn add_event(&mut self, event: &Event, run: &State, attempt: Option<u32>, agent_role: AgentRole) {
        if self.wanted.events {
            let line = EventLine { event, run: &run.header.id, attempt, agent_role, at: chrono::Utc::now() };
            // The events of `script` contain the program unmasked, so the line is masked here.
            let line = self.secrets.mask(&text::json_line(&line)).into_owned();
            self.add_line(&line);
        }
    }

    fn add_line(&mut self, line: &str) {
        self.pending.push_str(line);
        self.pending.push('\n');
    }
}

impl View for Json {
    fn show(&mut self, event: &Event, state: &State) {
        let attempt = if state.header.has_attempts() { None } else { Some(1) };
        self.add_event(event, state, attempt, state.agent_role());
    }

    fn show_attempt_event(&mut self, source: SourceAttempt, event: &Event, state: &State) {
        self.add_event(event, state, Some(source.attempt), source.role);
    }

    fn flush(&mut self) {
        PrintTarget::Stdout.write(std::mem::take(&mut self.pending).as_bytes());
    }

    fn finish(&mut self, state: &State) {
        if self.wanted.results {
            self.add_line(&Report::of(state).into_json());
        }
        self.flush();
    }
}
