//! `daveloop list`

use anyhow::Result;

use super::flags;
use super::printing;
use crate::model::state::Placement;
use crate::process;
use crate::store::lock;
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
    let project = args.place.repaired_project()?;
    let records_dir = &project.records_dir;
    let secrets = process::secrets();
    let errors = printing::screen(Stream::Stderr, args.look.color);
    let mut runs = Vec::new();
    for id in records_dir.ids() {
        match records_dir.observe_masked(&id, &secrets) {
            Ok(run) => runs.push(run),
            Err(error) => errors.line(&[(Tone::Warning, &format!("{error:#}"))]),
        }
    }
    if project.checkout().is_swapped()
        && let Some(active) = lock::active_run(records_dir)
        && let Some(run) = runs.iter_mut().find(|run| run.header.id == active)
    {
        run.placement = Placement::Swapped;
        let advice = "Some files temporarily hold another version, so do not commit or copy them now.";
        errors.line(&[(Tone::Warning, &format!("Run {active} has swapped files for a test. {advice}"))]);
    }
    if args.json {
        printing::print_results(&runs);
    } else if runs.is_empty() {
        errors.line(&[(Tone::Plain, "No runs in this project yet.")]);
    } else {
        tables::runs(&printing::screen(Stream::Stdout, args.look.color), &runs);
    }
    Ok(0)
}
