//! Takes each event to the state, the journal, the logs and the view.

use anyhow::Result;
use chrono::{DateTime, Utc};

use super::environment::secrets;
use crate::checkout::Advance;
use crate::model::event::{Event, Sink};
use crate::model::secrets::Secrets;
use crate::model::state::State;
use crate::model::text;
use crate::snapshots::Snapshots;
use crate::store::Home;
use crate::store::journal::Journal;
use crate::store::logs::Logs;
use crate::view::{self, View};

pub struct Recorder<'a> {
    pub state: State,
    pub secrets: Secrets,
    pub logs: Logs,
    pub view: &'a mut dyn View,
    journal: Journal,
    /// Set to date events back, so that the time since a crash does not count as the run's.
    pub as_of: Option<DateTime<Utc>>,
}

impl<'a> Recorder<'a> {
    pub fn open(home: &Home, id: &str, view: &'a mut dyn View) -> Result<Self> {
        let state = home.load(id)?;
        let run_dir = home.run_dir(id);
        let secrets = secrets();
        let mut logs = Logs::open(&state.header, &run_dir, secrets.clone());
        if let Some(turn) = state.current.as_ref().or(state.turns.last()) {
            logs.begin_iteration(turn.iteration);
        }
        Ok(Self { journal: Journal::open(&run_dir)?, state, secrets, logs, view, as_of: None })
    }

    /// Fails if the journal could not be written. Work that it does not record could not be undone.
    pub fn check(&mut self) -> Result<()> {
        self.journal.catch_up()
    }

    /// Records where a snapshot has moved the run's trees to, and what the user had to do with that.
    pub fn record_snapshot(&mut self, snapshots: &Snapshots, advance: Advance) -> Result<()> {
        let Advance { trees, taken_over_by_user } = advance;
        if self.state.trees.as_ref() != Some(&trees) {
            let files = snapshots.stat(&trees.base, &trees.head)?;
            self.emit(Event::Snapshot { trees, files });
        }
        let Some(taken_over_by_user) = taken_over_by_user else { return Ok(()) };
        if !taken_over_by_user.is_empty() {
            let files = text::list(&taken_over_by_user, 10);
            self.warn(format!(
                "You edited what the run had changed in {files}. That part is yours now: diff and undo leave it out."
            ));
        }
        self.emit(Event::UserEdited { taken_over_by_user });
        Ok(())
    }

    pub fn warn_of_left_out(&mut self, files: &[String]) {
        if !files.is_empty() {
            self.warn(format!(
                "Not in snapshots, being untracked and over 10 MiB, unreadable, or an ignored file that was moved: {}",
                text::list(files, 10)
            ));
        }
    }

    pub fn show(&mut self, event: &Event) {
        self.view.show(event, &self.state);
    }
}

impl Sink for Recorder<'_> {
    fn emit(&mut self, event: Event) {
        let journalled = event.is_journalled();
        if journalled {
            let now = self.as_of.unwrap_or_else(Utc::now);
            // The journal keeps a line that it cannot write, and the next `check` reports the failure.
            let _ = self.journal.append(&event, now, &self.secrets);
            self.state.apply(&event, now);
        }
        if let Event::TurnStarted { iteration, .. } = event {
            self.logs.begin_iteration(iteration);
        }
        if let Some(entry) = view::log::entry(&event) {
            self.logs.write(&text::clean(&entry));
        }
        self.show(&event);
        if journalled || matches!(event, Event::Note { .. } | Event::Ran { .. } | Event::Asked { .. }) {
            self.flush();
        }
    }

    fn raw(&mut self, line: &[u8]) {
        self.logs.write_raw(line);
    }

    fn flush(&mut self) {
        self.logs.flush();
        self.view.flush();
    }
}
