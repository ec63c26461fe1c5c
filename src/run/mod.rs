//! The machinery that every flow uses for a run: its session, records, budget, turns and recovery.
//!
//! [`Run`] only joins the parts: a lab to work in, a tracker that records who changed what there, an agent, and a
//! recorder that sends each event to the journal, the logs and the view.

mod accepted_fix;
pub mod agents;
mod baselines;
pub mod budget;
mod carrying;
mod changes;
pub mod config;
mod finish;
pub mod history;
pub mod inbox;
mod judging;
pub mod labs;
pub mod live;
pub mod logging;
mod mailbox_poller;
mod parking;
mod private_copy;
pub mod project;
pub mod recorder;
pub mod records;
pub mod recovery;
mod remedy;
pub mod retest;
mod reverting;
pub mod runtime;
pub mod secret_sources;
pub mod session;
pub mod setup_prompt;
mod shared_baselines;
mod stray_writes;
mod temporary_copy;
pub mod testability;
mod turn;
mod uses_copy;
pub mod variables;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tokio::sync::mpsc::unbounded_channel;

pub use carrying::changed_since_first_turn;
pub use changes::{MAX_UNCOMMITTED_PATHS, SinceMark};
pub use finish::EndedRun;
pub use judging::{JudgeRequest, JudgeResult, Since, reproduction_of};
pub use remedy::crash_streak;
pub use temporary_copy::CopyOrReason;
pub use turn::{TurnSetup, TurnTaker};

use self::budget::Budget;
use self::changes::{ChangeTracker, Changes};
use self::finish::notify;
use self::inbox::Inbox;
use self::mailbox_poller::MailboxRoute;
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

/// A run that this process is working on.
pub struct Run<'a> {
    pub session: &'a Session,
    /// The header with the settings of this start or resume. It is a separate copy from the state's, so that it can be
    /// read while events are emitted.
    pub header: Header,
    pub stop: Stop,
    pub recorder: Recorder<'a>,
    pub budget: Budget,
    lab: Lab,
    tracker: ChangeTracker,
    /// The run's agent. `None` if the run takes no turns of its own.
    turns: Option<TurnTaker>,
    /// Once this fires, the run starts no further turn.
    turn_cutoff: Option<Stop>,
    audience: Audience,
    inbox: Inbox,
    /// The messages that the user gave when resuming the run.
    opening_messages: Vec<String>,
    route: Arc<MailboxRoute>,
    liveness: Liveness,
}

