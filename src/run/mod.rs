//! What every flow uses to carry out a run: its session, records, budget, turns and recovery.
//!
//! [`Run`] only joins the parts. It has a lab to work in, a tracker that notes who changed what there, an agent, and a
//! recorder that takes each event to the journal, the logs and the view.

pub mod agents;
pub mod budget;
mod changes;
pub mod conditions;
pub mod config;
mod finish;
pub mod history;
pub mod inbox;
mod judging;
pub mod labs;
pub mod live;
mod mailbox_poller;
mod private_copy;
pub mod project;
pub mod recorder;
pub mod records;
pub mod recovery;
mod remedy;
mod reverting;
pub mod runtime;
pub mod session;
pub mod testability;
mod turn;
mod uses_copy;
pub mod variables;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tokio::sync::mpsc::unbounded_channel;

pub use changes::SinceMark;
pub use finish::EndedRun;
pub use judging::{JudgeRequest, JudgeResult, Since, reproduction_of};
pub use remedy::crash_streak;
pub use turn::{TurnSetup, TurnTaker};

use self::budget::Budget;
use self::changes::{ChangeTracker, Changes};
use self::finish::notify;
use self::inbox::Inbox;
use self::mailbox_poller::Route;
use self::recorder::Recorder;
use self::session::{Audience, QueuedRun, Session};
use self::turn::TurnContext;
use crate::checkout::{Author, Checkout};
use crate::lab::Lab;
use crate::model::event::{Event, Sink};
use crate::model::header::Header;
use crate::model::outcome::Ending;
use crate::model::place::Place;
use crate::model::settings::Settings;
use crate::model::snapshot::Trees;
use crate::model::state::State;
use crate::process::Stop;
use crate::store::{Liveness, lock};
use crate::view::View;

pub struct Run<'a> {
    pub session: &'a Session,
    /// The header as of this start. It is a clone of the state's, so that it can be read while events are emitted.
    pub header: Header,
    pub stop: Stop,
    pub recorder: Recorder<'a>,
    pub budget: Budget,
    lab: Lab,
    tracker: ChangeTracker,
    /// `None` in a run that takes no turns of its own.
    turns: Option<TurnTaker>,
    /// Once this fires, the run starts no further turn.
    turn_cutoff: Option<Stop>,
    audience: Audience,
    inbox: Inbox,
    /// What the user said when resuming.
    opening_messages: Vec<String>,
    route: Arc<Route>,
    liveness: Liveness,
}

impl<'a> Run<'a> {
    pub fn open(session: &'a Session, mut queued: QueuedRun, view: &'a mut dyn View) -> Result<Self> {
        session.make_lab(&mut queued)?;
        let recorder = Recorder::open(&session.project.records_dir, &queued.id, view)?;
        let mut run = Self {
            session,
            header: queued.header_from(&recorder.state),
            stop: queued.stop,
            recorder,
            budget: queued.budget,
            lab: queued.lab.context("the run has no lab")?,
            tracker: ChangeTracker::default(),
            turns: None,
            turn_cutoff: queued.turn_cutoff,
            audience: queued.audience,
            inbox: session.open_inbox(&queued.route, queued.audience),
            opening_messages: queued.messages,
            route: queued.route,
            liveness: queued.liveness,
        };
        if run.header.takes_turns() {
            run.turns = Some(run.new_agent(&run.header.settings)?);
        }
        Ok(run)
    }

