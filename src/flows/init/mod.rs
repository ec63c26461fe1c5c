//! `init`: writes a sweep's four prompts, tailored by an agent that may only read.

pub mod survey;

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::sweep;
use crate::agent::Access;
use crate::model::event::Sink;
use crate::model::header::Task;
use crate::model::outcome::{Ending, Halt};
use crate::model::sweep::{FOLDER, Phase};
use crate::model::{agent_message, text};
use crate::run::config::RunConfig;
use crate::run::project::Project;
use crate::run::session::Session;
use crate::run::{Run, TurnSetup};
use crate::store::{files, prompts};
use crate::view::View;

pub fn path(project: &Project, phase: Phase) -> PathBuf {
    project.dir.join(FOLDER).join(phase.file())
}

/// Has the agent study the project, and returns its notes.
pub async fn study(session: &Session, config: &RunConfig, view: &mut dyn View) -> Result<String> {
    let queued = session.create_run(config, Task::Init)?;
    let mut run = Run::open(session, queued, view)?;
    let ending = match ask(&mut run).await {
        Ok(()) => Ending::Clean,
        Err(error) => Ending::from(error),
    };
    let state = run.finish(ending.clone()).await;
    let notes = text::clean(&agent_message::prose(state.last_message())).into_owned();
    match ending {
        Ending::Clean if notes.is_empty() => bail!("the agent gave no answer"),
        Ending::Clean => Ok(text::excerpt(&notes, 16 << 10).into_owned()),
        _ => bail!(Halt(ending)),
    }
}

async fn ask(run: &mut Run<'_>) -> Result<()> {
    run.begin()?;
    run.start_snapshots("any edits that the agent makes cannot be detected or reverted")?;
    run.changes().mark()?;
    run.note("Do not edit the project until this finishes: any changes will be reverted.".into());
    let setup = TurnSetup::once(run.dir().into(), Access::ReadOnly);
    let taken = run.turn(1, &setup, |state, _| prompts::render(&state.header.prompts, "init.md", ())).await;
    run.changes().revert_after_read_only_turn("agent")?;
    taken
}

pub fn write(project: &Project, phase: Phase, notes: &str) -> Result<()> {
    let prompt = sweep::built_in_role(&prompts::overrides(&project.dir)?, phase, notes)?;
    files::write_user_file(&path(project, phase), prompt + "\n")
}
