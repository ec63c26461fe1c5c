//! What every flow needs to carry out a run: records, the agent, snapshots and the judge.

mod finish;
mod recorder;
mod tree;
mod turn;

use anyhow::Result;

pub use finish::write_records;
pub use recorder::Recorder;
pub use turn::{Briefing, crash_streak};

use super::{Session, Ticket};
use crate::agent::signal::Repro;
use crate::agent::{self, Conversation, RUN_VARIABLE};
use crate::checkout::{Author, Checkout};
use crate::lab::Tester;
use crate::model::event::{Event, Sink};
use crate::model::evidence::Verdict;
use crate::model::settings::{CommandLine, Header};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::process::Sandbox;
use crate::proof::{Claim, Judge, Precedent, Reproduction};
use crate::store::lock;
use crate::view::View;

pub struct Run<'a> {
    pub session: &'a mut Session,
    recorder: Recorder<'a>,
    /// As of this start. A copy, so that it can be read while events are emitted.
    pub header: Header,
    conversation: Conversation,
    /// `None` without snapshots.
    checkout: Option<Checkout>,
    /// Who may have changed the tree since the last snapshot.
    unrecorded: Option<Author>,
    sandbox: Option<Sandbox>,
    ticket: Ticket,
}

impl<'a> Run<'a> {
    pub fn open(session: &'a mut Session, mut ticket: Ticket, view: &'a mut dyn View) -> Result<Self> {
        let recorder = Recorder::open(&session.project.home, &ticket.id, view)?;
        let mut header = recorder.state.header.clone();
        header.settings = ticket.settings.take().unwrap_or(header.settings);
        let conversation = Conversation::new(agent::find(&header.settings)?);
        let sandbox = header.settings.sandbox.then(Sandbox::find).transpose()?;
        Ok(Self { session, recorder, header, conversation, checkout: None, unrecorded: None, sandbox, ticket })
    }

    pub fn begin(&mut self) -> Result<()> {
        lock::set_active_run(&self.session.project.home, &self.header.id)?;
        if self.state().starts == 0 {
            self.recorder.show(&Event::Created(Box::new(self.header.clone())));
        }
        let (settings, payer) = (Box::new(self.header.settings.clone()), self.conversation.agent().payer());
        self.emit(Event::Started { settings, payer, commit: self.session.project.checkout().head_commit() });
        std::mem::take(&mut self.session.notices).into_iter().for_each(|notice| self.note(notice));
        self.ticket.message.take().into_iter().for_each(|text| self.emit(Event::Told { text, delivered: false }));
        self.recorder.check()
    }

    pub fn state(&self) -> &State {
        &self.recorder.state
    }

    /// For running the project's commands, which may write to the tree.
    pub fn tester(&mut self) -> Tester<'_> {
        self.tester_and_workspace().0
    }

    fn tester_and_workspace(&mut self) -> (Tester<'_>, Option<&Checkout>) {
        self.unrecorded.get_or_insert(Author::Command);
        let tester = Tester {
            dir: &self.header.dir,
            root: &self.session.project.root,
            settings: &self.header.settings,
            sandbox: self.sandbox.as_ref(),
            variables: vec![(RUN_VARIABLE, self.header.id.clone())],
            stop: &self.session.stop,
            sink: &mut self.recorder,
        };
        (tester, self.checkout.as_ref())
    }

    /// Judges the last turn's claim that the changes since `base` are a fix.
    pub async fn judge(&mut self, base: Option<Snapshot>, repro: Repro, precedent: Precedent) -> Result<Verdict> {
        let state = self.state();
        let reproduction = match repro {
            Repro::Command(line) => Reproduction::Command(CommandLine::Shell(line)),
            Repro::Impossible(reason) => Reproduction::Impossible(reason),
            Repro::Missing => Reproduction::Missing,
        };
        let measured =
            state.suite_baseline.clone().filter(|known| base.as_ref().is_some_and(|base| base.tree == known.tree));
        let (head, check, baseline) =
            (state.trees.clone().map(|it| it.head), state.settings().check.clone(), state.flow.baseline().cloned());
        let claim = Claim {
            reproduction,
            trees: base.as_ref().zip(head.as_ref()),
            check: check.as_ref().zip(baseline.as_ref()),
            user_edited: state.flow.fix().is_some_and(|fix| fix.user_edited),
            suite: self.header.suite.clone().map(CommandLine::Shell),
            suite_before: measured.as_ref().map(|known| &known.trial),
            precedent,
        };
        if matches!(claim.reproduction, Reproduction::Command(_)) && self.unrecorded != Some(Author::User) {
            self.unrecorded = Some(Author::Reproduction);
        }
        let (tester, checkout) = self.tester_and_workspace();
        let mut judge = Judge::new(tester, checkout);
        let verdict = judge.judge(&claim).await;
        if judge.disturbed {
            self.unrecorded = Some(Author::User);
        }
        let verdict = verdict?;
        self.emit(Event::Judged(verdict.clone()));
        Ok(verdict)
    }
}

impl Sink for Run<'_> {
    fn emit(&mut self, event: Event) {
        self.recorder.emit(event);
    }
}
