//! `daveloop list`

use anyhow::Result;

use super::flags;
use super::printing;
use crate::model::state::Placement;
use crate::store::lock;
use crate::view::{PrintTarget, Tone, tables};

#[derive(clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    location: flags::ProjectFlags,
    /// Print a line of JSON for each run
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    style: flags::ColorFlags,
}

pub fn run(args: &ListArgs) -> Result<u8> {
    let project = args.location.recovered_project()?;
    let records_dir = &project.records_dir;
    let errors = printing::screen(PrintTarget::Stderr, args.style.color);
    let mut runs = Vec::new();
    for id in records_dir.ids() {
        match records_dir.observe_masked(&id) {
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
        tables::runs(&printing::screen(PrintTarget::Stdout, args.style.color), &runs);
    }
    Ok(0)
}
