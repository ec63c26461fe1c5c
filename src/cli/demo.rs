//! `daveloop demo`

use anyhow::{Context, Result};
use serde::Serialize;

use super::console::Console;
use super::flags;
use crate::agent::{Access, replay};
use crate::flows::{Order, Project};
use crate::model::settings::{AgentKind, CommandLine, Settings, Task};
use crate::snapshots::{Repository, git_is_installed};
use crate::store::{files, settings};
use crate::view::Tone;

#[derive(clap::Args, Serialize)]
pub struct Args {
    /// Use the real agent instead of the replay; this costs money
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    #[serde(flatten)]
    output: flags::Output,
}

pub fn run(args: &Args) -> Result<u8> {
    let folder =
        tempfile::Builder::new().prefix("daveloop-demo-").tempdir().context("cannot create a temporary folder")?;
    replay::PROJECT
        .iter()
        .try_for_each(|(name, contents)| files::write_ordinary(&folder.path().join(name), contents))?;
    git_is_installed().then(|| Repository::init(folder.path())).transpose()?;
    let project = Project::locate(folder.path())?;
    let settings = if args.live {
        flags::settings(&Settings::default(), &project.root, &project.dir, args)?
    } else {
        settings::overlay(&Settings { agent: AgentKind::Replay, ..Settings::default() }, [settings::from_flags(args)?])?
    };
    let check = Some(CommandLine::Argv(replay::CHECK.split(' ').map(Into::into).collect()));
    let order = Order::check(&project, Settings { check, no_suite: true, commit: false, ..settings }, Access::Edit)?;
    // It stays, so that `diff`, `show` and `undo` can be tried on it.
    let _ = folder.keep();

    let console = Console::new(order.settings(), &args.output, false);
    if !args.live {
        let notice = "This demo's agent is a replay: its words and edits are scripted. The loop, the checks and the snapshots are real.";
        console.screen.paragraph((Tone::Plain, ""), Tone::Warning, notice);
    }
    let session = console.open_session(project, order.settings())?;
    let tickets = session.enrol(&order, vec![Task::Fix { bug: replay::BUG.into() }])?;
    console.work_through(session, tickets)
}