    pub fn begin(&mut self) -> Result<()> {
        if self.header.place == Place::UsersFolder {
            lock::set_active_run(&self.session.project.records_dir, &self.header.id)?;
        }
        if self.state().starts == 0 {
            self.recorder.show(&Event::Created(Box::new(self.header.clone())));
        }
        let earlier_pull_request = self.state().pull_request().map(|opened| opened.url.clone());
        self.emit(Event::Started {
            settings: Box::new(self.header.settings.clone()),
            payer: self.turns.as_ref().and_then(TurnTaker::payer),
            commit: self.checkout().head_commit(),
            copy: self.lab.copy().map(|copy| copy.place().clone()),
        });
        if let Some(url) = earlier_pull_request {
            self.warn(format!(
                "{url} has only the changes from before this resume. Close it if a new pull request is opened."
            ));
        }
        self.begin_in_copy();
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

    /// The checkout that the run works in.
    pub fn checkout(&self) -> &Checkout {
        self.lab.checkout()
    }

    /// The folder on disk in which the agent and the commands start.
    pub fn dir(&self) -> &Path {
        self.lab.dir()
    }

    /// The path under which the agent and the commands know [`Run::dir`].
    pub fn dir_as_seen(&self) -> PathBuf {
        self.lab.path_mapping().as_seen(self.dir())
    }

    /// Takes the first snapshot. `without_snapshots` tells the user what they lose if there can be none.
    pub fn start_snapshots(&mut self, without_snapshots: &str) -> Result<()> {
        let left_out = self.lab.paths_outside_snapshots();
        self.changes().start(&left_out, without_snapshots)
    }

    /// The run's trees as of the last snapshot. `None` if the run takes no snapshots, or has not taken one yet.
    pub fn trees(&self) -> Option<&Trees> {
        if self.tracker.has_snapshots() { self.state().trees.as_ref() } else { None }
    }

    /// For taking snapshots of the run's changes, and for reverting them.
    pub fn changes(&mut self) -> Changes<'_, 'a> {
        self.tracker.with(self.lab.checkout_mut(), &mut self.recorder)
    }

    /// Words of the agent's, with the secrets that it wrote there. Only for what is to be run, and never for show.
    pub fn as_written(&self, words: &str) -> String {
        self.turns.as_ref().map_or_else(|| words.to_owned(), |turns| turns.unmasked(words))
    }

    /// Starts an agent that takes a while to load, so that this overlaps the first snapshot.
    pub fn warm_up(&mut self, setup: &TurnSetup) -> Result<()> {
        // An agent reads the project's instructions as it loads, and a copy is about to be without them for a moment.
        match (&mut self.turns, self.header.place) {
            (Some(turns), Place::UsersFolder) => turns.warm_up(setup, &self.recorder.state),
            _ => Ok(()),
        }
    }

    /// `prompt` is told whether the agent knows the task already. Only a turn that uses up the iteration returns `Ok`.
    pub async fn turn(
        &mut self,
        iteration: u32,
        setup: &TurnSetup,
        prompt: impl Fn(&State, bool) -> Result<String>,
    ) -> Result<()> {
        let turns = self.turns.as_mut().context("this run has no agent")?;
        let mut context = TurnContext {
            changes: self.tracker.with(self.lab.checkout_mut(), &mut self.recorder),
            messages: &mut self.inbox.messages,
            stop: &self.stop,
            cutoff: self.turn_cutoff.as_ref(),
        };
        turns.take(iteration, setup, prompt, &mut context).await
    }

    /// The agent that `settings` name, with a conversation of its own. It works in the run's lab, on the run's budget.
    pub fn new_agent(&self, settings: &Settings) -> Result<TurnTaker> {
        let workplace = private_copy::agent_workplace(&self.lab, &self.session.project.records_dir, &self.header)?;
        TurnTaker::new(settings, workplace, self.budget.clone())
    }

    /// Gives one turn to another agent than the run's own. The user's messages wait for the run's own agent.
    pub async fn turn_of(&mut self, agent: &mut TurnTaker, setup: &TurnSetup, prompt: &str) -> Result<()> {
        self.close_conversation().await;
        let iteration = self.state().iterations().max(1);
        let (_, mut no_messages) = unbounded_channel();
        let mut context = TurnContext {
            changes: self.tracker.with(self.lab.checkout_mut(), &mut self.recorder),
            messages: &mut no_messages,
            stop: &self.stop,
            cutoff: None,
        };
        agent.take(iteration, setup, |_: &State, _| Ok(prompt.to_owned()), &mut context).await
    }

    /// For a run that passes the user's messages on to other runs: journals the new ones, and returns them.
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
        self.tracker.expect_changes_by(Author::User);
        let asking =
            State { ending: Some(Ending::NeedsInput { question: question.into() }), ..self.recorder.shown.clone() };
        notify(&self.header, &self.session.project, &asking, &mut self.recorder).await;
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
