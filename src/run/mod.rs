//! What every flow needs to carry out a run. [`Run`] only joins the parts:
//!
//! - the recorder, which takes each event to the journal, the logs and the view;
//! - `changes.rs`, which tracks who changed what in the checkout;
//! - `placing.rs`, which takes the run's changes back, or commits them;
//! - `turn.rs`, which takes the agent's turns;
//! - `reviewing.rs`, which takes a reviewer's;
//! - `judging.rs`, which puts the judge and the lab together;
//! - `sight.rs`, which tests that the tests see a private copy.

pub mod agents;
pub mod budget;
mod changes;
pub mod conditions;
pub mod config;
mod finish;
pub mod history;
pub mod inbox;
mod judging;
pub mod live;
pub mod mailbox_poller;
pub mod own_copy;
mod placing;
pub mod project;
pub mod recorder;
pub mod records;
pub mod recovery;
mod remedy;
mod reviewing;
pub mod runtime;
pub mod session;
mod sight;
pub mod testability;
mod turn;
pub mod variables;
pub mod workplace;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

pub use changes::{ChangeTracker, SinceMark};
pub use judging::{JudgeRequest, JudgeResult, Since, reproduction_of};
pub use placing::commit_in;
pub use remedy::crash_streak;
pub use reviewing::Reviewer;
pub use turn::Briefing;

use self::budget::Budget;
use self::inbox::Inbox;
use self::mailbox_poller::Route;
use self::own_copy::OwnCopy;
use self::recorder::Recorder;
use self::session::{QueuedRun, Session};
use self::turn::{TurnContext, TurnTaker};
use self::workplace::Workplace;
use crate::checkout::Author;
use crate::lab;
use crate::model::event::{Event, Sink};
use crate::model::header::Header;
use crate::model::outcome::Ending;
use crate::model::state::State;
use crate::process::{Entrance, Sandbox, Stop};
use crate::store::{Liveness, lock};
use crate::view::View;

pub struct Run<'a> {
    pub session: &'a Session,
    /// As of this start. A copy, so that it can be read while events are emitted.
    pub header: Header,
    /// Where the agent and the commands start.
    pub dir: PathBuf,
    pub stop: Stop,
    pub recorder: Recorder<'a>,
    pub changes: ChangeTracker,
    pub budget: Budget,
    /// For an attempt: fires once another is proved, after which this one starts no further turn.
    last_call: Option<Stop>,
    /// `None` in a run that has no fixer, or leaves the turns to its attempts.
    turns: Option<TurnTaker>,
    /// `None` in the user's own folder.
    copy: Option<OwnCopy>,
    entrance: Entrance,
    inbox: Inbox,
    _route: Arc<Route>,
    pub sandbox: Option<Sandbox>,
    test_memory: lab::Memory,
    /// What the user said when resuming.
    opening_messages: Vec<String>,
    _liveness: Liveness,
}

impl<'a> Run<'a> {
    pub fn open(session: &'a Session, queued: QueuedRun, view: &'a mut dyn View) -> Result<Self> {
        let home = &session.project.home;
        let recorder = Recorder::open(home, &queued.id, view)?;
        let mut header = recorder.state.header.clone();
        if let Some(settings) = queued.settings {
            header.settings = settings;
        }
        let Workplace { checkout, dir, copy } = queued.workplace;
        let entrance = copy.as_ref().map(|copy| copy.files.entrance.clone()).unwrap_or_default();
        let overlaid = copy.as_ref().map(|copy| copy.files.overlaid.clone()).unwrap_or_default();
        let mut turns = None;
        if header.task.has_agent() && !header.has_attempts() {
            turns = Some(TurnTaker::new(&header.settings, session, &header, copy.as_ref(), queued.budget.clone())?);
        }
        Ok(Self {
            session,
            dir,
            stop: queued.stop,
            recorder,
            changes: ChangeTracker::new(checkout, overlaid),
            budget: queued.budget,
            last_call: queued.last_call,
            turns,
            copy,
            entrance,
            inbox: session.open_inbox(&queued.route, &header),
            _route: queued.route,
            sandbox: if header.settings.sandbox { Some(Sandbox::find()?) } else { None },
            test_memory: lab::Memory::default(),
            header,
            opening_messages: queued.messages,
            _liveness: queued.liveness,
        })
    }

