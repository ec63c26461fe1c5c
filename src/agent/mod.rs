//! Drivers for coding agents. A driver defines only how to start its agent and how to parse its output;
//! [`Conversation`] does the rest.
//!
//! To add one, implement [`Agent`] and its `Decoder` (both in `driver.rs`), and give it a line in [`find`].

mod claude;
mod claw;
mod codex;
mod command;
mod conversation;
mod discovery;
mod driver;
mod failure;
mod json;
mod probe;
#[cfg(test)]
mod recorded;
pub mod replay;
mod reset_time;
pub mod signal;
mod tool;

use std::path::Path;

use anyhow::{Context as _, Result, ensure};

pub use conversation::{AgentTurnOutcome, Conversation, TurnChannels};
pub use driver::{Access, Agent, Launch, OriginalProject, Thread};

use crate::model::agent_choice::AgentKind;
use crate::model::settings::{Context, Settings};

/// Finds the agent that the settings name.
pub fn find(settings: &Settings) -> Result<Box<dyn Agent>> {
    if let Some(line) = &settings.agent_command {
        return Ok(Box::new(command::CustomAgentCommand::new(line, settings)));
    }
    Ok(match settings.agent {
        AgentKind::Claude => Box::new(claude::Claude::find(settings)?),
        AgentKind::Codex => Box::new(codex::Codex::find(settings)?),
        AgentKind::Claw => Box::new(claw::Claw::find(settings)?),
        AgentKind::Replay => Box::new(replay::Replay),
    })
}

/// Fails if the settings ask for a feature that the agent does not support.
pub fn check_settings_supported(agent: &dyn Agent, settings: &Settings, access: Access, dir: &Path) -> Result<()> {
    let name = agent.name();
    let abilities = agent.abilities();
    if settings.cost_cap().is_some() {
        ensure!(
            abilities.report_cost,
            "{name} reports no cost, so --max-cost cannot be enforced; use --max-time or --max-iterations instead"
        );
    }
    if settings.sandbox && access == Access::Edit {
        ensure!(
            abilities.sandbox,
            "cannot use --sandbox: {name} cannot confine the commands it runs; use Claude Code or Codex, or run \
             daveloop in a container"
        );
        agent.check_sandbox(dir).context("cannot use --sandbox")?;
    }
    if settings.context == Context::Continue {
        ensure!(abilities.continue_latest, "{name} does not support --context continue; remove that option");
        ensure!(
            std::env::var_os("CLAUDECODE").is_none(),
            "--context continue would join the Claude Code chat that started daveloop; use --context resume"
        );
    }
    Ok(())
}
