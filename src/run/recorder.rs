//! Sends each event to the state, the journal, the logs, the view and any watcher.

use std::path::PathBuf;

use anyhow::Result;
use chrono::{DateTime, Utc};

use super::{secret_sources, stray_writes};
use crate::checkout::{Advance, Checkout, Plan, WriteOutcome};
use crate::model::attempts::SourceAttempt;
use crate::model::event::{Event, Sink};
use crate::model::ids::RunId;
use crate::model::outcome::Ending;
use crate::model::secrets::Secrets;
use crate::model::state::State;
use crate::model::text;
use crate::process::secrets;
use crate::snapshots::{Change, CommitOutcome, Committer};
use crate::store::RecordsDir;
use crate::store::journal::Journal;
use crate::store::logs::Logs;
use crate::store::watching::Feed;
use crate::view::{self, View};

pub struct Recorder<'a> {
    pub state: State,
    /// A copy of `state` with every secret masked. All output for people or other programs is made from this copy.
    pub shown: State,
    pub secrets: Secrets,
    pub logs: Logs,
    pub view: &'a mut dyn View,
    journal: Journal,
    feed: Feed,
    run_dir: PathBuf,
    /// If set, events get this time instead of the current one, so that the time since a crash does not count toward
    /// the run's duration.
    pub as_of: Option<DateTime<Utc>>,
    /// Whether a tool call has named the user's own folder while the agent worked in a plain copy.
    pub(super) agent_named_original: bool,
}

impl<'a> Recorder<'a> {
    pub fn open(records_dir: &RecordsDir, id: &RunId, view: &'a mut dyn View) -> Result<Self> {
        let state = records_dir.load(id)?;
        let run_dir = records_dir.run_dir(id);
        let shown = records_dir.load_masked(id)?;
        let secrets = secrets();
        let mut logs = Logs::open(&state.header, &run_dir, secrets.clone());
        if let Some(turn) = state.current.as_ref().or(state.turns.last()) {
            logs.begin_iteration(turn.iteration);
        }
        Ok(Self {
            journal: Journal::open(&run_dir)?,
            feed: Feed::of(&run_dir),
            run_dir,
            state,
            shown,
            secrets,
            logs,
            view,
            as_of: None,
            agent_named_original: false,
        })
    }

    /// From now on, treats the run as if a follow-up whose edits are parked had never begun.
    pub fn ignore_parked_follow_up(&mut self) {
        self.state = self.state.without_parked_follow_up();
        self.shown = self.shown.without_parked_follow_up();
    }

    /// Journals the outcome of a commit, and only then deletes the commit's crash recovery record.
    pub fn record_commit(&mut self, committer: &Committer, outcome: CommitOutcome) -> Result<()> {
        match outcome {
            CommitOutcome::Committed { commit, subject } => self.emit(Event::Committed { commit, subject }),
            CommitOutcome::Refused { reason } => {
                let reason = format!("nothing was committed, and the changes are still in your folder: {reason}");
                self.emit(Event::DeliveryFailed { reason });
            }
        }
        self.check()?;
        committer.clear_record();
        Ok(())
    }

    /// Writes the files of `plan` to the checkout, and journals `event`. If either step is interrupted, the next
    /// command finishes it.
    pub fn write_files(&mut self, checkout: &Checkout, plan: Plan, event: Event) -> Result<WriteOutcome> {
        self.check()?;
        let written = checkout.write_plan(plan, &self.state.header.id, event.clone())?;
        self.emit(event);
        for remark in written.remarks() {
            self.warn(remark);
        }
        self.check()?;
        checkout.close_write()?;
        Ok(written)
    }

    /// Journals the run's trees after a snapshot, and reports any edits by the user that affected them.
    pub fn record_snapshot(&mut self, checkout: &Checkout, advance: Advance) -> Result<()> {
        let Advance { trees, taken_over_by_user, edited_during_command, switched_to } = advance;
        if !edited_during_command.is_empty() {
            self.record_edits_during_command(checkout, &edited_during_command)?;
        }
        if self.state.trees.as_ref() != Some(&trees) {
            let earlier = self.state.trees.as_ref().map_or(&trees.base, |known| &known.head);
            secret_sources::remember_in_files(checkout.snapshots(), earlier, &trees.head, &self.run_dir)?;
            let files = checkout.snapshots().stat(&trees.base, &trees.head)?;
            self.emit(Event::Snapshot { trees, files });
        }
        if let Some(branch) = switched_to {
            self.warn(format!(
                "The branch {branch} was checked out during a turn. Changes caused by that checkout do not count as \
                 the run's."
            ));
        }
        let Some(taken_over_by_user) = taken_over_by_user else { return Ok(()) };
        if !taken_over_by_user.is_empty() {
            let files = text::list(&taken_over_by_user, 10);
            self.warn(format!(
                "You edited the run's changes in {files}. The edited parts now count as yours, so `diff` and `undo` \
                 leave them out."
            ));
        }
        self.emit(Event::UserEdited { taken_over_by_user });
        Ok(())
    }

