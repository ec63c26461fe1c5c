//! `daveloop apply`

use anyhow::Result;

use super::{console, flags};
use crate::flows::apply::{self, ApplyReport, Applying};
use crate::model::outcome::EXIT_FAILED;
use crate::model::text::{count, list};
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
    let ApplyReport { run, outcome, notices } = apply::apply(&args.place.project()?, args.id.as_deref())?;
    let id = &run.header.id;
    let is_refused = matches!(outcome, Applying::Refused(_));
    let stream = if is_refused || args.json { Stream::Stderr } else { Stream::Stdout };
    let screen = console::screen(stream, args.look.color);
    let say = |tone, text: &str| screen.paragraph((tone, ""), tone, text);
    match outcome {
        Applying::Done(files) => {
            say(
                Tone::Good,
                &format!("Applied run {id}'s changes to {}: {}", count(files.len(), "file"), list(&files, 20)),
            );
            say(Tone::Detail, &format!("`daveloop undo {id}` takes them back."));
        }
        Applying::WasThere => say(Tone::Plain, &format!("Nothing to apply: run {id}'s changes are here already.")),
        Applying::Refused(edited) => {
            let files = list(&edited, 20);
            say(Tone::Bad, &format!("Nothing was applied, because your edits overlap run {id}'s changes in: {files}"));
            let ways =
                format!("`daveloop diff {id}` shows them, and `daveloop branch {id}` lets you merge them with git.");
            say(Tone::Plain, &ways);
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
