//! `daveloop diff`

use anyhow::{Result, ensure};

use super::flags;
use crate::model::secrets::Secrets;
use crate::model::settings::Color;
use crate::run::history;
use crate::run::records;
use crate::view::{PrintTarget, Screen};

#[derive(clap::Args)]
pub struct DiffArgs {
    /// The run whose changes to show [default: the latest run]
    id: Option<String>,
    #[command(flatten)]
    location: flags::ProjectFlags,
    #[command(flatten)]
    style: flags::ColorFlags,
}

pub fn run(args: &DiffArgs) -> Result<u8> {
    let project = args.location.recovered_project()?;
    let state = history::latest_started(&project, args.id.as_deref())?;
    let id = &state.header.id;
    ensure!(!history::lacks_snapshots(&state), "run {id} took no snapshots, so its changes are not known");
    if PrintTarget::Stdout.is_terminal() || args.style.color == Color::Always {
        // Nothing is masked, since the diff is of the user's own files and has to show them as they are.
        let screen = Screen::new(PrintTarget::Stdout, args.style.color, Secrets::default());
        screen.diff(&records::readable_patch(&project, &state)?);
    } else {
        // The patch is written byte for byte, so that `git apply` accepts it.
        PrintTarget::Stdout.write(&records::patch(&project, &state)?);
    }
    Ok(0)
}
