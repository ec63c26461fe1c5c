//! `provoke`: makes a rare failure frequent. It changes no file, and so it is no run and keeps no records.

pub(super) mod in_run;

use std::time::Duration;

use anyhow::{Result, bail};

use crate::lab::{self, Lab, LabConfig, SearchLimits, TestCommand, Version};
use crate::model::event::{Event, Sink};
use crate::model::experiment::{Experiment, VersionKind};
use crate::model::provocation::{Condition, Provocation, RunProvocation};
use crate::model::secrets::secrets_in_command;
use crate::model::settings::{CommandLine, Settings};
use crate::model::text;
use crate::model::trial::{Role, Trial};
use crate::process::{Stop, learn_secrets};
use crate::run::project::Project;
use crate::run::secret_sources;
use crate::run::testability::check_testing;

/// How long a search that the user has asked for may take.
pub const TIME_LIMIT: Duration = Duration::from_secs(300);
const MAX_QUOTED_BYTES: usize = 600;

/// Checks that the commands in `settings` can start, and makes a lab for them in the user's folder.
pub fn open_lab(project: &Project, settings: Settings, stop: Stop) -> Result<Lab> {
    let commands = settings.check.iter().map(ToString::to_string).chain(settings.setup_commands().cloned());
    learn_secrets(commands.flat_map(|line| secrets_in_command(&line)));
    secret_sources::learn_from_dotenv_files(project);
    check_testing(project, &settings)?;
    let config = LabConfig { settings, variables: Vec::new(), server_lock: None, stop };
    Lab::in_place(project.checkout(), &project.dir, config)
}

/// Searches for a condition under which `command` fails far more often. Fails if the command cannot be run at all.
pub async fn search(lab: &mut Lab, command: &CommandLine, time: Duration, sink: &mut dyn Sink) -> Result<Provocation> {
    let experiment = Experiment::once(Role::Check, command, VersionKind::WithFix);
    let search = lab.provoke(&experiment, None, SearchLimits { time, baseline: None, same_as: None }, sink).await?;
    if let Some(failure) = &search.failure
        && search.always_fails()
    {
        refuse_if_not_started(command, failure)?;
    }
    sink.emit(Event::Provoked(Box::new(RunProvocation {
        search: search.clone(),
        was_asked_for: true,
        baseline: None,
    })));
    Ok(search)
}

/// Runs `command` once under a condition that a search has found.
pub async fn run_under(lab: &mut Lab, command: &CommandLine, condition: &Condition) -> Result<Trial> {
    let trial = lab.run(TestCommand::hidden(command).under(Some(condition)), Version::Current, &mut Vec::new()).await?;
    refuse_if_not_started(command, &trial)?;
    Ok(trial)
}

fn refuse_if_not_started(command: &CommandLine, trial: &Trial) -> Result<()> {
    if lab::never_started(command, trial) {
        bail!(lab::start_problem(Role::Check, trial));
    }
    if trial.setup_failure.is_some() {
        let output = text::excerpt(&trial.output, MAX_QUOTED_BYTES);
        bail!("the check cannot start; correct the command that failed before it:\n{output}");
    }
    Ok(())
}