    /// Records edits that were made to the run's changes while a command ran. Either the command or the user may have
    /// made them, so they stay in the fix and a backup is kept.
    fn record_edits_during_command(&mut self, checkout: &Checkout, changes: &[Change]) -> Result<()> {
        let copies = checkout.keep_results_of(changes)?.unwrap_or_default();
        let files: Vec<_> = changes.iter().map(|change| change.path.to_string()).collect();
        self.warn(format!(
            "The run's changes in {} were edited while a command was running, and the edits count as the run's. In \
             case you made them, `undo` will require --force, and copies are in {}.",
            text::list(&files, 10),
            copies.display()
        ));
        self.emit(Event::EditedDuringCommand { files });
        Ok(())
    }

    /// Applies the ending to the state that the views see, without writing it to the journal.
    pub fn end_without_record(&mut self, ending: Ending) {
        let event = Event::Ended(ending);
        let masked = self.secrets.mask_event(&event);
        self.state.apply(&event, Utc::now());
        self.shown.apply(masked.as_ref().unwrap_or(&event), Utc::now());
    }

    pub fn warn_about_left_out(&mut self, files: &[String]) {
        if !files.is_empty() {
            self.warn(format!(
                "Not in snapshots: {}. These files are untracked and over 10 MiB, are unreadable, or are ignored files \
                 that were moved.",
                text::list(files, 10)
            ));
        }
    }

    /// Shows an attempt's event. The attempt has already masked it and written it to its own journal and logs.
    pub fn show_attempt_event(&mut self, source: SourceAttempt, event: &Event) {
        self.view.show_attempt_event(source, event, &self.shown);
        self.feed.send(Some(source), event, &self.shown);
    }

    pub fn show(&mut self, event: &Event) {
        let masked = self.secrets.mask_event(event);
        self.view.show(masked.as_ref().unwrap_or(event), &self.shown);
    }
}

impl Sink for Recorder<'_> {
    fn emit(&mut self, event: Event) {
        let masked = if event.is_from_agents_stream() { None } else { self.secrets.mask_event(&event) };
        let shown_event = masked.as_ref().unwrap_or(&event);
        let journalled = event.is_journalled();
        if journalled {
            // A watcher expects the feed to be complete up to each line of the journal.
            self.feed.flush();
            let now = self.as_of.unwrap_or_else(Utc::now);
            // The journal buffers a line that it cannot write, and the next `check` reports the failure.
            let _ = self.journal.append(&event, now, &self.secrets);
            self.state.apply(&event, now);
            self.shown.apply(shown_event, now);
        } else if !matches!(event, Event::Asked { .. }) {
            // A watcher cannot type an answer.
            self.feed.send(None, shown_event, &self.shown);
        }
        match &event {
            Event::TurnStarted { iteration, .. } => self.logs.begin_iteration(*iteration),
            Event::ToolStarted { target, .. } => {
                self.agent_named_original |= stray_writes::names_original(target, &self.state)
            }
            _ => {}
        }
        if let Some(entry) = view::log::entry(shown_event) {
            self.logs.write(&text::clean(&entry));
        }
        self.view.show(shown_event, &self.shown);
        let is_followed_by_a_wait = matches!(
            event,
            Event::Note { .. }
                | Event::Ran { .. }
                | Event::Asked { .. }
                | Event::TryingCommit { .. }
                | Event::ConditionTried(_)
        );
        if journalled || is_followed_by_a_wait {
            self.flush();
        }
    }

    fn check(&mut self) -> Result<()> {
        self.journal.write_backlog()
    }

    fn raw(&mut self, line: &[u8]) {
        self.logs.write_raw(line);
    }

    fn flush(&mut self) {
        self.logs.flush();
        self.feed.flush();
        self.view.flush();
    }
}
