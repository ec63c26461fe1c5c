//! The reviewer's turn. The reviewer has its own conversation, and all of its edits are reverted except its scratch
//! files.

use anyhow::Result;

use crate::agent::Access;
use crate::checkout::Author;
use crate::lab::TestCommand;
use crate::model::event::{Event, Sink};
use crate::model::settings::CommandLine;
use crate::model::trial::{Role, Trial};
use crate::run::{Run, SinceMark, TurnSetup, TurnTaker};

/// Starts a review, and returns the reviewer. All events from here until `Reviewed` count as the reviewer's.
pub fn begin(run: &mut Run<'_>) -> Result<TurnTaker> {
    let settings = run.header.settings.for_reviewer();
    let reviewer = run.new_agent(&settings)?;
    run.changes().begin_temporary_edits()?;
    run.emit(Event::ReviewStarted { reviewer: settings.with_model(reviewer.agent_name()) });
    // The default cost cap must apply to a reviewer that is billed by usage, even if the fixer has a subscription.
    if let Some(payer) = reviewer.payer() {
        run.emit(Event::Connected { conversation: None, model: None, payer: Some(payer) });
    }
    Ok(reviewer)
}

pub async fn take_turn(run: &mut Run<'_>, reviewer: &mut TurnTaker, prompt: &str) -> Result<()> {
    let setup = TurnSetup::once(run.dir().into(), Access::Edit);
    run.turn_with_agent(reviewer, &setup, prompt).await
}

/// Runs an objection's command. The reviewer wrote it, so any changes that it makes are reverted too.
pub async fn run_objection(run: &mut Run<'_>, command: &CommandLine) -> Result<Trial> {
    run.changes().begin_temporary_edits()?;
    run.changes().expect_changes_by(Author::Run);
    let trial = run.test(TestCommand::shown(Role::Objection, command)).await;
    discard_edits(run)?;
    trial
}

/// Reverts what the reviewer has edited, and returns the paths of those files.
pub fn discard_edits(run: &mut Run<'_>) -> Result<Vec<String>> {
    // The reviewer may have built a version of its own.
    run.forget_build();
    run.changes().discard_temporary_edits("the review")
}

/// Reverts a reviewer's edits that were left in place because an error, such as a full disk, ended the run.
pub fn discard_leftover_edits(run: &mut Run<'_>) -> Result<()> {
    if SinceMark::of(run.state()).is_some() {
        discard_edits(run)?;
    }
    Ok(())
}
