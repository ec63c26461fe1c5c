//! `daveloop init`

use anyhow::Result;
use serde::Serialize;

use super::console::Console;
use super::flags;
use crate::agent::Access;
use crate::flows::init;
use crate::flows::init::survey;
use crate::model::outcome::{EXIT_INTERRUPTED, Ending};
use crate::model::settings::Settings;
use crate::model::sweep::{FOLDER, Phase};
use crate::model::text;
use crate::run::config::RunConfig;
use crate::run::project::Project;
use crate::run::runtime::block_on;
use crate::view::{Screen, Tone};

#[derive(clap::Args, Serialize)]
pub struct InitArgs {
    #[command(flatten)]
    #[serde(skip)]
    location: flags::ProjectFlags,
    #[command(flatten)]
    #[serde(flatten)]
    agent: flags::AgentFlags,
    #[command(flatten)]
    #[serde(flatten)]
    limits: flags::LimitFlags,
    #[command(flatten)]
    #[serde(flatten)]
    output: flags::OutputFlags,
}

pub fn run(args: &InitArgs) -> Result<u8> {
    let project = args.location.project()?;
    let settings = flags::settings(&Settings::default(), &project.root, &project.dir, args)?;
    // At a usage limit, falling back to detection is better than waiting for hours.
    let settings = Settings { check: None, notify: None, no_wait: true, ..settings };
    let mut console = Console::new(&settings, &args.output);
    let missing: Vec<_> = Phase::ALL.into_iter().filter(|phase| !init::path(&project, *phase).exists()).collect();
    let mut notes = String::new();
    if !missing.is_empty() {
        match notes_on_project(&project, &settings, &mut console)? {
            Some(found) => notes = found,
            None => return Ok(EXIT_INTERRUPTED),
        }
    }
    write_prompts(&project, &missing, &notes, &console.screen)?;
    Ok(0)
}

/// The agent's notes on the project, or what daveloop detects if the agent fails. `None` if the user interrupts.
fn notes_on_project(project: &Project, settings: &Settings, console: &mut Console) -> Result<Option<String>> {
    let studied = match RunConfig::check(project, settings.clone(), Access::ReadOnly) {
        Ok(config) => {
            let session = console.open_session(project.clone(), settings, config.place(), 1)?;
            block_on(init::study(&session, &config, &mut console.view))
        }
        Err(error) => Err(error),
    };
    match studied.map_err(Ending::from) {
        Ok(notes) => Ok(Some(notes)),
        Err(Ending::Interrupted) => Ok(None),
        Err(ending) => {
            warn_about_fallback(&console.screen, &ending);
            Ok(Some(survey::detect(&project.dir)))
        }
    }
}

fn warn_about_fallback(screen: &Screen, ending: &Ending) {
    let reason = text::headline(ending.reason().unwrap_or_default(), 300);
    let warning =
        format!("The agent could not study the project, so the prompts fall back to what daveloop detects: {reason}");
    screen.remark('!', Tone::Warning, &warning);
}

/// Writes the prompts of the `missing` phases, and lists all four.
fn write_prompts(project: &Project, missing: &[Phase], notes: &str, screen: &Screen) -> Result<()> {
    screen.blank();
    for phase in Phase::ALL {
        let file = format!("{FOLDER}/{}", phase.file());
        if missing.contains(&phase) {
            init::write(project, phase, notes)?;
            screen.line(&[(Tone::Good, "Wrote "), (Tone::Plain, &file)]);
        } else {
            screen.line(&[(Tone::Detail, "Kept  "), (Tone::Plain, &file)]);
        }
    }
    screen.line(&[(Tone::Plain, "Edit these prompts as needed, then run `daveloop sweep`.")]);
    screen.flush();
    Ok(())
}
