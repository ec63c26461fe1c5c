//! `daveloop resume`

use anyhow::{Result, ensure};
use serde::Serialize;

use super::console::Console;
use super::{detach, flags};
use crate::flows::resume;
use crate::model::outcome::Ending;
use crate::model::text;
use crate::model::units::Count;
use crate::store::settings;
use crate::view::View;

#[derive(clap::Args, Serialize)]
pub struct Args {
    /// The run [default: the latest, or what is left of its queue]
    id: Option<String>,
    /// An answer or a hint for the agent
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    #[command(flatten)]
    #[serde(skip)]
    place: flags::Place,
    /// Go on with another model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Commit the fix, and nothing of yours
    #[arg(long)]
    commit: bool,
    /// A new total of iterations, counting those already used
    #[arg(short, long, short_alias = 'n', value_name = "N", allow_negative_numbers = true, help_heading = "Limits")]
    max_iterations: Option<Count>,
    #[command(flatten)]
    #[serde(flatten)]
    limits: flags::Limits,
    #[command(flatten)]
    #[serde(flatten)]
    unattended: flags::Unattended,
    #[command(flatten)]
    #[serde(flatten)]
    output: flags::Output,
}

pub fn run(args: &Args) -> Result<u8> {
    if args.unattended.detach && !detach::is_detached() {
        return detach::relaunch(args.output.json);
    }
    let (project, layer) = (args.place.repaired_project()?, settings::from_flags(args)?);
    ensure!(!layer.contains_key("log_dir"), "a run keeps the log folder that it began with; leave out --log-dir");
    let message = args.message.as_deref().map(|message| text::clean(message).trim().to_owned());
    ensure!(
        message.as_ref().is_none_or(|message| !message.is_empty()),
        "--message is empty; say what the agent should know"
    );
    let runs = resume::choose(&project, args.id.as_deref(), message.is_some())?;
    let (first, settings) = (&runs[0], settings::overlay(runs[0].settings(), [layer.clone()])?);
    let mut console = Console::new(&settings, &args.output, false);
    if first.ending.as_ref().is_some_and(Ending::succeeded) {
        ensure!(message.is_none(), "run {} is resolved already; start a new run to take it further", first.header.id);
        ensure!(
            !args.commit || !first.commits.is_empty(),
            "run {} is resolved already; commit its changes with git",
            first.header.id
        );
        detach::announce([first.header.id.as_str()].into_iter());
        console.view.finish(first);
        return Ok(0);
    }
    let session = console.open_session(project, &settings)?;
    let tickets = resume::tickets(&session, &runs, &layer, message)?;
    console.work_through(session, tickets)
}
