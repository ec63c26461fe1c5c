//! The reviewer's turn. It has a conversation of its own, and of its edits only scratch files stay.

use anyhow::Result;
use tokio::sync::mpsc::unbounded_channel;

use super::Run;
use super::turn::{Briefing, TurnContext, TurnTaker};
use crate::agent::Access;
use crate::checkout::Author;
use crate::model::event::{Event, Sink};
use crate::model::settings::CommandLine;
use crate::model::state::State;
use crate::model::trial::{Role, Trial};

pub struct Reviewer {
    turns: TurnTaker,
}

impl Reviewer {
    /// As [`Run::as_written`].
    pub fn as_written(&self, words: &str) -> String {
        self.turns.unmasked(words)
    }
}

impl Run<'_> {
    /// From here until its `Reviewed` event, all that happens is the reviewer's.
    pub fn begin_review(&mut self) -> Result<Reviewer> {
        let settings = self.header.settings.for_reviewer();
        let turns = TurnTaker::new(&settings, self.session, &self.header, self.copy.as_ref(), self.budget.clone())?;
        self.changes.watch_reviewer(&mut self.recorder)?;
        self.emit(Event::ReviewStarted { reviewer: settings.with_model(turns.agent_name()) });
        // The fixer's subscription must not lift the default cap from a reviewer that is paid by use.
        if let Some(payer) = turns.payer() {
            self.emit(Event::Connected { conversation: None, model: None, payer: Some(payer) });
        }
        Ok(Reviewer { turns })
    }

    pub async fn reviewers_turn(&mut self, reviewer: &mut Reviewer, prompt: &str) -> Result<()> {
        self.close_conversation().await;
        let briefing = Briefing::once(self.dir.clone(), Access::Edit);
        let iteration = self.state().iterations().max(1);
        // What the user says meanwhile is meant for the fixer, and waits in the run's inbox.
        let (_, mut no_messages) = unbounded_channel();
        let mut context = TurnContext {
            recorder: &mut self.recorder,
            changes: &mut self.changes,
            messages: &mut no_messages,
            stop: &self.stop,
            last_call: None,
        };
        reviewer.turns.take(iteration, &briefing, |_: &State, _| Ok(prompt.to_owned()), &mut context).await
    }

    /// The command is the reviewer's too, so what it changes is taken back as well.
    pub async fn run_objection(&mut self, command: &CommandLine) -> Result<Trial> {
        self.changes.watch_reviewer(&mut self.recorder)?;
        self.changes.expect_changes_by(Author::Run);
        let trial = self.tester().run(Role::Objection, command).await;
        self.take_back_reviewers_edits()?;
        trial
    }

    /// Returns the paths of the files that are taken back.
    pub fn take_back_reviewers_edits(&mut self) -> Result<Vec<String>> {
        // The reviewer may have built a version of its own.
        self.test_memory.tree_is(None);
        self.changes.take_back_reviewers_edits(&mut self.recorder)
    }
}