    pub fn begin(&mut self) -> Result<()> {
        if !self.header.isolated {
            lock::set_active_run(&self.session.project.home, &self.header.id)?;
        }
        if self.state().starts == 0 {
            self.recorder.show(&Event::Created(Box::new(self.header.clone())));
        }
        let earlier_pull_request = self.state().pull_request().map(|opened| opened.url.clone());
        self.emit(Event::Started {
            settings: Box::new(self.header.settings.clone()),
            payer: self.turns.as_ref().and_then(TurnTaker::payer),
            commit: self.changes.head_commit(),
            copy: self.copy.as_ref().map(|copy| copy.files.place.clone()),
        });
        if let Some(url) = earlier_pull_request {
            self.warn(format!("{url} has only the changes from before this resume. Close it if another follows."));
        }
        if let Some(copy) = &self.copy {
            copy.bring_in_report(&self.header);
            for note in &copy.notes {
                self.recorder.note(note.clone());
            }
            for warning in &copy.warnings {
                self.recorder.warn(warning.clone());
            }
        }
        for notice in self.session.take_notices() {
            self.note(notice);
        }
        for text in std::mem::take(&mut self.opening_messages) {
            self.emit(Event::Told { text, delivered: false });
        }
        self.recorder.check()
    }

    pub fn state(&self) -> &State {
        &self.recorder.state
    }

    /// `dir`, as the agent and the commands know it.
    pub fn dir_as_seen(&self) -> PathBuf {
        self.entrance.as_seen(&self.dir)
    }

    /// Words of the agent's, with the secrets that it wrote there. Only for what is to be run, and never for show.
    pub fn as_written(&self, words: &str) -> String {
        self.turns.as_ref().map_or_else(|| words.to_owned(), |turns| turns.unmasked(words))
    }

    /// Starts an agent that takes a while to load, so that this overlaps the first snapshot.
    pub fn warm_up(&mut self, briefing: &Briefing) -> Result<()> {
        match &mut self.turns {
            // An agent reads the project's instructions as it loads, and a copy is about to be without them for a moment.
            Some(turns) if self.copy.is_none() => turns.warm_up(briefing, &self.recorder.state),
            _ => Ok(()),
        }
    }

    /// `prompt` is told whether the agent knows the task already. Only a turn that uses up the iteration returns `Ok`.
    pub async fn turn(
        &mut self,
        iteration: u32,
        briefing: &Briefing,
        prompt: impl Fn(&State, bool) -> Result<String>,
    ) -> Result<()> {
        let turns = self.turns.as_mut().context("this run has no agent")?;
        let mut context = TurnContext {
            recorder: &mut self.recorder,
            changes: &mut self.changes,
            messages: &mut self.inbox.messages,
            stop: &self.stop,
            last_call: self.last_call.as_ref(),
        };
        turns.take(iteration, briefing, prompt, &mut context).await
    }

    /// For a run that passes the user's messages on to its attempts: journals the new ones, and returns them.
    pub fn hear_messages(&mut self) -> Vec<String> {
        let mut heard = Vec::new();
        while let Ok(text) = self.inbox.messages.try_recv() {
            self.emit(Event::Told { text: text.clone(), delivered: true });
            heard.push(text);
        }
        heard
    }

    pub async fn start_afresh(&mut self, reason: &str) {
        self.close_conversation().await;
        self.emit(Event::ConversationDropped { reason: reason.into(), stalled: true });
    }

    /// Asks at the terminal. `false` means that nobody is there to answer.
    pub async fn ask(&mut self, question: &str) -> Result<bool> {
        if !self.inbox.somebody_can_answer() {
            return Ok(false);
        }
        self.emit(Event::Asked { question: question.into() });
        self.changes.expect_changes_by(Author::User);
        let asking =
            State { ending: Some(Ending::NeedsInput { question: question.into() }), ..self.recorder.shown.clone() };
        self.notify(&asking).await;
        let answer = tokio::select! {
            biased;
            halt = self.stop.wait() => bail!(halt),
            answer = self.inbox.answer() => answer,
        };
        let Some(text) = answer else { return Ok(false) };
        self.emit(Event::Told { text, delivered: false });
        Ok(true)
    }

    async fn close_conversation(&mut self) {
        if let Some(turns) = &mut self.turns {
            turns.close(&self.stop).await;
        }
    }
}

impl Sink for Run<'_> {
    fn emit(&mut self, event: Event) {
        self.recorder.emit(event);
    }
}
