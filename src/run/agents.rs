//! Finds the agents that take part in a run, and rejects settings that they cannot work with.

use anyhow::{Context as _, Result, ensure};

use super::project::Project;
use super::testability::check_command;
use crate::agent::{self, Access, Agent};
use crate::model::settings::{CommandLine, Context, Settings};
use crate::snapshots::git_is_installed;

/// Attempts are limited because they all run at once, each with its own agent and copy of the project.
const MAX_ATTEMPTS: u32 = 16;

pub fn check_agent(project: &Project, settings: &Settings, access: Access) -> Result<Box<dyn Agent>> {
    let agent = agent::find(settings)?;
    agent::check_settings_supported(agent.as_ref(), settings, access, &project.dir)?;
    if let Some(line) = &settings.agent_command {
        check_command(&CommandLine::Shell(line.clone()), "agent command", &project.dir)?;
    }
    Ok(agent)
}

/// Finds the reviewer and validates its settings. `None` if the run has no review.
pub fn check_reviewer(project: &Project, settings: &Settings) -> Result<Option<Box<dyn Agent>>> {
    if !settings.review {
        return Ok(None);
    }
    let purpose = "a review needs snapshots to make the diff and the reviewer's copy";
    require_snapshots(settings, purpose, "add --no-review")?;
    let reviewer = check_agent(project, &settings.for_reviewer(), Access::Edit);
    Ok(Some(reviewer.context("cannot set up the reviewer")?))
}

pub fn check_attempts(settings: &Settings) -> Result<()> {
    let count = settings.attempt_count();
    if count == 1 {
        return Ok(());
    }
    ensure!(count <= MAX_ATTEMPTS, "{count} attempts are too many to run side by side; the maximum is {MAX_ATTEMPTS}");
    require_snapshots(settings, "attempts work in private copies, which need snapshots", "use --attempts 1")?;
    ensure!(
        settings.context != Context::Continue,
        "with --context continue, attempts would join each other's conversations; remove that option"
    );
    Ok(())
}

fn require_snapshots(settings: &Settings, purpose: &str, alternative: &str) -> Result<()> {
    ensure!(!settings.no_git, "{purpose}; remove --no-git, or {alternative}");
    ensure!(git_is_installed(), "{purpose}; install git, or {alternative}");
    Ok(())
}

/// What a run's header records about the agents that take part in it.
#[derive(Clone)]
pub struct AgentFacts {
    /// The name of the first agent. Empty if there is none.
    pub name: String,
    /// Whether any of the agents reports what it costs.
    pub reports_cost: bool,
}

impl AgentFacts {
    pub fn of(agents: &[Box<dyn Agent>]) -> Self {
        Self {
            name: agents.first().map(|agent| agent.name().into()).unwrap_or_default(),
            reports_cost: agents.iter().any(|agent| agent.abilities().report_cost),
        }
    }

    /// Describes the fixer and the reviewer that `settings` name. The settings must already be validated.
    pub fn for_settings(settings: &Settings) -> Result<Self> {
        let mut agents = vec![agent::find(settings)?];
        if settings.review {
            agents.push(agent::find(&settings.for_reviewer())?);
        }
        Ok(Self::of(&agents))
    }
}
