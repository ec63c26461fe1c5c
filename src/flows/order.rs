//! Everything that can be checked and fixed about a run before it exists, so that a slip costs nothing.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::Project;
use crate::agent::{self, Access, Agent};
use crate::lab::{self, Protected};
use crate::model::settings::{CommandLine, Header, Settings, Task};
use crate::process::Sandbox;
use crate::store::{files, logs, prompts};

/// A header without its id and task.
#[derive(Clone)]
pub struct Order {
    template: Header,
}

impl Order {
    pub fn check(project: &Project, settings: Settings, access: Access) -> Result<Self> {
        let agent = Self::check_settings(project, &settings, access)?;
        let instructions = settings.instructions.as_deref().map(files::read_text).transpose()?;
        let suite = || settings.suite.clone().or_else(|| lab::detect_suite(&project.dir));
        let template = Header {
            id: String::new(),
            task: Task::Init,
            dir: project.dir.clone(),
            log_dir: std::path::absolute(settings.log_dir.clone().unwrap_or_else(|| logs::default_dir(&project.dir)))?,
            suite: (!settings.no_suite && access == Access::Edit).then(suite).flatten(),
            agent: agent.name().into(),
            reports_cost: agent.abilities().report_cost,
            instructions: instructions.map(|text| crate::model::text::clean(&text).trim().to_owned()),
            prompts: prompts::overrides(&project.dir)?,
            queue: Vec::new(),
            settings,
        };
        Ok(Self { template })
    }

    /// Also for the settings with which a run is resumed.
    pub fn check_settings(project: &Project, settings: &Settings, access: Access) -> Result<Box<dyn Agent>> {
        if let Some(id) = std::env::var_os(agent::RUN_VARIABLE).filter(|id| !id.is_empty()) {
            bail!(
                "daveloop will not start inside its own run ({}={}); fix the bug directly",
                agent::RUN_VARIABLE,
                id.display()
            );
        }
        let agent = agent::find(settings)?;
        agent::check_fit(agent.as_ref(), settings, access)?;
        let agent_command = settings.agent_command.clone().map(CommandLine::Shell);
        for (line, what) in [(&settings.check, "check"), (&agent_command, "agent command")] {
            let Some(line) = line else { continue };
            ensure!(!line.words().is_empty(), "the {what} is empty, or names no program; give a command");
            if let Some(program) = lab::missing_program(line, &project.dir) {
                let remedy = if program.contains(' ') {
                    "after --, leave out the quotes, or use --check"
                } else {
                    "correct the command or your PATH"
                };
                bail!("the {what} cannot start: {program} not found, or not executable; {remedy}");
            }
        }
        if settings.sandbox {
            Sandbox::find().context("--sandbox cannot be had")?;
        }
        Protected::new(&settings.protect, &project.root, &project.dir, &[])?;
        Ok(agent)
    }

    /// Freezes more texts with the run.
    pub fn with_prompts(mut self, prompts: BTreeMap<String, String>) -> Self {
        self.template.prompts.extend(prompts);
        self
    }

    pub fn settings(&self) -> &Settings {
        &self.template.settings
    }

    pub fn header(&self, id: &str, task: Task) -> Header {
        Header { id: id.into(), task, ..self.template.clone() }
    }
}
