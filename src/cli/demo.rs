//! `daveloop demo`

use anyhow::{Context, Result};
use serde::Serialize;
use tempfile::TempDir;

use super::console::Console;
use super::flags;
use crate::agent::replay;
use crate::flows::resume::{self, ResumeMessage};
use crate::model::agent_choice::AgentKind;
use crate::model::header::Task;
use crate::model::settings::{CommandLine, Settings};
use crate::model::units::Dollars;
use crate::run::config::RunConfig;
use crate::run::project::Project;
use crate::snapshots::{Repository, git_is_installed};
use crate::store::files;
use crate::store::settings::{self, SettingsLayer};
use crate::view::Tone;

const REPLAY_NOTICE: &str = "This demo's agent is a replay: its words and edits are scripted. \
    The loop, the checks and the snapshots are real.";

#[derive(clap::Args, Serialize)]
pub struct DemoArgs {
    /// Use the real agent instead of the replay; this costs money
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    #[serde(flatten)]
    output: flags::OutputFlags,
}

pub fn run(args: &DemoArgs) -> Result<u8> {
    let folder = create_buggy_project()?;
    let project = Project::locate(folder.path())?;
    let config = RunConfig::check_fix(&project, settings(args, &project)?)?;
    // The folder is kept, so that the user can try `diff`, `show` and `undo` on it.
    let _ = folder.keep();

    let console = Console::new(config.settings(), &args.output);
    if !args.live {
        console.screen.say(Tone::Warning, REPLAY_NOTICE);
    }
    let session = console.open_session(project.clone(), config.settings(), config.place(), 1)?;
    let queued_runs = session.create_runs(&config, vec![Task::Fix { bug: replay::BUG.into(), source: None }])?;
    let status = console.run_queue(session, queued_runs)?;
    // A program that reads the JSON expects one result, and a real agent's follow-up would cost more money.
    if status != 0 || args.live || args.output.prints_json() || !git_is_installed() {
        return Ok(status);
    }
    follow_up(project, &config, args)
}

fn follow_up(project: Project, config: &RunConfig, args: &DemoArgs) -> Result<u8> {
    let console = Console::new(config.settings(), &args.output);
    let command = format!("$ daveloop resume --no-review --message \"{}\"", replay::FOLLOW_UP);
    console.screen.say(Tone::Warning, "A fix can be discussed. The demo now follows up on it:");
    console.screen.say(Tone::Strong, &command);
    let runs = resume::choose(&project, None, true)?;
    let session = console.open_session(project, config.settings(), config.place(), 1)?;
    let flags = SettingsLayer::from_iter([("review".into(), false.into())]);
    let message = ResumeMessage { typed: Some(replay::FOLLOW_UP.into()), file: None };
    let queued_runs = resume::requeue(&session, &runs, &flags, Some(message))?;
    console.run_queue(session, queued_runs)
}

fn create_buggy_project() -> Result<TempDir> {
    let folder =
        tempfile::Builder::new().prefix("daveloop-demo-").tempdir().context("cannot create a temporary folder")?;
    for (name, contents) in replay::PROJECT {
        files::write_user_file(&folder.path().join(name), contents)?;
    }
    if git_is_installed() {
        Repository::init(folder.path())?;
    }
    Ok(folder)
}

/// The demo's settings. A replay uses only the flags, so that the user's settings cannot break it.
fn settings(args: &DemoArgs, project: &Project) -> Result<Settings> {
    let settings = if args.live {
        flags::settings(&Settings::default(), &project.root, &project.dir, args)?
    } else {
        // A replay spends nothing, so the cost cap is lifted.
        let defaults = Settings { agent: AgentKind::Replay, max_cost: Some(Dollars(0.0)), ..Settings::default() };
        settings::overlay(&defaults, [settings::from_flags(args)?])?
    };
    let check = CommandLine::Shell(replay::CHECK.into());
    // A review needs snapshots.
    let review = git_is_installed() && !settings.no_git;
    Ok(Settings { check: Some(check), no_suite: true, commit: false, review, attempts: None, ..settings })
}
