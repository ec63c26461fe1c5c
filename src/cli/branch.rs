//! `daveloop branch`

use anyhow::Result;

use super::{console, flags};
use crate::flows::block_on;
use crate::flows::branch::{self, BranchReport, Branching};
use crate::model::outcome::EXIT_FAILED;
use crate::view::{Stream, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// The run [default: the latest, or the next fix of its queue]
    id: Option<String>,
    /// Print the run's result as a line of JSON, and the rest on stderr
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    place: flags::Place,
    #[command(flatten)]
    look: flags::Look,
}

pub fn run(args: &Args) -> Result<u8> {
    let project = args.place.project()?;
    let BranchReport { run, outcome, notices } = block_on(branch::branch(&project, args.id.as_deref()))?;
    let id = &run.header.id;
    let name = run.branch.as_ref().map_or("", |branch| &branch.name);
    let is_refused = matches!(outcome, Branching::Refused { .. });
    let stream = if is_refused || args.json { Stream::Stderr } else { Stream::Stdout };
    let screen = console::screen(stream, args.look.color);
    let say = |tone, text: &str| screen.paragraph((tone, ""), tone, text);
    match outcome {
        Branching::Made => say(Tone::Good, &format!("Run {id}'s changes are on the new branch {name}")),
        Branching::WasThere => say(Tone::Plain, &format!("Run {id}'s changes are already on the branch {name}")),
        Branching::Refused { reason } => {
            say(Tone::Bad, &format!("No branch was made for run {id}: {reason}"));
            if run.own_changes_in_tree().is_none() {
                say(Tone::Plain, &format!("`daveloop apply {id}` merges its changes into your folder instead."));
            }
        }
    }
    for notice in &notices {
        say(Tone::Warning, notice);
    }
    if args.json {
        console::print_results(&[run]);
    }
    Ok(if is_refused { EXIT_FAILED } else { 0 })
}
