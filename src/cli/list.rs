//! `daveloop list`

use anyhow::Result;

use super::{console, flags};
use crate::view::{Stream, Tone, tables};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: flags::Place,
    /// Print a line of JSON for each run
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    look: flags::Look,
}

pub fn run(args: &Args) -> Result<u8> {
    let home = args.place.repaired_project()?.home;
    let errors = console::screen(Stream::Stderr, args.look.color);
    let mut runs = Vec::new();
    for id in home.ids() {
        match home.observe(&id) {
            Ok(run) => runs.push(run),
            Err(error) => errors.line(&[(Tone::Warning, &format!("{error:#}"))]),
        }
    }
    if args.json {
        console::print_results(&runs);
    } else if runs.is_empty() {
        errors.line(&[(Tone::Plain, "No runs in this project yet.")]);
    } else {
        tables::runs(&console::screen(Stream::Stdout, args.look.color), &runs);
    }
    Ok(0)
}