impl<'a> Run<'a> {
    pub fn open(session: &'a Session, mut queued: QueuedRun, view: &'a mut dyn View) -> Result<Self> {
        session.make_lab(&mut queued)?;
        secret_sources::recall_from_files(&session.project, &queued.id);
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
            run.turns = Some(run.new_agent(&run.header.settings, None)?);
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
        self.emit(Event::Started {
            settings: Box::new(self.header.settings.clone()),
            payer: self.turns.as_ref().and_then(TurnTaker::payer),
            commit: self.checkout().head_commit(),
            copy: self.lab.copy().map(|copy| copy.place().clone()),
        });
        for text in std::mem::take(&mut self.opening_messages) {
            self.emit(Event::Told { text, delivered: false });
        }
        self.begin_in_copy();
        for notice in self.session.take_notices() {
            self.note(notice);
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

    pub fn checkout_and_recorder(&mut self) -> (&Checkout, &mut Recorder<'a>) {
        (self.lab.checkout(), &mut self.recorder)
    }

    /// The folder on disk in which the agent and the commands start.
    pub fn dir(&self) -> &Path {
        self.lab.dir()
    }

    /// The path at which the agent and the commands see [`Run::dir`].
    pub fn dir_as_seen(&self) -> PathBuf {
        self.path_as_seen(self.dir())
    }

    /// The path at which the agent and the commands see a file or folder of the run's checkout.
    pub fn path_as_seen(&self, on_disk: &Path) -> PathBuf {
        self.lab.path_mapping().path_for_commands(on_disk)
    }

    /// Takes the first snapshot. `without_snapshots` tells the user what they lose if snapshots are unavailable.
    pub fn start_snapshots(&mut self, without_snapshots: &str) -> Result<()> {
        let left_out = self.lab.paths_outside_snapshots();
        self.ensure_accepted_scratch_files();
        let tests_in_follow_up = if self.state().follow_up.is_some() { Some(self.protected()?) } else { None };
        self.changes().start(&left_out, tests_in_follow_up, without_snapshots)
    }

    /// The run's trees as of the last snapshot. `None` if the run takes no snapshots, or has not taken one yet.
    pub fn trees(&self) -> Option<&Trees> {
        if self.tracker.has_snapshots() { self.state().trees.as_ref() } else { None }
    }

    /// Returns a handle for taking snapshots of the run's changes and for reverting them.
    pub fn changes(&mut self) -> Changes<'_, 'a> {
        self.tracker.with(self.lab.checkout_mut(), &mut self.recorder)
    }

    /// Restores the secrets that were masked in text from the agent. Use the result only to execute it, never to
    /// display it.
    pub fn unmasked(&self, text: &str) -> String {
        self.turns.as_ref().map_or_else(|| text.to_owned(), |turns| turns.unmasked(text))
    }

    /// Starts the agent early, so that it loads while the first snapshot is taken.
    pub fn warm_up(&mut self, setup: &TurnSetup) -> Result<()> {
        // An agent reads the project's instructions as it loads. It must not start early in a private copy, because
        // those files are about to be removed briefly to check that the tests use the copy.
        match (&mut self.turns, self.header.place) {
            (Some(turns), Place::UsersFolder) => turns.warm_up(setup, &self.recorder.state),
            _ => Ok(()),
        }
    }

    /// Gives the run's agent a turn, retrying after failures. Returns `Ok` only once a turn has used up the iteration.
    ///
    /// The second argument of `prompt` says whether the agent already knows the task.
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

    /// Like [`Run::turn`], but the agent works in `lab`. The turn must not share a conversation with others.
    pub async fn turn_in(
        &mut self,
        lab: &Lab,
        iteration: u32,
        setup: &TurnSetup,
        prompt: impl Fn(&State, bool) -> Result<String>,
    ) -> Result<()> {
        let workplace = private_copy::agent_workplace(lab, &self.session.project, &self.header)?;
        let usual = self.turns.as_mut().context("this run has no agent")?.replace_workplace(workplace);
        let outcome = self.turn(iteration, setup, prompt).await;
        if let Some(turns) = &mut self.turns {
            turns.replace_workplace(usual);
        }
        outcome
    }

    /// Creates the agent that `settings` name, with its own conversation and the run's budget. It works in `own_lab`, or
    /// else in the run's.
    pub fn new_agent(&self, settings: &Settings, own_lab: Option<&Lab>) -> Result<TurnTaker> {
        let lab = own_lab.unwrap_or(&self.lab);
        let workplace = private_copy::agent_workplace(lab, &self.session.project, &self.header)?;
        TurnTaker::new(settings, workplace, self.budget.clone())
    }

    /// Gives one turn to a second agent, such as a reviewer. The user's messages are held for the run's own agent.
    pub async fn turn_with_agent(&mut self, agent: &mut TurnTaker, setup: &TurnSetup, prompt: &str) -> Result<()> {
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

    /// Journals and returns the user's new messages, so that a parent run can forward them to its attempts.
    pub fn receive_messages(&mut self) -> Vec<String> {
        let mut received = Vec::new();
        while let Ok(text) = self.inbox.messages.try_recv() {
            self.emit(Event::Told { text: text.clone(), delivered: true });
            received.push(text);
        }
        received
    }

    pub async fn restart_conversation(&mut self, reason: &str) {
        self.close_conversation().await;
        self.emit(Event::ConversationDropped { reason: reason.into(), stalled: true });
    }

    /// Asks the user a question at the terminal. Returns `false` if no user is there to answer.
    pub async fn ask(&mut self, question: &str) -> Result<bool> {
        if !self.inbox.user_can_answer() {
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
